"""What imagecodecs tells of a JPEG XL file late or never: its size, its alpha and its timing.

The fields are those of SizeHeader and ImageMetadata in ISO/IEC 18181-1.
"""

import struct
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from culens.files.decoders.boxes import boxes, inner
from culens.files.decoders.decoded import CUT_OFF
from culens.model.errors import FileError

_CODESTREAM = b"\xff\x0a"
_HEADER_BYTES = 2**16
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT_COLOUR, _BLACK, _MOSAIC = 0, 2, 4, 5
_GREY, _XYB, _CUSTOM = 1, 2, 2


class Bits:
    """Raises ValueError at the end of the data."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data, self.position = data, position

    def take(self, count: int = 1) -> int:
        start, skipped = divmod(self.position, 8)
        self.position += count
        if self.position > 8 * len(self.data):
            raise ValueError("the header is cut off")
        value = int.from_bytes(self.data[start : (self.position + 7) // 8], "little")
        return value >> skipped & (1 << count) - 1

    def number(self, *counts: int, offsets: tuple[int, ...] = (0, 0, 0, 0)) -> int:
        """Two bits choose how many follow, and what is added to them."""
        choice = self.take(2)
        return offsets[choice] + self.take(counts[choice])

    def choice(self) -> int:
        return self.number(0, 0, 4, 6, offsets=(0, 1, 2, 18))

    def skip_name(self) -> None:
        self.take(8 * self.number(0, 4, 5, 10, offsets=(0, 0, 16, 48)))


class Animation(NamedTuple):
    tick_seconds: float
    plays: int
    has_timecodes: bool
    bits: range  # where the first two lie


@dataclass
class Header:
    size: tuple[int, int]
    animation: Animation | None = None
    extra_channels: int = 0
    is_premultiplied: bool = False
    is_xyb: bool = True
    peak_nits: float = 0  # its intensity target, where it names one
    length: int = 0  # in bytes. A profile, rare settings or a preview can lie before the frames.


def read_header(file: BinaryIO) -> Header:
    start = file.read(_HEADER_BYTES)
    if not start.startswith(_CODESTREAM):
        name = next((name for name, _ in boxes(file) if name in (b"jxlc", b"jxlp")), None)
        start = file.read(_HEADER_BYTES)[4 * (name == b"jxlp") :]  # a part begins with its number
    if not start.startswith(_CODESTREAM):
        raise FileError(CUT_OFF)
    return header_of(start)


def codestream_of(data: bytes) -> bytes:
    if data.startswith(_CODESTREAM):
        return data
    parts = (part for part in inner(data) if part[0] in (b"jxlc", b"jxlp"))
    return b"".join(content[4 * (name == b"jxlp") :] for name, content in parts)


def header_of(codestream: bytes) -> Header:
    bits = Bits(codestream, 8 * len(_CODESTREAM))
    header = Header(_size(bits))
    has_extras = False
    if not bits.take():  # else all is as by default
        header.animation = _extra_fields(bits) if (has_extras := bool(bits.take())) else None
        _skip_depth(bits)
        bits.take()  # whether 16-bit buffers suffice
        header.extra_channels = bits.number(0, 0, 4, 12, offsets=(0, 1, 2, 1))
        alphas = [_is_premultiplied(bits) for _ in range(header.extra_channels)]
        header.is_premultiplied, header.is_xyb = any(alphas[:1]), bool(bits.take())
    if has_extras:
        _skip_colours(bits)
        if not bits.take():  # tone mapping
            (header.peak_nits,) = struct.unpack("<e", bits.take(49).to_bytes(7, "little")[:2])
        bits.take(3)  # no extensions, and the usual transform
        header.length = -(-bits.position // 8)
    return header


def _size(bits: Bits) -> tuple[int, int]:
    def side() -> int:
        return 8 * (bits.take(5) + 1) if is_small else bits.number(9, 13, 18, 30) + 1

    is_small = bits.take()
    height, ratio = side(), bits.take(3)
    if not ratio:
        return side(), height
    across, down = _RATIOS[ratio - 1]
    return height * across // down, height


def _is_premultiplied(bits: Bits) -> bool:
    """Reads an extra channel's description. Raises FileError for the black of CMYK."""
    if bits.take():  # by default it is straight alpha
        return False
    if (kind := bits.choice()) == _BLACK:
        raise FileError("CMYK JPEG XL is not supported; save it as RGB")
    _skip_depth(bits)
    bits.number(0, 0, 0, 3)  # subsampling
    bits.skip_name()
    bits.take(64 * (kind == _SPOT_COLOUR))
    if kind == _MOSAIC:
        bits.number(0, 2, 4, 8)
    return kind == _ALPHA and bool(bits.take())


def _extra_fields(bits: Bits) -> Animation | None:
    bits.take(3)  # orientation
    if bits.take():  # a size to show it at
        _size(bits)
    if bits.take():  # a preview
        side = (0, 0, 5, 9) if bits.take() else (6, 8, 10, 12)
        bits.number(*side)
        if not bits.take(3):
            bits.number(*side)
    if not bits.take():
        return None
    start = bits.position
    ticks = bits.number(0, 0, 10, 30, offsets=(100, 1000, 1, 1))
    seconds = bits.number(0, 0, 8, 10, offsets=(1, 1001, 1, 1))
    plays, place = bits.number(0, 3, 16, 32), range(start, bits.position)
    return Animation(seconds / ticks, plays, bool(bits.take()), place)


def _skip_colours(bits: Bits) -> None:
    if not bits.take():  # else sRGB
        has_profile, space = bits.take(), bits.choice()
        if not has_profile:
            # The white and the primaries, each by its name or by its coordinates.
            for count in {_GREY: (2,), _XYB: ()}.get(space, (2, 6)):
                for _ in range(count * (bits.choice() == _CUSTOM)):
                    bits.number(19, 19, 20, 21)
            if space != _XYB:  # a gamma, or a curve's name
                _ = bits.take(24) if bits.take() else bits.choice()
            bits.choice()  # rendering intent


def _skip_depth(bits: Bits) -> None:
    is_float = bits.take()
    bits.number(0, 0, 0, 6)
    bits.take(4 * is_float)
