"""Where a result goes. This is all that differs between the screen, an export and `apply`."""

import ctypes
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from culens.filters.framework.traits import Traits
from culens.model.placement import Region
from culens.model.samples import Array, DType, ValueRange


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

    def host_array(self) -> Array:
        width, height = self.size
        memory = Memory(self.address, width * height * 4, self.on_device)
        return memory.host_array(np.uint8).reshape(height, width, 4)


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

    def part(self, region: Region) -> "Strided":
        x, y, width, height = region
        start = self.address + (y * self.strides[0] + x * self.strides[1]) * self.dtype.itemsize
        return self._replace(address=start, shape=(height, width, self.shape[2]))


Sink = Screen | HostArray | Strided


def is_shown_as_stored(traits: Traits, display_range: ValueRange) -> bool:
    return display_range == (0, 1) and not (traits.encoding.is_linear or traits.emits_light)
