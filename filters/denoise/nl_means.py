import math

import cv2
import numpy as np

from culens.filters.algorithms.magnitudes import faded
from culens.filters.framework import (
    PIXELS,
    Array,
    AveragingFilter,
    Gpu,
    Picture,
    Surface,
    Traits,
    constant,
    integer,
    kernel,
    number,
)
from culens.filters.framework.channels import padded
from culens.filters.framework.strips import in_strips, stop_if_cancelled
from culens.samples import FLOAT32, UINT8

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

    def cpu(self, values: Array, traits: Traits) -> Array:
        def strip(rows: Array) -> Array:
            around = padded(rows, self._margin)
            return (
                self._on_bytes(around) if rows.dtype == UINT8 else self._on_floats(around, traits)
            )

        return in_strips(strip, values, self._margin)

    def _on_bytes(self, around: Array) -> Array:
        sides = 2 * self.patch_radius + 1, 2 * self.search_radius + 1
        result = cv2.fastNlMeansDenoising(around, None, 255 * self.strength, *sides)
        return result.reshape(around.shape)[
            self._margin : -self._margin, self._margin : -self._margin
        ]

    def _on_floats(self, around: Array, traits: Traits) -> Array:
        patch, search = self.patch_radius, self.search_radius
        planes = np.ascontiguousarray(around.transpose(2, 0, 1))
        own = planes[: traits.colours, search:-search, search:-search]
        inner = np.s_[..., patch:-patch, patch:-patch]
        sums = np.zeros((len(planes), *own[inner].shape[1:]), np.float32)
        total = np.zeros_like(sums[0])
        most = np.float32(self._most_square / 3 * traits.colours)
        for y, x in np.ndindex(2 * search + 1, 2 * search + 1):
            stop_if_cancelled()
            other = planes[:, y : y + own.shape[1], x : x + own.shape[2]]
            squares = np.square(other[: traits.colours] - own).sum(axis=0)
            np.minimum(squares, most, out=squares)
            distance = cv2.blur(squares, (2 * patch + 1,) * 2)[inner]
            weight = faded(distance * (-1 / traits.colours / self.strength**2))
            sums += other[inner] * weight
            total += weight
        return np.asarray((sums / total).transpose(1, 2, 0))

    def _reach(self, traits: Traits) -> int:
        return self._margin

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
