"""What imagecodecs tells of a JPEG XL file late or never: its size, its alpha and its timing.

The fields are those of SizeHeader, ImageMetadata, FrameHeader and TOC in ISO/IEC 18181-1. A profile
and the order of a frame's sections are entropy-coded, and have no stated length. What follows them
is found by trying each byte, until the frames from there on end exactly where the file does.
"""

import contextlib
import itertools
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from culens.files.codecs.boxes import boxes, inner
from culens.files.codecs.decoding import CUT_OFF
from culens.model.errors import FileError

_CODESTREAM = b"\xff\x0a"
_HEADER_BYTES = 2**16
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT_COLOUR, _BLACK, _MOSAIC = 0, 2, 4, 5
_GREY, _XYB, _CUSTOM = 1, 2, 2
_REGULAR, _LOW_FREQUENCY, _REFERENCE, _UNPROGRESSIVE = range(4)
_REPLACE, _BLEND, _WEIGHTED_ADD, _MULTIPLY = 0, 2, 3, 4
_USES_LOW_FREQUENCY_FRAME, _KNOWN_FLAGS = 0x20, 0xB3
_MOST_PROFILE_BYTES, _MOST_TRIES = 2**16, 200_000
_TICKS = 1000  # a second, in what is written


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


class _Frame(NamedTuple):
    ticks: int
    bits: range  # where its duration lies
    is_last: bool
    sections: int


def durations(codestream: bytes, count: int) -> list[float]:
    """In seconds. Empty where the frames cannot be followed, as in a file that is cut off."""
    header = header_of(codestream)
    tick = header.animation.tick_seconds if header.animation else 0
    return [frame.ticks * tick for frame in _shown_frames(codestream, header, count)]


