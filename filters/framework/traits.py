"""What a filter may know about its input, short of the pixels."""

from typing import NamedTuple

from culens.model.colour import Encoding
from culens.model.image import Library, Window
from culens.model.lens import Shot
from culens.model.placement import Region
from culens.model.samples import UINT8, DType

# Stands in `Traits.missing` on the CPU, where the steps find missing values as they go.
UNSEARCHED = "unsearched"


class Traits(NamedTuple):
    width: int
    height: int
    colours: int  # 1 or 3; kernels see grey as three equal channels
    alpha: bool
    depth: DType  # of the source, whatever type the pixels have in mid-stack
    encoding: Encoding
    emits_light: bool = False  # colour counts even where alpha is 0; see light.py
    window: Window | None = None  # where these pixels are only a tile
    library: Library = "numpy"  # whose arrays a Python filter gets
    holds_counts: bool = False  # the source's type does; see samples.py
    # Empty where every value is finite. Else "nan" or "inf", which a new missing value gets.
    missing: str = ""
    data_channel: bool = False  # in the place of alpha; see data_channel.py
    is_data: bool = False  # measurements and no picture, so no step converts them
    overshoots: bool = False  # values may lie outside 0…1; otherwise no kernel allows for that
    is_tone_mapped: bool = False  # by a step, so it is no longer HDR
    holds_bytes: bool = False  # the source's type does, though missing values made it floats
    # These very pixels are known to be finite. It is set for one step on the CPU.
    is_searched: bool = False
    shot: Shot | None = None
    # Set for a filter that resamples a tile: the region of its whole result that it is to make.
    made: Region | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def whole(self) -> Window:
        return self.window or Window(0, 0, self.width, self.height)

    @property
    def untiled(self) -> "Traits":
        """Of the whole picture."""
        if not self.window:
            return self
        return self._replace(
            width=self.window.width, height=self.window.height, window=None, made=None
        )

    @property
    def extent(self) -> Region:
        """Where these pixels lie in the whole picture."""
        return Region(*self.whole[:2], *self.size)

    def in_tile(self, tile: Region) -> "Traits":
        """Of a region of the whole picture."""
        window = Window(tile.x, tile.y, *self.whole[2:])
        return self._replace(width=tile.width, height=tile.height, window=window)

    @property
    def channels(self) -> int:
        return self.colours + self.alpha + self.data_channel

    @property
    def device_channels(self) -> int:
        return 3 + self.alpha + self.data_channel

    @property
    def levels(self) -> int:
        """How many bins a histogram of this image has."""
        return 256 if self.depth == UINT8 or self.holds_bytes else 65536
