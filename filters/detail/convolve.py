import numpy as np

from culens.filters.algorithms.adapters import colour_only, keeping_alpha
from culens.filters.algorithms.taps import (
    convolve_on_cuda,
    correlate_on_cpu,
    correlation_needs,
    square_of,
)
from culens.filters.framework import AreaFilter, Array, Gpu, Needs, Region, Traits, channels
from culens.filters.framework.arguments import Adapter, Picture, Record, Surface
from culens.filters.framework.parameters import Rows, number, switch, table
from culens.filters.framework.stencil import stencil_on_cuda

_LARGEST_SIDE = 15
_LARGEST_WEIGHT = 1e6


def _is_matrix(rows: Rows) -> bool:
    even = len({len(row) for row in rows}) == 1
    return (
        even
        and 1 <= len(rows[0]) <= _LARGEST_SIDE >= len(rows)
        and all(abs(weight) <= _LARGEST_WEIGHT for row in rows for weight in row)
    )


class Convolve(AreaFilter):
    """Sums each pixel's neighbours with a matrix of weights, laid over the image as written.

    Weights that are all positive or 0 and sum to 1 are an average, and filter alpha too.
    """

    matrix: Rows = table(
        "matrix",
        ((0.0, -1.0, 0.0), (-1.0, 5.0, -1.0), (0.0, -1.0, 0.0)),
        "The weights. With an even side, the pixel lies just after the middle.",
        "up to 15 rows of up to 15 weights within ±1000000, all of one length, such as 1 2; 3 4",
        _is_matrix,
    )
    normalize: bool = switch(True, "Divides the weights by their sum, unless that is 0.")
    offset: float = number(0, -1, 1, "Added to the result.")

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        weights = self._weights()
        if rounded:
            return correlate_on_cpu(pixels, weights, traits, self.offset * 255)
        if not (traits.alpha and _is_average(weights)):
            return super().on_cpu(pixels, traits, rounded)
        values = channels.weighted(channels.finite(pixels, traits.is_searched), traits)
        result = channels.unweighted(correlate_on_cpu(values, weights, traits), traits)
        result[..., :-1] += self.offset
        return result

    def cpu(self, values: Array, traits: Traits) -> Array:
        return correlate_on_cpu(values, self._weights(), traits, self.offset)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return correlation_needs(region, self._weights())

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        weights = self._weights()
        if max(weights.shape) <= 3 and not (traits.alpha and _is_average(weights)):
            square = square_of(weights, 1)
            stencil = Record("Weighing", self.cuda_file, weights=square, offset=self.offset)
            stencil_on_cuda(gpu, source, target, stencil)
            return
        if not _is_average(weights):
            source, target = colour_only(source), keeping_alpha(target, source)
        shifted = Adapter("Shifted", self.cuda_file, source.size, target=target, offset=self.offset)
        convolve_on_cuda(gpu, source, shifted, weights)

    def _weights(self) -> Array:
        weights = np.array(self.matrix)
        # Decimal weights that should cancel leave a rounding error, which is no sum to divide by.
        cancels = abs(weights.sum()) <= 1e-9 * np.abs(weights).sum()
        return weights / weights.sum() if self.normalize and not cancels else weights


def _is_average(weights: Array) -> bool:
    return bool(weights.min() >= 0 and abs(weights.sum() - 1) < 1e-6)