def timed(codestream: bytes, seconds: Sequence[float], plays: int) -> bytes:
    """Of an animation from imagecodecs. Each field grows by whole bytes, so all stays aligned."""
    header = header_of(codestream)
    frames = _shown_frames(codestream, header, len(seconds))
    if not header.animation or not frames:
        raise OSError("the frames' durations cannot be set with this version of imagecodecs")
    # The ticks a second in 10 bits, over 1, and then the plays in 32 bits.
    fields = [(header.animation.bits, 2 | _TICKS - 1 << 2 | 3 << 14 | plays << 16, 48)]
    ends = [round(_TICKS * end) for end in itertools.accumulate(seconds, initial=0.0)]
    for frame, (start, end) in zip(frames, itertools.pairwise(ends), strict=True):
        fields.append((frame.bits, 3 | min(max(end - start, 1), 2**32 - 2) << 2, 34))
    result = bytearray(codestream)
    for bits, value, count in reversed(fields):
        start, end = bits.start // 8, -(-bits.stop // 8)
        old, below = int.from_bytes(result[start:end], "little"), bits.start % 8
        new = old % (1 << below) | value << below | old >> below + len(bits) << below + count
        result[start:end] = new.to_bytes(end - start + (count - len(bits)) // 8, "little")
    return bytes(result)


def _shown_frames(data: bytes, header: Header, count: int) -> list[_Frame]:
    """A frame without a duration is a layer of the next."""
    frames: list[_Frame] = []
    # For each frame so far and the next, the places that are left to try as its start.
    starts = [iter(range(header.length, min(len(data), _MOST_PROFILE_BYTES)))]
    for _ in range(_MOST_TRIES):
        if (start := next(starts[-1], None)) is None:
            if not frames:
                break
            del starts[-1], frames[-1]
            continue
        with contextlib.suppress(ValueError):
            frame = _frame(bits := Bits(data, 8 * start), header)
            ends = _ends(bits, frame.sections)
            if not frame.is_last:
                frames.append(frame)
                starts.append(ends)
            elif len(data) in ends and len(shown := [f for f in frames if f.ticks]) + 1 == count:
                return [*shown, frame]
    return []


def _ends(bits: Bits, sections: int) -> Iterator[int]:
    """Where a frame may end, by the table of its sections' sizes."""
    is_permuted = bits.position < 8 * len(bits.data) and bits.take()
    first = -(-bits.position // 8)
    if sections == 1 if is_permuted else bits.take(-bits.position % 8):
        return  # one section has no order, and padding is zeros
    for start in range(first, first + (64 + 3 * sections if is_permuted else 1)):
        table, total = Bits(bits.data, 8 * start), 0
        with contextlib.suppress(ValueError):
            for _ in range(sections):
                total += table.number(10, 14, 22, 30, offsets=(0, 1024, 17408, 4211712))
                if total > len(bits.data) - start:
                    raise ValueError("past the end")
            if not table.take(-table.position % 8):
                yield table.position // 8 + total


def _frame(bits: Bits, header: Header) -> _Frame:
    """Raises ValueError for what is no header of an animation's frame."""
    is_default, kind, is_modular = bits.take(), bits.take(2), bits.take()
    flags = bits.number(0, 4, 8, 12, offsets=(0, 1, 17, 256))
    if is_default or flags & ~_KNOWN_FLAGS or not header.animation:
        raise ValueError("no frame")
    is_ycbcr, shrinking = not header.is_xyb and bits.take(), 1
    if not flags & _USES_LOW_FREQUENCY_FRAME:
        bits.take(6 * is_ycbcr)
        shrinking <<= bits.take(2)
        bits.take(2 * header.extra_channels)
    side = 128 << bits.take(2) if is_modular else 256
    bits.take(6 * (header.is_xyb and not is_modular))
    passes = 1 if kind == _REFERENCE else _passes(bits)
    size, is_full = header.size, True
    if kind == _LOW_FREQUENCY:
        shrinking *= 8 << 3 * bits.take(2)
    elif bits.take():
        size, is_full = _crop(bits, header, has_corner=kind != _REFERENCE)
    ticks, place, is_last, replaces = 0, range(0), False, False
    if kind in (_REGULAR, _UNPROGRESSIVE):
        modes = [_blending(bits, header, is_full) for _ in range(1 + header.extra_channels)]
        replaces, start = is_full and modes[0] == _REPLACE, bits.position
        ticks, place = bits.number(0, 0, 8, 32, offsets=(0, 1, 0, 0)), range(start, bits.position)
        bits.take(32 * header.animation.has_timecodes)
        is_last = bool(bits.take())
    slot = bits.take(2 * (kind != _LOW_FREQUENCY and not is_last))
    bits.take(kind == _REFERENCE or (replaces and not is_last and bool(slot or not ticks)))
    bits.skip_name()
    _skip_filters(bits, bool(is_modular))
    if bits.take(2):
        raise ValueError("unknown extensions")
    across, down = (-(-each // (shrinking * side)) for each in size)
    groups = across * down * passes
    sections = 1 if groups == 1 else 2 + -(-across // 8) * -(-down // 8) + groups
    if not 0 < sections < len(bits.data):
        raise ValueError("no frame")
    return _Frame(ticks, place, is_last, sections)


def _passes(bits: Bits) -> int:
    if (passes := bits.number(0, 0, 0, 3, offsets=(1, 2, 3, 4))) > 1:
        previews = bits.number(0, 0, 0, 1, offsets=(0, 1, 2, 3))
        bits.take(2 * (passes - 1 + previews))
        for _ in range(previews):
            bits.number(0, 0, 0, 3)
    return passes


def _crop(bits: Bits, header: Header, has_corner: bool) -> tuple[tuple[int, int], bool]:
    """The frame's size, and whether it covers the picture."""

    def pair() -> tuple[int, int]:
        offsets = 0, 256, 2304, 18688
        across, down = (bits.number(8, 11, 14, 30, offsets=offsets) for _ in range(2))
        return across, down

    corner = [each >> 1 ^ -(each & 1) for each in pair()] if has_corner else [0, 0]
    spans = zip(corner, size := pair(), header.size, strict=True)
    return size, all(start <= 0 and start + length >= whole for start, length, whole in spans)


def _blending(bits: Bits, header: Header, is_full: bool) -> int:
    mode = bits.number(0, 0, 0, 2, offsets=(0, 1, 2, 3))
    if uses_alpha := header.extra_channels > 0 and mode in (_BLEND, _WEIGHTED_ADD):
        bits.number(0, 0, 0, 3)
    bits.take(uses_alpha or mode == _MULTIPLY)  # clamping
    bits.take(2 * (mode != _REPLACE or not is_full))  # the frame below
    return mode


def _skip_filters(bits: Bits, is_modular: bool) -> None:
    """Their weights are halves."""
    if bits.take():
        return
    bits.take(6 * 16 * (bits.take() and bits.take()))
    if bits.take(2):
        bits.take(8 * 16 * (not is_modular and bits.take()))
        bits.take(5 * 16 * bits.take())
        bits.take((4 - is_modular) * 16 * bits.take())
        bits.take(16 * is_modular)
    if bits.take(2):
        raise ValueError("unknown extensions")
