from functools import partial

import numpy as np

from culens.filters.algorithms.adapters import squares_of
from culens.filters.algorithms.box import box_input, box_on_cpu, box_on_cuda
from culens.filters.algorithms.magnitudes import squares
from culens.filters.framework import Array, AveragingFilter, Gpu, Needs, Region, Traits
from culens.filters.framework.arguments import RGB_FLOATS, Adapter, Picture, Surface
from culens.filters.framework.parameters import PIXELS, integer, number
from culens.model.colour import DISPLAY

# Below this, the rounding of long float sums is no longer small beside epsilon.
_LEAST_FLOAT_EPSILON = 1e-3
_OVERFLOWING = 1e22  # as in guided.cu


class Guided(AveragingFilter):
    """Smooths and keeps edges, by He, Sun and Tang's filter with each channel guiding itself."""

    radius: int = integer(8, 0, 250, "The radius of its square windows.", unit=PIXELS, curve=2)
    epsilon: float = number(
        0.004, 1e-6, 1, "Variance below this is smoothed away.", curve="log", title="Smoothing (ε)"
    )

    cpu_images = 7
    _space = DISPLAY

    def cpu(self, values: Array, traits: Traits) -> Array:
        box = partial(box_on_cpu, radius=self.radius, origin=traits.whole[:2])
        mean = box(values)
        mean_square = box(squares(values))
        # Beside a value whose square overflows the line is the identity, so each pixel stays.
        is_edge = mean_square > _OVERFLOWING
        # In place, since new arrays would cost as much as the means.
        variance, spare = mean_square, mean * mean
        np.maximum(np.subtract(variance, spare, out=variance), 0, out=variance)
        slope = np.divide(variance, np.add(variance, self.epsilon, out=spare), out=variance)
        offset = np.subtract(mean, np.multiply(slope, mean, out=spare), out=mean)
        if is_edge.any():
            slope[is_edge], offset[is_edge] = 1, 0
        return np.asarray(box(slope) * values + box(offset))

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(box_input(box_input(region, self.radius), self.radius))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        file, size, precise = self.cuda_file, source.size, self.epsilon < _LEAST_FLOAT_EPSILON
        means = gpu.scratch(size, source.channels)
        # Slopes lie in 0…1, where 16 bits are plenty.
        slopes = gpu.scratch(size, source.channels, "ushort4")
        if isinstance(target, Surface) and target.stored in ("float4", RGB_FLOATS):
            # Each is read only for its own pixel's result, so it can wait in that pixel's place.
            mean_slopes = Surface(target.address, size, target.stored, source.channels, raw=True)
        else:
            mean_slopes = gpu.scratch(size, source.channels, "ushort4")
        to_slopes = Adapter("Slopes", file, size, means=means, epsilon=self.epsilon, target=slopes)
        offsets = Adapter("Offsets", file, size, means=means, slopes=slopes)
        result = Adapter("Fitted", file, size, source=source, slopes=mean_slopes, target=target)
        box_on_cuda(gpu, source, means, self.radius, traits, precise)
        box_on_cuda(gpu, squares_of(source), to_slopes, self.radius, traits, precise)
        box_on_cuda(gpu, slopes, mean_slopes, self.radius, traits)
        box_on_cuda(gpu, offsets, result, self.radius, traits)
