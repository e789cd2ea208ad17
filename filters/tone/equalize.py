from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Surface, Traits
from culens.model.samples import UINT8

_TABULATE = histogram.table_kernel(__file__, "tabulate_equalized")


class Equalize(histogram.WholeImageFilter):
    """Spreads the luminance so that every level is equally common."""

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = histogram.luma_levels(colour, traits)
        if visible is None and levels.dtype == UINT8:
            return histogram.with_luma(colour, cv2.equalizeHist(levels), traits)
        counted = levels if visible is None else levels[visible]
        sums = np.bincount(counted.ravel(), minlength=traits.levels).cumsum()
        darkest = sums[np.argmax(sums > 0)]
        if darkest < sums[-1]:
            spread = np.maximum(sums - darkest, 0) * ((traits.levels - 1) / (sums[-1] - darkest))
            levels = np.rint(spread).astype(levels.dtype)[levels]
        return histogram.with_luma(colour, levels, traits)

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        counts = histogram.count_luma(gpu, source, traits)
        histogram.for_each_histogram(gpu, _TABULATE, 1, traits, counts=counts)
        return {"table": counts}
