"""What imagecodecs tells of a JPEG XL file late or never: its size, and the kind of its alpha.

The fields are those of SizeHeader and ImageMetadata in ISO/IEC 18181-1.
"""

from typing import BinaryIO

from culens.errors import FileError
from culens.files.decoders.boxes import boxes
from culens.files.decoders.decoded import CUT_OFF

_CODESTREAM = b"\xff\x0a"
_HEADER_BYTES = 2048
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        value, self._rest = self._rest & (1 << count) - 1, self._rest >> count
        return value

    def number(self, *counts: int, offsets: tuple[int, ...] = (0, 0, 0, 0)) -> int:
        """Two bits choose how many follow, and what is added to them."""
        choice = self.take(2)
        return offsets[choice] + self.take(counts[choice])


def read_header(file: BinaryIO) -> tuple[int, int, bool]:
    """The width, the height, and whether alpha is premultiplied."""
    start = file.read(_HEADER_BYTES)
    if not start.startswith(_CODESTREAM):
        name = next((name for name, _ in boxes(file) if name in (b"jxlc", b"jxlp")), None)
        start = file.read(_HEADER_BYTES)[4 * (name == b"jxlp") :]  # a part begins with its number
    if not start.startswith(_CODESTREAM):
        raise FileError(CUT_OFF)
    bits = _Bits(start[2:])
    return *_size(bits), _is_premultiplied(bits)


def _size(bits: _Bits) -> tuple[int, int]:
    def side() -> int:
        return 8 * (bits.take(5) + 1) if is_small else bits.number(9, 13, 18, 30) + 1

    is_small = bits.take()
    height, ratio = side(), bits.take(3)
    if not ratio:
        return side(), height
    across, down = _RATIOS[ratio - 1]
    return height * across // down, height


def _is_premultiplied(bits: _Bits) -> bool:
    if bits.take():  # all is as by default
        return False
    if bits.take():
        _skip_extra_fields(bits)
    _skip_depth(bits)
    bits.take()  # whether 16-bit buffers suffice
    has_extra_channels = bits.number(0, 0, 4, 12, offsets=(0, 1, 2, 1))
    if not has_extra_channels or bits.take():  # by default the first is straight alpha
        return False
    is_alpha = bits.number(0, 0, 4, 6, offsets=(0, 1, 2, 18)) == 0
    _skip_depth(bits)
    bits.number(0, 0, 0, 3)  # subsampling
    bits.take(8 * bits.number(0, 4, 5, 10, offsets=(0, 0, 16, 48)))  # name
    return is_alpha and bool(bits.take())


def _skip_extra_fields(bits: _Bits) -> None:
    bits.take(3)  # orientation
    if bits.take():  # a size to show it at
        _size(bits)
    if bits.take():  # a preview
        side = (0, 0, 5, 9) if bits.take() else (6, 8, 10, 12)
        bits.number(*side)
        if not bits.take(3):
            bits.number(*side)
    if bits.take():  # an animation
        for counts in ((0, 0, 10, 30), (0, 0, 8, 10), (0, 3, 16, 32)):
            bits.number(*counts)
        bits.take()


def _skip_depth(bits: _Bits) -> None:
    is_float = bits.take()
    bits.number(0, 0, 0, 6)
    bits.take(4 * is_float)
