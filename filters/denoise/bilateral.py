import math

import cv2
import numpy as np

from culens.filters.algorithms.likeness import weighted_means
from culens.filters.algorithms.magnitudes import faded
from culens.filters.framework import Array, AveragingFilter, Needs, Region, Traits
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, integer, number
from culens.filters.framework.strips import in_parallel, in_strips
from culens.model.colour import DISPLAY
from culens.model.placement import grid_of
from culens.model.samples import UINT8, to_unit

_UNROLLED = kernel(__file__, "bilateral", block=(32, 8), run=(1, 6))
_ANY_RADIUS = kernel(__file__, "bilateral", block=(32, 4), run=(1, 6), heavy=True)
_LARGEST_UNROLLED_RADIUS = 4
_LOG2_E = 1 / math.log(2)


class Bilateral(AveragingFilter):
    """Smooths noise and keeps edges, by averaging only neighbours of a similar colour."""

    radius: int = integer(5, 1, 25, "How far neighbours count.", unit=PIXELS)
    sigma_color: float = number(
        0.1,
        0.001,
        10,
        "How unlike a neighbour may be, summed over the colour channels.",
        slider=(0.005, 1),
        curve="log",
        title="Colour tolerance",
    )

    takes_bytes = True
    example = {"radius": 10, "sigma_color": 0.25}
    _space = DISPLAY
    _keeps_range = True

    def cpu(self, values: Array, traits: Traits) -> Array:
        if traits.alpha:
            return self._summed(values, traits.colours)
        if values.dtype == UINT8 and self.radius <= _LARGEST_UNROLLED_RADIUS:
            return self._opaque(values)  # too quick to need cancelling
        if values.dtype == UINT8:
            return in_strips(self._opaque, values, self.radius)
        result = np.empty_like(values)

        def fill(own: Region) -> None:
            seen = own.grown(self.radius).within(traits.size) or own
            result[own.slices] = self._opaque(values[seen.slices])[own.relative_to(seen).slices]

        # The range of a block's floats decides how it is filtered, so tiles keep these blocks.
        in_parallel(fill, grid_of(traits.size, self._block, traits.whole[:2]))
        return result

    @property
    def _block(self) -> tuple[int, int]:
        return max(512, 32 * self.radius), max(128, 32 * self.radius)

    def _opaque(self, values: Array) -> Array:
        # With Intel's IPP, OpenCV rounds grey bytes down at these radii.
        if values.shape[2] == 1 and self.radius <= 2:
            values = to_unit(values)
        # OpenCV tabulates weights over the range of floats, too coarsely for a bright highlight.
        if values.dtype != UINT8 and np.ptp(values) > 100 * self.sigma_color:
            return self._summed(values, values.shape[2])
        sigma_color = self.sigma_color * (255 if values.dtype == UINT8 else 1)
        side = 2 * self.radius + 1
        result = cv2.bilateralFilter(
            values, side, sigma_color, self.radius / 2, borderType=cv2.BORDER_REPLICATE
        )
        return result.reshape(values.shape)

    def _summed(self, values: Array, colours: int) -> Array:
        def weigh(own: Array, others: Array, squared: int) -> Array:
            apart = others[:colours] - own[:colours]
            exponent = np.abs(apart, out=apart).sum(axis=0)
            exponent *= exponent
            exponent *= -0.5 / self.sigma_color**2
            exponent -= 2 * squared / self.radius**2
            return faded(exponent)

        return weighted_means(values, self.radius, True, weigh)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region.aligned(*self._block).grown(self.radius))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        is_unrolled = self.radius <= _LARGEST_UNROLLED_RADIUS
        gpu.launch(
            _UNROLLED if is_unrolled else _ANY_RADIUS,
            source.size,
            cost=40 * self.radius**2,
            source=source,
            target=target,
            radius=self.radius,
            fixed_radius=constant(self.radius if is_unrolled else 0),
            # Scaled so that a squared distance is a weight's exponent. Grey counts three times.
            scale=math.sqrt(_LOG2_E / 2) / self.sigma_color * traits.colours / 3,
            falloff=-2 * _LOG2_E / self.radius**2,
        )
