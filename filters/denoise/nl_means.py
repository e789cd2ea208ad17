import math

import cv2
import numpy as np

from culens.filters.algorithms.likeness import weighted_means
from culens.filters.algorithms.magnitudes import faded
from culens.filters.framework import Array, AveragingFilter, Needs, Region, Traits
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.channels import padded
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, integer, number
from culens.filters.framework.strips import in_strips
from culens.model.colour import DISPLAY
from culens.model.samples import FLOAT32, UINT8

_PAD = kernel(__file__, "pad")
_NL_MEANS = kernel(__file__, "nl_means", block=(32, 4), run=(1, 8), heavy=True)
_OFFSETS_AT_ONCE = 4


class NlMeans(AveragingFilter):
    """Removes noise and keeps texture, by averaging pixels whose surroundings look alike."""

    strength: float = number(
        0.04, 0.001, 1, "About the noise's standard deviation.", slider=(0.005, 0.3), curve="log"
    )
    patch_radius: int = integer(3, 1, 4, "The radius of the squares compared.", unit=PIXELS)
    search_radius: int = integer(10, 1, 15, "How far to look for like squares.", unit=PIXELS)

    label = "Non-local Means"
    takes_bytes = True
    _space = DISPLAY
    _keeps_range = True

    def cpu(self, values: Array, traits: Traits) -> Array:
        if values.dtype != UINT8:
            return self._on_floats(values, traits.colours)
        return in_strips(self._on_bytes, values, self._margin)

    def _on_bytes(self, rows: Array) -> Array:
        around = padded(rows, self._margin)
        sides = 2 * self.patch_radius + 1, 2 * self.search_radius + 1
        result = cv2.fastNlMeansDenoising(around, None, 255 * self.strength, *sides)
        inner = slice(self._margin, -self._margin)
        return result.reshape(around.shape)[inner, inner]

    def _on_floats(self, values: Array, colours: int) -> Array:
        most = np.float32(self._most_square / 3 * colours)

        def weigh(own: Array, others: Array, squared: int) -> Array:
            apart = others[:colours] - own[:colours]
            squares = np.square(apart, out=apart).sum(axis=0)
            np.minimum(squares, most, out=squares)
            exponent: Array = cv2.blur(squares, (2 * self.patch_radius + 1,) * 2)
            exponent *= -1 / colours / self.strength**2
            return faded(exponent)

        return weighted_means(values, self.search_radius, False, weigh, self.patch_radius)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        rows = _NL_MEANS.run[1]  # a thread slides its sums down so many
        return Needs(region.aligned(1, rows).grown(self._margin), rows)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        (lanes, warps), rows = _NL_MEANS.block, _NL_MEANS.run[1]
        # Wide enough for all that the last warps read, so the inner loop has no bounds to check.
        size = source.width + 2 * self._margin + lanes, source.height + 2 * self._margin + 2 * rows
        around = gpu.scratch(size, source.channels)
        gpu.launch(_PAD, size, source=source, target=around, margin=self._margin)
        gpu.launch(
            _NL_MEANS,
            source.size,
            tile=(lanes - 2 * self.patch_radius, warps * rows),
            cost=50 * (2 * self.search_radius + 1) ** 2,
            source=around,
            target=target,
            patch=constant(self.patch_radius),
            at_once=constant(_OFFSETS_AT_ONCE),
            capped=constant(traits.depth == FLOAT32),
            most_square=self._most_square,
            search=self.search_radius,
            falloff=-1 / (math.log(2) * 3 * (2 * self.patch_radius + 1) ** 2 * self.strength**2),
        )

    @property
    def _most_square(self) -> float:
        """One such difference makes a weight 0. A larger one would spoil the sliding sums."""
        return 110 * 3 * (2 * self.patch_radius + 1) ** 2 * self.strength**2

    @property
    def _margin(self) -> int:
        return self.patch_radius + self.search_radius
