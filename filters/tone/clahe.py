from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Surface, Traits
from culens.filters.framework.parameters import integer, number

_TABULATE = histogram.table_kernel(__file__, "tabulate_tile")


class Clahe(histogram.WholeImageFilter):
    """Equalizes the luminance region by region, with a limit on the contrast that it adds.

    Hidden pixels count as black.
    """

    clip_limit: float = number(
        2, 0, 256, "The steepest contrast allowed. 0 sets no limit.", slider=(1, 16), curve="log"
    )
    tiles: int = integer(8, 1, 32, "How many regions there are along each side.")

    label = "CLAHE"
    _missing = "nearest"  # a mark would count as black

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = histogram.luma_levels(colour, traits)
        equalizer = cv2.createCLAHE(self.clip_limit, (self.tiles, self.tiles))
        levels = levels if visible is None else np.where(visible, levels, 0)
        return histogram.with_luma(colour, equalizer.apply(levels), traits)

    def _is_per_channel(self, traits: Traits) -> bool:
        return False

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        # Unless both sides divide, OpenCV pads both.
        padded = any(side % self.tiles for side in source.size)
        width, height = (side // self.tiles + padded for side in source.size)
        area = width * height
        limit = max(int(self.clip_limit * area / traits.levels), 1) if self.clip_limit else area
        counts = histogram.count_luma(gpu, source, traits, self.tiles, (width, height))
        histogram.for_each_histogram(
            gpu, _TABULATE, self.tiles**2, traits, counts=counts, limit=limit, area=area
        )
        return {
            "tables": counts,
            "tiles": self.tiles,
            "per_column": 1 / width,
            "per_row": 1 / height,
        }
