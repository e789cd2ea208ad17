from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Surface, Traits
from culens.filters.framework.analysis import analysed_on_demand
from culens.model.samples import UINT8

_TABULATE = histogram.table_kernel(__file__, "tabulate_equalized")


class Equalize(histogram.WholeImageFilter):
    """Spreads the luminance so that every level is equally common."""

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = histogram.luma_levels(colour, traits)
        table = analysed_on_demand(lambda: _table(levels if visible is None else levels[visible]))
        is_plain = visible is None and levels.dtype == UINT8 and not traits.window
        spread = cv2.equalizeHist(levels) if is_plain else table()[levels]
        return histogram.with_luma(colour, spread, traits)

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        counts = histogram.count_luma(gpu, source, traits)
        table = gpu.buffer("unsigned short", traits.levels)
        histogram.for_each_part(gpu, _TABULATE, counts, traits, table=table)
        return {"table": table}


def _table(levels: Array) -> Array:
    """The level that each becomes. That of 8 bits is rounded as OpenCV's."""
    white, real = np.iinfo(levels.dtype.name).max, np.float32 if levels.dtype == UINT8 else float
    sums = np.bincount(levels.ravel(), minlength=white + 1).cumsum()
    above = np.maximum(sums - sums[np.argmax(sums > 0)], 0).astype(real)
    spread = np.rint(above * (white / above[-1])) if above[-1] else np.arange(white + 1)
    return np.asarray(spread, levels.dtype)
