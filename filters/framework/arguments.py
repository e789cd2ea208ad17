"""Kernel arguments, matched by name.

A kernel takes one struct. The engine writes that struct's C++ declaration from the same keyword
arguments that it packs, so the two cannot disagree. Every member is aligned to 8 bytes.
"""

import functools
import struct
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from culens.model.samples import FLOAT32, UINT8, UINT16, DType

PIXEL_TYPES: dict[DType, str] = {UINT8: "uchar4", UINT16: "ushort4", FLOAT32: "float4"}
PLANE_TYPES: dict[DType, str] = {UINT16: "unsigned short", FLOAT32: "float"}
BYTES_OF = {"uchar4": 4, "ushort4": 8, "float4": 16, "float": 4, "int": 4, "unsigned": 4}
BYTES_OF |= {"unsigned char": 1, "unsigned short": 2, "unsigned long long": 8}
BYTES_OF |= {"int2": 8, "float2": 8, "double": 8}
# For opaque pictures; see storage.cuh.
RGB_BYTES, RGB_FLOATS = "RgbBytes", "RgbFloats"
BYTES_OF |= {RGB_BYTES: 3, RGB_FLOATS: 12}
_FLOAT_GROUP = 32
_SAMPLES = "Samples"
_NARROW = {stored for stored, size in BYTES_OF.items() if size <= 4} | {RGB_FLOATS}

_INT = struct.Struct("<i4x").pack
_FLOAT = struct.Struct("<f4x").pack
_POINTER = struct.Struct("<Q").pack
_SURFACE = struct.Struct("<Qii").pack

Members = tuple[tuple[str, Hashable], ...]


class Argument:
    """`declaration` is C++ with {} for the member's name, or a template, its file and Members."""

    __slots__ = ("declaration", "packed")

    def __init__(self, declaration: Hashable, packed: bytes) -> None:
        self.declaration = declaration
        self.packed = packed


@functools.cache
def constant(value: int) -> Argument:
    """Known at compile time, so each value makes another kernel."""
    return Argument(f"static constexpr int {{}} = {int(value)}", b"")


def type_name(name: str) -> Argument:
    return Argument(f"using {{}} = {name}", b"")


def plain(type_name: str, packed: bytes) -> Argument:
    return Argument(f"alignas(8) {type_name} {{}}", packed + bytes(-len(packed) % 8))


def byte_count_of(size: tuple[int, int], stored: str) -> int:
    padding = -size[0] % _FLOAT_GROUP if stored == RGB_FLOATS else 0
    return (size[0] + padding) * size[1] * BYTES_OF[stored]


def floats_for(channels: int) -> str:
    """The smallest stored type for float pixels that only kernels read."""
    return {1: "float", 3: RGB_FLOATS}.get(channels, "float4")


@functools.cache
def samples_for(
    dtype: DType, count: int, is_planar: bool, is_reversed: bool, has_runs: bool
) -> str:
    """The stored type of a caller's array; see arrays.cuh."""
    order = f"{str(is_planar).lower()}, {is_reversed:d}, {has_runs:d}"
    stored = f"{_SAMPLES}<{PIXEL_TYPES[dtype]}, {count}, {order}>"
    BYTES_OF[stored] = count * dtype.itemsize
    if has_runs and (is_planar or BYTES_OF[stored] <= 8):
        _NARROW.add(stored)
    return stored


class Pointing(Argument):
    """It starts with an address."""

    __slots__ = ()


class Buffer(Pointing):
    """A pointer to device memory."""

    __slots__ = ("address",)

    def __init__(self, element: str, address: int) -> None:
        self.declaration, self.packed, self.address = f"{element}* {{}}", _POINTER(address), address


class Record(Argument):
    """An instance of `template <typename Members> struct Template : Members`, from a file."""

    __slots__ = ("members",)

    def __init__(self, template: str, file: Path, /, **members: Any) -> None:
        declared, packed = pack(members)
        self.declaration, self.packed = (template, file, declared), packed or bytes(8)
        self.members = members


class Picture(Argument):
    """Whatever kernels can read or write pixel by pixel; see pixels.cuh."""

    __slots__ = ("height", "is_narrow", "width")
    width: int
    height: int
    # Runs of four pixels coalesce. Wider ones do so only one to a thread.
    is_narrow: bool

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


class Surface(Picture, Pointing):
    """Pixels in device memory, row after row, at an address that suits a run of four.

    A raw surface holds a filter's working values: they are neither checked for NaN nor weighted
    by alpha on their way in and out. Reading a missing value sets the word at `flag`, if any.
    """

    __slots__ = ("address", "channels", "flag", "stored")

    def __init__(
        self,
        address: int,
        size: tuple[int, int],
        stored: str,
        channels: int,
        raw: bool = False,
        flag: int = 0,
    ) -> None:
        self.width, self.height = size
        self.declaration = _declaration(stored, channels, raw, bool(flag))
        self.is_narrow = stored in _NARROW
        self.packed = _SURFACE(address, *size) + (_POINTER(flag) if flag else b"")
        self.address, self.stored, self.channels, self.flag = address, stored, channels, flag

    @property
    def byte_count(self) -> int:
        return byte_count_of(self.size, self.stored)

    @property
    def is_samples(self) -> bool:
        return self.stored.startswith(_SAMPLES)

    @property
    def has_floats(self) -> bool:
        return "float" in self.stored.lower()

    @property
    def has_bytes(self) -> bool:
        return "uchar4" in self.stored or self.stored == RGB_BYTES


@functools.cache
def _declaration(stored: str, channels: int, raw: bool, is_watched: bool) -> str:
    declared = f"Watched<{stored}>" if is_watched else stored
    return f"Pixels<{declared}, {channels}, {int(raw)}> {{}}"


class Adapter(Picture):
    """A Record that changes values while a kernel reads or writes them, which saves a pass."""

    __slots__ = ("members",)

    def __init__(self, template: str, file: Path, size: tuple[int, int], /, **members: Any) -> None:
        self.width, self.height = size
        self.is_narrow = True
        for each in members.values():
            self.is_narrow &= getattr(each, "is_narrow", True)
        self.members = {"width": self.width, "height": self.height, **members}
        declared, self.packed = pack(self.members)
        self.declaration = template, file, declared


def pack(values: Mapping[str, Any]) -> tuple[Members, bytes]:
    members: list[tuple[str, Hashable]] = []
    packed = b""
    for name, value in values.items():
        if isinstance(value, Argument):
            members.append((name, value.declaration))
            packed += value.packed
        elif isinstance(value, int):
            members.append((name, "alignas(8) int {}"))
            packed += _INT(value)
        elif isinstance(value, float):
            members.append((name, "alignas(8) float {}"))
            packed += _FLOAT(value)
        else:
            floats = np.asarray(value, np.float32)
            members.append((name, f"alignas(8) float {{}}[{floats.size}]"))
            packed += floats.tobytes() + bytes(floats.size % 2 * 4)
    return tuple(members), packed


def pointers_in(values: Mapping[str, Any], start: int = 0) -> Iterator[int]:
    """Where `pack` puts addresses, in bytes from `start`."""
    for name, value in values.items():
        if isinstance(value, Pointing):
            yield start
        elif isinstance(value, Record | Adapter):
            yield from pointers_in(value.members, start)
        start += len(pack({name: value})[1])
