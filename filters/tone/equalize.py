from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms.histogram import (
    WholeImageFilter,
    count_bins,
    for_each_histogram,
    luma_binner,
    luma_levels,
    table_kernel,
    with_luma,
)
from culens.filters.framework import Array, Gpu, Surface, Traits
from culens.model.colour import DISPLAY
from culens.model.samples import UINT8

_TABULATE = table_kernel(__file__, "tabulate_equalized")


class Equalize(WholeImageFilter):
    """Spreads the luminance so that every level is equally common."""

    _space = DISPLAY

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = luma_levels(colour, traits)
        if visible is None and levels.dtype == UINT8:
            return with_luma(colour, cv2.equalizeHist(levels), traits)
        counted = levels if visible is None else levels[visible]
        sums = np.bincount(counted.ravel(), minlength=traits.levels).cumsum()
        darkest = sums[np.argmax(sums > 0)]
        if darkest < sums[-1]:
            spread = np.maximum(sums - darkest, 0) * ((traits.levels - 1) / (sums[-1] - darkest))
            levels = np.rint(spread).astype(levels.dtype)[levels]
        return with_luma(colour, levels, traits)

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        counts = count_bins(gpu, source, luma_binner(traits), traits.levels)
        for_each_histogram(gpu, _TABULATE, 1, traits, counts=counts)
        return {"table": counts}
