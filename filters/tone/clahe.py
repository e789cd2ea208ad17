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
from culens.filters.framework import Array, Gpu, Surface, Traits, integer, number
from culens.model.colour import DISPLAY

_TABULATE = table_kernel(__file__, "tabulate_tile")


class Clahe(WholeImageFilter):
    """Equalizes the luminance region by region, with a limit on the contrast that it adds.

    Hidden pixels count as black.
    """

    clip_limit: float = number(
        2, 0, 256, "The steepest contrast allowed. 0 sets no limit.", slider=(1, 16), curve="log"
    )
    tiles: int = integer(8, 1, 32, "How many regions there are along each side.")

    label = "CLAHE"
    _missing = "nearest"  # a mark would count as black
    _space = DISPLAY

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = luma_levels(colour, traits)
        equalizer = cv2.createCLAHE(self.clip_limit, (self.tiles, self.tiles))
        if visible is None:
            return with_luma(colour, equalizer.apply(levels), traits)
        return with_luma(colour, equalizer.apply(np.where(visible, levels, 0)), traits)

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        # Unless both sides divide, OpenCV pads both.
        padded = any(side % self.tiles for side in source.size)
        width, height = (side // self.tiles + padded for side in source.size)
        area = width * height
        limit = max(int(self.clip_limit * area / traits.levels), 1) if self.clip_limit else area
        binner = luma_binner(traits, hidden_as_black=True)
        counts = count_bins(gpu, source, binner, traits.levels, self.tiles, (width, height))
        for_each_histogram(
            gpu, _TABULATE, self.tiles**2, traits, counts=counts, limit=limit, area=area
        )
        return {
            "tables": counts,
            "tiles": self.tiles,
            "per_column": 1 / width,
            "per_row": 1 / height,
        }
