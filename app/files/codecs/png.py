"""PNG and APNG.

Pillow refuses a file for a fault in any chunk, and composes animations wrongly. So the chunks are
read here, and the libraries get a bare still picture at a time.
"""

import io
import itertools
import struct
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

import numpy as np

from culens.files import profiles
from culens.files.channels import colour_count, colour_of, has_alpha, range_up_to
from culens.files.codecs import cicp, png_pixels
from culens.files.codecs.decoding import (
    CUT_OFF,
    Decoded,
    check_frame,
    check_size,
    read_into,
    size_of,
    starts_of,
)
from culens.files.codecs.raster import Raster, changes
from culens.files.libraries import imagecodecs
from culens.files.metadata import png_chunks
from culens.files.metadata.png_chunks import SIGNATURE, Chunk, Named, chunks_of, metadata_chunks
from culens.files.metadata.record import depth_name
from culens.files.threads import STRIP_BYTES, thread_count
from culens.model.errors import FileError
from culens.model.image import UsedRange
from culens.model.samples import Array, from_unit, to_unit

_GREY, _PALETTE = 0, 3
_COLOUR_TYPES = {1: _GREY, 2: 4, 3: 2, 4: 6}  # by the number of channels
_CHANNELS = {kind: count for count, kind in _COLOUR_TYPES.items()}
_CLEAR, _RESTORE = 1, 2  # what becomes of a frame's area before the next
_CONTROL = struct.Struct(">4xIIIIHHBB")
_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"fcTL", b"fdAT")
_LARGEST = 2**16 - 1  # of a delay's numerator and denominator


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    start = file.read(24)
    if len(start) == 24 and not start.startswith(SIGNATURE):
        raise FileError("the file was damaged by a transfer that took it for text")
    if start[12:16] == b"CgBI":
        raise FileError("Apple's variant of PNG for iOS apps is not supported")
    check_size(int.from_bytes(start[16:20]), int.from_bytes(start[20:]))
    file.seek(0)
    content = np.empty(size_of(file), np.uint8)  # large bytes would be paged in far more slowly
    chunks = list(chunks_of(read_into(file, content).data))
    damaged = {chunk.name for chunk in chunks if not chunk.is_sound} - {b"IEND"}
    chunks = [chunk for chunk in chunks if chunk.is_sound or chunk.name in _PIXELS]
    named = {chunk.name: chunk.content for chunk in reversed(chunks)}
    if b"IDAT" not in named:
        raise FileError(CUT_OFF)
    if b"IHDR" in damaged:
        raise FileError("its header is damaged")
    declared, plays = struct.unpack(">II", named.get(b"acTL", bytes(8)))
    frames = _frames(chunks) if declared else []
    has_end = b"IEND" in named
    if frames and not has_end:
        # The last one may lack some of its chunks.
        try:
            _still(named, *frames[-1])
        except Exception:
            frames.pop()
    check_frame(first, count := max(len(frames), 1))
    fields, unparsed = png_chunks.read_metadata(chunks, named)
    bits, colour_type = named[b"IHDR"][8:10]
    fields["depth"] = depth_name(8 if colour_type == _PALETTE else bits)
    data = [chunk.content for chunk in chunks if chunk.name == b"IDAT"]
    pictures = _composed(named, frames) if frames else [(_still(named, None, data), 0.0)]
    if len(frames) > 1 and next(c.name for c in chunks if c.name in (b"IDAT", b"fcTL")) == b"IDAT":
        fields["unread_parts"] = ("the still picture for programs that play no animation",)

    starts = starts_of(control[4] / (control[5] or 100) for control, _ in frames)
    for frame, (pixels, seconds) in enumerate(pictures):
        if frame < first:
            continue
        fields["used_range"] = _used_range(pixels, named)
        decoded = Decoded(pixels, file_format="PNG", frame_count=count, plays=plays, **fields)
        decoded = _coloured(decoded.timed(seconds, starts, frame) if count > 1 else decoded, named)
        if names := b", ".join(sorted(damaged | unparsed)).decode():
            is_whole = not damaged & {*_PIXELS}
            effect = "and is ignored" if is_whole else "so the picture may be wrong"
            decoded = decoded.warned(f"its chunk {names} is damaged, {effect}", is_whole=is_whole)
        if len(frames) < declared:
            decoded = decoded.cut_short()
        elif not has_end:
            decoded = decoded.warned("its end marker is missing", is_whole=True)
        yield decoded


