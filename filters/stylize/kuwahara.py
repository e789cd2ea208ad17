from functools import partial

import numpy as np

from culens.filters.algorithms import magnitudes
from culens.filters.algorithms.adapters import luma_of, squares_of
from culens.filters.algorithms.box import box_input, box_on_cpu, box_on_cuda
from culens.filters.framework import Array, AveragingFilter, Needs, Region, Traits, channels
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, integer
from culens.filters.framework.site import canvas
from culens.model.colour import DISPLAY

_CHOOSE = kernel(__file__, "choose_quadrants")
# Quadrants whose variances are closer than this share the pixel, so that noise does not flicker.
_EVEN_VARIANCE = 1e-3


class Kuwahara(AveragingFilter):
    """Paints with flat strokes: a pixel takes the mean of the calmest of four squares at it."""

    radius: int = integer(4, 1, 50, "The radius of each of the four squares.", unit=PIXELS, curve=2)

    cpu_images = 7
    _space = DISPLAY
    _keeps_range = True

    def cpu(self, values: Array, traits: Traits) -> Array:
        def quadrants(plane: Array) -> list[Array]:
            around, far = channels.padded(plane, self.radius), 2 * self.radius
            return [
                around[y : y + traits.height, x : x + traits.width]
                for y in (0, far)
                for x in (0, far)
            ]

        box = partial(box_on_cpu, radius=self.radius, origin=traits.whole[:2])
        means = box(values)
        luma, mean_luma = (traits.encoding.luma(v[..., : traits.colours]) for v in (values, means))
        variance = np.abs(box(magnitudes.squares(luma)) - mean_luma * mean_luma)
        # Where squares overflow it is the size of the difference that tells, whatever its sign.
        variance = np.fmin(variance, np.float32(magnitudes.LARGEST_SQUARE))
        unrest = quadrants(variance + _EVEN_VARIANCE)
        calmest = np.minimum.reduce(unrest)
        weights = [np.square(np.square(calmest / each)) for each in unrest]
        mixed = sum(
            np.where(weight > 0, mean * weight, 0)
            for mean, weight in zip(quadrants(means), weights, strict=True)
        )
        return np.asarray(mixed / sum(weights))

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(box_input(region.grown(self.radius), self.radius))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        means, squares = gpu.scratch(source.size, source.channels), gpu.scratch(source.size, 1)
        box_on_cuda(gpu, source, means, self.radius, traits)
        box_on_cuda(gpu, squares_of(luma_of(source, traits)), squares, self.radius, traits)
        gpu.launch(
            _CHOOSE,
            source.size,
            means=means,
            squares=squares,
            target=target,
            canvas=canvas(traits),
            radius=self.radius,
            even_variance=_EVEN_VARIANCE,
        )
