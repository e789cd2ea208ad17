from functools import partial
from typing import Any

import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Needs, Region, Surface, Traits, channels
from culens.filters.framework.analysis import analysed
from culens.filters.framework.arguments import Record, constant
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import number
from culens.model.samples import FLOAT32, to_unit

_FIND = histogram.table_kernel(__file__, "find_percentiles")
_EXTREMES = kernel(__file__, "find_extremes", run=(1, 16))
_EXTREMES_OF_RUNS = kernel(__file__, "find_extremes", run=(4, 8))


class AutoLevels(histogram.WholeImageFilter):
    """Stretches the values between two percentiles over the whole range.

    The channels are counted and stretched together, so that colours keep their balance.
    """

    clip: float = number(
        0.5, 0, 49, "The share of values to give up at each end.", unit="%", slider=(0, 10), curve=2
    )

    example = {"clip": 4}
    _keeps_range = True

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        """Deep values are counted finely only near the two ends."""
        is_deep = traits.depth.itemsize > 1
        return Needs(region, analysis=self._millionths if is_deep else not self._millionths)

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        def values() -> Array:
            counted = channels.at_source_depth(colour, traits)
            return (counted if visible is None else counted[visible]).ravel()

        if traits.depth == FLOAT32:
            low, high = analysed(lambda: self._ends_of(values()))
        else:
            sums = analysed(lambda: np.bincount(values(), minlength=1).cumsum())
            ends = np.searchsorted(sums, self._ranks(int(sums[-1])), "right")
            low, high = to_unit(ends.astype(traits.depth))
        return np.clip((to_unit(colour) - low) / (high - low), 0, 1) if high > low else colour

    def _ranks(self, count: int) -> list[int]:
        skipped = count * self._millionths // 10**6
        return [skipped, count - 1 - skipped]

    def _ends_of(self, values: Array) -> Array:
        ranks = self._ranks(values.size)
        return np.partition(values, ranks)[ranks] if values.size else np.zeros(2)

    def _is_per_channel(self, traits: Traits) -> bool:
        return True

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        # For the low end and the high one: the key found so far, and the rank left within it.
        is_float, is_whole = traits.depth == FLOAT32, not self._millionths
        new_ends = partial(gpu.buffer, "unsigned", 4, zeroed=is_whole)
        ends = analysed(new_ends, gpu) if is_whole else new_ends()
        form: dict[str, Any] = {"ends": ends, "is_float": constant(is_float)}
        levels = constant(traits.levels)
        if is_whole and not traits.window:
            extremes = _EXTREMES_OF_RUNS if source.is_narrow else _EXTREMES
            gpu.launch(extremes, source.size, source=source, levels=levels, **form)
        # A key is found byte by byte, so any range of values is exact and the bins are few.
        for byte in range(0 if is_whole else traits.depth.itemsize):
            first: dict[str, Any] = {"is_first": constant(not byte)}
            shift, colours = (
                constant(8 * (traits.depth.itemsize - 1 - byte)),
                constant(traits.colours),
            )
            members = form | first | {"levels": levels, "shift": shift, "colours": colours}
            binner = Record("ValueBinner", self.cuda_file, **members)
            counts = histogram.count_bins(gpu, source, binner, 512 if byte else 256)
            found: dict[str, Any] = {"ends": ends, "millionths": self._millionths}
            gpu.launch(_FIND, (2, 1), (1, 1), counts=counts, **found, **first)
        return form | {"is_inverted": constant(is_whole)}

    @property
    def _millionths(self) -> int:
        return round(self.clip * 10**4)