def _used_range(pixels: Array, named: Named) -> UsedRange | None:
    """Samples of fewer bits should be scaled up, which leaves a dark one's lowest bits empty."""
    bits = max(named.get(b"sBIT", b""), default=16)
    used = range_up_to(2**bits - 1, pixels)
    return used if used and (colour_of(pixels) % 2 ** (16 - bits) > 1).any() else None


_FrameChunks = tuple[tuple[int, ...], list[bytes | memoryview]]  # the fields of fcTL, and the data


def _frames(chunks: list[Chunk]) -> list[_FrameChunks]:
    """The default image is a frame only where a control comes before it."""
    frames: list[_FrameChunks] = []
    for name, content, _ in chunks:
        if name == b"fcTL":
            frames.append((_CONTROL.unpack(content), []))
        elif frames and name in (b"IDAT", b"fdAT"):
            frames[-1][1].append(content[4 * (name == b"fdAT") :])
    return frames


def _still(named: Named, control: tuple[int, ...] | None, data: list[bytes | memoryview]) -> Array:
    header = bytes(named[b"IHDR"])
    header = struct.pack(">II", *control[:2]) + header[8:] if control else header
    tables = [Chunk(name, named[name]) for name in (b"PLTE", b"tRNS") if name in named]
    chunks = [*tables, *(Chunk(b"IDAT", each) for each in data)]
    width, height, bits, colour_type, is_interlaced = struct.unpack(">IIBB2xB", header[:13])
    channels = _CHANNELS.get(colour_type, 0)
    is_plain = channels and width and height and bits in (8, 16) and not (tables or is_interlaced)
    # Inflating is worth a core of its own only where the data is large, and not mostly repeats.
    is_heavy = sum(map(len, data)) > max(STRIP_BYTES, width * height * channels * bits // 64)
    if is_plain and is_heavy and thread_count() > 1:
        pixels = np.empty((height, width, channels)[: 2 + (channels > 1)], f"u{bits // 8}")
        if png_pixels.fill(pixels, header, data):
            return pixels
    try:
        return png_pixels.with_libpng(header, chunks)
    except imagecodecs().PngError:
        # Pillow forgives more, but it cuts 16-bit colour to 8 bits, and misses the transparent
        # value at other depths than 8.
        if bits != 8 and b"tRNS" in named if colour_type == _GREY else bits == 16:
            raise
    from PIL.PngImagePlugin import PngImageFile

    from culens.files.codecs import pillow

    # `decode` has reserved memory for the whole canvas, which `open_header` would cut to a frame.
    return pillow.read_pixels(
        file := io.BytesIO(png_pixels.bare_png(header, chunks).data), PngImageFile(file)
    )


def _composed(named: Named, frames: list[_FrameChunks]) -> Iterator[tuple[Array, float]]:
    canvas = None
    width, height = struct.unpack_from(">II", named[b"IHDR"])
    for control, data in frames:
        columns, rows, left, top, delay, rate, disposal, is_over = control
        if left + columns > width or top + rows > height:
            raise FileError("one of its frames lies outside the picture")
        pixels = _still(named, control, data)
        if canvas is None:
            canvas = np.zeros((height, width, *pixels.shape[2:]), pixels.dtype)
        area = canvas[top : top + rows, left : left + columns]
        after = area.copy() if disposal == _RESTORE else 0
        area[:] = _over(pixels, area) if is_over and has_alpha(pixels) else pixels
        yield canvas.copy(), delay / (rate or 100)
        if disposal in (_CLEAR, _RESTORE):
            area[:] = after


def _over(above: Array, below: Array) -> Array:
    top, bottom = to_unit(above), to_unit(below)
    showing = bottom[..., -1:] * (1 - top[..., -1:])
    alpha = top[..., -1:] + showing
    share = np.divide(showing, alpha, out=np.ones_like(alpha), where=alpha > 0)
    colour = top[..., :-1] + (bottom[..., :-1] - top[..., :-1]) * share
    return from_unit(np.concatenate([colour, alpha], axis=2), above.dtype)


def _coloured(decoded: Decoded, named: Named) -> Decoded:
    """By the first of cICP, iCCP, sRGB, and gAMA with cHRM that can be used."""
    codes = named.get(b"cICP", b"")
    if len(codes) == 4 and cicp.is_known(codes[0], codes[1]):
        nits = cicp.declared_peak(named.get(b"cLLI", b"")[:4], named.get(b"mDCV", b""), 10_000)
        plain = replace(decoded, profile=None)
        return cicp.interpret(plain, *codes[:2], is_narrow=not codes[3], peak_nits=nits)
    if b"sRGB" in named or profiles.mode_of(decoded.profile) in ("L", "RGB"):
        return decoded
    encoding = int.from_bytes(named.get(b"gAMA", b"")) / 1e5
    # Writers put 1/2.2 on sRGB pictures, as the standard tells them to.
    gamma = 1 / encoding if 0.01 <= encoding <= 10 and abs(encoding * 2.2 - 1) > 0.01 else None
    points = None
    if len(named.get(b"cHRM", b"")) == 32:
        values = [value / 1e5 for value in struct.unpack(">8I", named[b"cHRM"])]
        points = (*values[2:], *values[:2])
        if not all(points[1::2]) or np.allclose(points, profiles.SRGB_CHROMATICITIES, atol=2e-3):
            points = None
    if points and encoding and not gamma:
        gamma = 2.2
    is_grey = colour_count(decoded.pixels) == 1
    if not gamma and (is_grey or not points):
        return decoded
    return replace(decoded, profile=profiles.described(points, gamma, is_grey=is_grey))


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    file.write(SIGNATURE)
    file.writelines(part for chunk in _chunks(raster, later) for part in chunk.parts())


def _chunks(raster: Raster, later: Iterator[Raster]) -> Iterator[Chunk]:
    numbers = itertools.count()
    for frame, left, top, pixels in changes(raster, later):
        if frame is raster:
            colour_type = _COLOUR_TYPES[np.atleast_3d(pixels).shape[2]]
            header = *pixels.shape[1::-1], 8 * pixels.itemsize, colour_type
            yield Chunk(b"IHDR", struct.pack(">IIBB3x", *header))
            if raster.codes:
                yield Chunk(b"cICP", bytes([*raster.codes, 0, 1]))  # RGB of full range
            if nits := raster.peak_nits:
                yield Chunk(b"cLLI", struct.pack(">II", nits * 10_000, 0))
            yield from metadata_chunks(raster.metadata)
        if raster.count > 1:
            if frame is raster:
                yield Chunk(b"acTL", struct.pack(">II", raster.count, raster.metadata.plays))
            seconds = min(frame.seconds, _LARGEST)
            delay = Fraction(seconds).limit_denominator(int(_LARGEST / max(seconds, 1)))
            control = next(numbers), *pixels.shape[1::-1], left, top, *delay.as_integer_ratio()
            yield Chunk(b"fcTL", struct.pack(">5I2H2x", *control))
        for data in png_pixels.compressed(pixels):
            if frame is raster:
                yield Chunk(b"IDAT", data)
            else:
                yield Chunk(b"fdAT", next(numbers).to_bytes(4) + data)
    yield Chunk(b"IEND", b"")
