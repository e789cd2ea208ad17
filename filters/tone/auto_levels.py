from typing import Any

import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Surface, Traits, channels
from culens.filters.framework.analysis import analysed
from culens.filters.framework.arguments import Record, constant
from culens.filters.framework.parameters import number
from culens.model.samples import FLOAT32, to_unit

_FIND = histogram.table_kernel(__file__, "find_percentiles")


class AutoLevels(histogram.WholeImageFilter):
    """Stretches the values between two percentiles over the whole range.

    The channels are counted and stretched together, so that colours keep their balance.
    """

    clip: float = number(
        0.5, 0, 49, "The share of values to give up at each end.", unit="%", slider=(0, 10), curve=2
    )

    example = {"clip": 4}
    _keeps_range = True

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        low, high = analysed(lambda: self._ends(colour, visible, traits))
        return np.clip((to_unit(colour) - low) / (high - low), 0, 1) if high > low else colour

    def _ends(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        counted = channels.at_source_depth(colour, traits)
        values = (counted if visible is None else counted[visible]).ravel()
        if not values.size:
            return np.zeros(2)
        skipped = values.size * self._millionths // 10**6
        ranks = [skipped, values.size - 1 - skipped]
        if traits.depth == FLOAT32:
            ends = np.partition(values, ranks)[ranks]
        else:
            sums = np.bincount(values).cumsum()
            ends = np.searchsorted(sums, ranks, "right").astype(traits.depth)
        return to_unit(ends)

    def _is_per_channel(self, traits: Traits) -> bool:
        return True

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        # For the low end and the high one: the key found so far, and the rank left within it.
        ends = gpu.buffer("unsigned", 4)
        is_float = constant(traits.depth == FLOAT32)
        form = {"levels": constant(traits.levels), "colours": constant(traits.colours)}
        # A float's 32 bits are found 16 at a time, so that any range of values is exact.
        for low_half in (False, True) if traits.depth == FLOAT32 else (False,):
            common = {"ends": ends, "low_half": constant(low_half)}
            binner = Record("ValueBinner", self.cuda_file, is_float=is_float, **form, **common)
            counts = histogram.count_bins(gpu, source, binner, traits.levels * (1 + low_half))
            histogram.for_each_histogram(
                gpu, _FIND, 2, traits, counts=counts, millionths=self._millionths, **common
            )
        return {"ends": ends, "is_float": is_float}

    @property
    def _millionths(self) -> int:
        return round(self.clip * 10**4)
