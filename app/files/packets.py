"""The packets of tev's protocol, in which running programs send pictures."""

import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from culens.model.errors import FileError
from culens.model.samples import Array

HEADER = struct.Struct("<IB")  # the length, which includes these five bytes, and the type
_MOST_CHANNELS, _LONGEST_TEXT = 1024, 4096
_CUT_OFF = "a packet is cut off"


class Open(NamedTuple):
    focus: bool
    name: str
    layer: str


class Select(NamedTuple):
    """All that is used of Reload, since files are followed anyway, and of Vectors."""

    focus: bool
    name: str
    has_drawing: bool = False


class Close(NamedTuple):
    name: str


class Create(NamedTuple):
    focus: bool
    name: str
    width: int
    height: int
    channels: list[str]


class Update(NamedTuple):
    focus: bool
    name: str
    left: int
    top: int
    channels: list[str]
    planes: list[Array]  # views of the packet
    interleaved: Array | None  # the same as (height, width, channels), if they came that way


Packet = Open | Select | Close | Create | Update


class _Payload:
    def __init__(self, data: memoryview) -> None:
        self._rest = data

    def numbers(self, layout: str) -> tuple[int, ...]:
        size = struct.calcsize(layout := f"<{layout}")
        if size > len(self._rest):
            raise FileError(_CUT_OFF)
        found, self._rest = struct.unpack_from(layout, self._rest), self._rest[size:]
        return found

    def flag(self) -> bool:
        return bool(self.numbers("B")[0])

    def text(self) -> str:
        found, end, _ = bytes(self._rest[:_LONGEST_TEXT]).partition(b"\0")
        if not end:
            raise FileError(f"a name is cut off, or longer than {_LONGEST_TEXT - 1} bytes")
        self._rest = self._rest[len(found) + 1 :]
        return found.decode(errors="replace")

    def size(self) -> tuple[int, int]:
        width, height = self.numbers("2i")
        if min(width, height) < 1:
            raise FileError(f"a packet gives the size {width}×{height}")
        return width, height

    def channels(self) -> list[str]:
        (count,) = self.numbers("i")
        if not 1 <= count <= _MOST_CHANNELS:
            raise FileError(f"a packet has {count} channels, and may have 1 to {_MOST_CHANNELS}")
        return [self.text() for _ in range(count)]

    def floats(self) -> Array:
        return np.frombuffer(self._rest, "<f4", len(self._rest) // 4)


def _open_with_colon(payload: _Payload) -> Open:
    focus, text = payload.flag(), payload.text()
    path, _, layer = text.rpartition(":")
    is_whole = len(path) < 2 or {"/", "\\"} & {*layer}  # as after a drive's letter
    return Open(focus, text, "") if is_whole else Open(focus, path, layer)


def _update(payload: _Payload, is_single: bool = False, is_strided: bool = False) -> Update:
    focus, name = payload.flag(), payload.text()
    channels = [payload.text()] if is_single else payload.channels()
    (left, top), (width, height) = payload.numbers("2i"), payload.size()
    count, area = len(channels), width * height
    offsets = payload.numbers(f"{count}q") if is_strided else range(0, count * area, area)
    strides = payload.numbers(f"{count}q") if is_strided else (1,) * count
    values, planes, interleaved = payload.floats(), [], None
    for offset, stride in zip(offsets, strides, strict=True):
        ends, step = (offset, offset + (area - 1) * stride), 4 * stride * (area > 1)
        if min(ends) < 0 or max(ends) >= len(values) or area > 2**31:
            raise FileError(f"a tile of {width}×{height} reaches beyond its packet")
        planes.append(np.ndarray((height, width), "<f4", values, 4 * offset, (step * width, step)))
    if [*offsets] == [*range(count)] and {*strides} == {count}:
        interleaved = values[: area * count].reshape(height, width, count)
    return Update(focus, name, left, top, channels, planes, interleaved)


_READERS: dict[int, Callable[[_Payload], Packet]] = {
    0: _open_with_colon,
    1: lambda it: Select(it.flag(), it.text()),
    2: lambda it: Close(it.text()),
    3: lambda it: _update(it, is_single=True),
    4: lambda it: Create(it.flag(), it.text(), *it.size(), it.channels()),
    5: _update,
    6: lambda it: _update(it, is_strided=True),
    7: lambda it: Open(it.flag(), it.text(), it.text()),
    8: lambda it: Select(it.flag(), it.text(), has_drawing=True),
}


def parse_header(header: bytes, most_bytes: int) -> tuple[int, int]:
    """The type, and the size of the payload. Raises FileError."""
    length, kind = HEADER.unpack(header)
    if kind not in _READERS:
        raise FileError(f"tev's protocol has no packet of type {kind}")
    if not HEADER.size < length <= most_bytes:
        raise FileError(f"a packet claims {length:,} bytes, and may have 6 to {most_bytes:,}")
    return kind, length - HEADER.size


def parse(kind: int, payload: memoryview) -> Packet:
    """Raises FileError."""
    return _READERS[kind](_Payload(payload))
