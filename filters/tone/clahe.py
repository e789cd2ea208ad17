import math
from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Needs, Region, Surface, Traits
from culens.filters.framework.analysis import analysed_on_demand
from culens.filters.framework.parameters import integer, number
from culens.filters.framework.site import Site
from culens.model.placement import grid_of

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

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        return Needs(region, analysis=self.tiles) if self._is_kept(traits) else None

    def _is_kept(self, traits: Traits) -> bool:
        """Many histograms of 16 bits would be no small analysis."""
        return 4 * self.tiles**2 * traits.levels <= max(math.prod(traits.whole[2:]), 2**20)

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = histogram.luma_levels(colour, traits)
        levels = levels if visible is None else np.where(visible, levels, 0)
        counts = analysed_on_demand(lambda: self._counts(levels, traits))
        if traits.window:
            tables = self._tables(counts(), traits)
            return histogram.with_luma(colour, self._looked_up(levels, tables, traits), traits)
        equalizer = cv2.createCLAHE(self.clip_limit, (self.tiles, self.tiles))
        return histogram.with_luma(colour, equalizer.apply(levels), traits)

    def _is_per_channel(self, traits: Traits) -> bool:
        return False

    def _counts(self, levels: Array, traits: Traits) -> Array:
        width, height = self._tile_and_limit(traits)[0]
        pads = (0, self.tiles * height - traits.height, 0, self.tiles * width - traits.width)
        padded: Array = cv2.copyMakeBorder(levels, *pads, cv2.BORDER_REFLECT_101)
        cells = (padded[cell.slices] for cell in grid_of(padded.shape[::-1], (width, height)))
        return np.array([np.bincount(cell.ravel(), minlength=traits.levels) for cell in cells])

    def _tables(self, counts: Array, traits: Traits) -> Array:
        """OpenCV's own, which it does not hand out. They are made as in clahe.cu."""
        (width, height), limit = self._tile_and_limit(traits)
        sums, bins = np.minimum(counts, limit).cumsum(axis=1), np.arange(traits.levels)
        even, remainder = np.divmod(width * height - sums[:, -1:], traits.levels)
        distance = traits.levels // np.maximum(remainder, 1)
        sums += even * (bins + 1) + np.minimum(bins // distance + 1, remainder)
        scale = np.float32(traits.levels - 1) / np.float32(width * height)
        return np.asarray(np.rint(sums.astype(np.float32) * scale))

    def _looked_up(self, levels: Array, tables: Array, traits: Traits) -> Array:
        """With OpenCV's rounding, for a part of the picture."""

        def nearest(positions: Array, side: int) -> list[tuple[Array, Array]]:
            place = positions[..., 0] * (1 / np.float32(side)) - 0.5
            first, share = np.floor(place).astype(int), place - np.floor(place)
            return [(first.clip(0), 1 - share), (np.minimum(first + 1, self.tiles - 1), share)]

        site, (width, height) = Site(traits, 0, traits.height), self._tile_and_limit(traits)[0]
        columns, result = nearest(site.x, width), np.zeros(levels.shape, np.float32)
        for row, weight in nearest(site.y, height):
            left, right = (tables[row * self.tiles + at, levels] * share for at, share in columns)
            result += (left + right) * weight
        return np.rint(result).astype(levels.dtype)

    def _tile_and_limit(self, traits: Traits) -> tuple[tuple[int, int], int]:
        # Unless both sides divide, OpenCV pads both.
        padded = any(side % self.tiles for side in traits.whole[2:])
        width, height = (side // self.tiles + padded for side in traits.whole[2:])
        area = width * height
        limit = max(int(self.clip_limit * area / traits.levels), 1) if self.clip_limit else area
        return (width, height), limit

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        (width, height), limit = self._tile_and_limit(traits)
        counts = histogram.count_luma(gpu, source, traits, self.tiles, (width, height))
        tables = (
            gpu.buffer("unsigned", self.tiles**2 * traits.levels)
            if self._is_kept(traits)
            else counts
        )
        form = {"tables": tables, "limit": limit, "area": width * height}
        histogram.for_each_part(gpu, _TABULATE, counts, traits, self.tiles**2, **form)
        return {
            "tables": tables,
            "tiles": self.tiles,
            "per_column": 1 / width,
            "per_row": 1 / height,
        }
