"""The weighted mean of pictures, band by band of their pyramids. It holds none of them."""

import functools
from collections.abc import Sequence

import numpy as np

from culens.filters.algorithms.pyramid import doubled_in, sizes_of
from culens.filters.framework import Array, Region
from culens.filters.merges.warping import Sums, for_tiles
from culens.model.placement import Size


def band_in(levels: Sequence[Array], level: int, tile: Region) -> Array:
    """What a level adds to the next. The last has no next, and is taken whole."""
    values = levels[level][tile.slices]
    return values - doubled_in(levels[level + 1], tile) if level + 1 < len(levels) else values


class Blend:
    def __init__(self, size: Size, colours: int, halvings: int) -> None:
        self.bands = [Sums(each, colours) for each in sizes_of(size, halvings)]

    def collapsed(self) -> Array:
        """It uses the sums up."""

        def fill(level: int, tile: Region) -> None:
            sums = self.bands[level]
            np.maximum(sums.weights[tile.slices], 1e-36, out=sums.weights[tile.slices])
            band = sums.mean(tile)
            if level + 1 < len(self.bands):
                band += doubled_in(self.bands[level + 1].colours, tile)
            sums.colours[tile.slices] = band

        for level, sums in reversed([*enumerate(self.bands)]):
            for_tiles(sums.weights.shape[::-1], functools.partial(fill, level))
        return self.bands[0].colours
