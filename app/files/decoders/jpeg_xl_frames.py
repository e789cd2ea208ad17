"""The durations of a JPEG XL animation's frames, which imagecodecs neither tells nor takes.

The fields are those of FrameHeader and TOC in ISO/IEC 18181-1. A profile and the order of a frame's
sections are entropy-coded, and have no stated length. What follows them is found by trying each
byte, until the frames from there on end exactly where the file does.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from culens.files.decoders.jpeg_xl_header import Bits, Header, header_of

_REGULAR, _LOW_FREQUENCY, _REFERENCE, _UNPROGRESSIVE = range(4)
_REPLACE, _BLEND, _WEIGHTED_ADD, _MULTIPLY = 0, 2, 3, 4
_USES_LOW_FREQUENCY_FRAME, _KNOWN_FLAGS = 0x20, 0xB3
_MOST_PROFILE_BYTES, _MOST_TRIES = 2**16, 200_000
_TICKS = 1000  # a second, in what is written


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
        return bits.number(8, 11, 14, 30, offsets=offsets), bits.number(
            8, 11, 14, 30, offsets=offsets
        )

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
