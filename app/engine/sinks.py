"""Where a result goes. This is all that differs between the screen, an export and `apply`."""

import ctypes
import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from culens.model.placement import Region
from culens.model.samples import Array, DType, ValueRange

_ALIGNMENT = 16


class Memory(NamedTuple):
    """An OpenGL buffer's bytes, as CUDA or OpenGL has mapped them."""

    address: int
    byte_count: int
    on_device: bool

    def host_array(self, dtype: DTypeLike) -> Array:
        return np.frombuffer((ctypes.c_uint8 * self.byte_count).from_address(self.address), dtype)


class Screen(NamedTuple):
    """A mapped PBO for RGBA bytes, top row first. A result that is larger is reduced to fit."""

    address: int
    size: tuple[int, int]
    on_device: bool
    halvings: int = 0  # so many further levels are wanted, on the device only
    display_range: ValueRange = (0.0, 1.0)  # see model/display.py

    @property
    def memory(self) -> Memory:
        return Memory(self.address, math.prod(self.size) * 4, self.on_device)

    def host_array(self) -> Array:
        return self.memory.host_array(np.uint8).reshape(self.size[1], self.size[0], 4)


class HostArray(NamedTuple):
    """A new Image: in the source's own type and range, or else over a native `dtype`'s range."""

    dtype: DTypeLike | None = None


class Strided(NamedTuple):
    """An array in device memory, seen as (height, width, channels)."""

    address: int
    shape: tuple[int, int, int]
    strides: tuple[int, int, int]  # in elements
    dtype: DType
    bgr: bool = False
    overlaps_source: bool = False
    flag: int = 0  # the address of a word that kernels set if they read a missing value

    def part(self, region: Region) -> "Strided":
        x, y, width, height = region
        start = self.address + (y * self.strides[0] + x * self.strides[1]) * self.dtype.itemsize
        return self._replace(address=start, shape=(height, width, self.shape[2]))


Sink = Screen | HostArray | Strided


class Level(NamedTuple):
    """A screen's frame, or a halving that follows it in memory, with colour weighted by alpha."""

    size: tuple[int, int]
    start: int

    @property
    def end(self) -> int:
        return self.start + self.size[0] * self.size[1] * 4


@functools.lru_cache(maxsize=8)
def levels_of(size: tuple[int, int]) -> tuple[Level, ...]:
    """Down to one pixel. Each has half the sides of the one before, rounded up."""
    levels = [Level(size, 0)]
    while size != (1, 1):
        size = (size[0] + 1) // 2, (size[1] + 1) // 2
        levels.append(Level(size, -(-levels[-1].end // _ALIGNMENT) * _ALIGNMENT))
    return tuple(levels)


def level_for(texels: float) -> int:
    """The one that is 1.2 to 2.4 times finer than a screen with so many texels to its pixel."""
    return max(0, math.floor(math.log2(texels / 1.2)))
