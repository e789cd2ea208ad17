"""GIF."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL import GifImagePlugin
from PIL.GifImagePlugin import GifImageFile

from culens.files.channels import has_alpha
from culens.files.codecs import pillow
from culens.files.codecs.decoding import CUT_OFF, Decoded, check_frame, check_size, starts_of
from culens.files.codecs.palette import TRANSPARENT, indexed_colours
from culens.files.codecs.raster import Raster, changes
from culens.files.formats import MinorLoss
from culens.files.metadata.privacy import decoded_text
from culens.files.metadata.record import FileMetadata
from culens.filters.framework.channels import as_rgb
from culens.model.errors import FileError
from culens.model.samples import Array

_EXTENSION, _PICTURE, _TRAILER = 0x21, 0x2C, 0x3B
_CONTROL, _COMMENT, _APPLICATION = 0xF9, 0xFE, 0xFF
_XMP_START = b"\x0bXMP DataXMP"
# XMP is not divided into blocks. This trailer leads a reader that assumes blocks to the end.
_XMP_END = b"\1" + bytes(range(255, -1, -1)) + b"\0"
_LOOP_START = b"\x0bNETSCAPE2.0\3\1"
_KEEP, _CLEAR = 1, 2  # what becomes of a frame before the next
_LEAST_TICKS, _MOST_TICKS = 2, 2**16 - 1  # of 10 ms; browsers take one tick for ten
_FEWER_COLOURS = MinorLoss("GIF holds 256 colours a frame, so the colours are reduced.")
_HARD_ALPHA = "GIF holds no partial alpha, so each pixel becomes opaque or transparent."
_SLOWED = MinorLoss("GIF holds no frame shorter than 20 ms, so the animation is slower.")


@dataclass
class _Contents:
    delays: list[float] = field(default_factory=list)  # of the whole frames
    end: int = 0  # the offset after the last whole frame
    has_trailer: bool = False
    plays: int = 1
    xmp: bytes | None = None
    comments: list[str] = field(default_factory=list)


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    start = file.read(10)
    check_size(int.from_bytes(start[6:8], "little"), int.from_bytes(start[8:], "little"))
    data = start + file.read()
    contents = _contents_of(data)
    if not (count := len(contents.delays)):
        raise FileError(CUT_OFF)
    check_frame(first, count)
    header = pillow.open_header(io.BytesIO(data[: contents.end] + b";"), GifImageFile)
    mode = pillow.mode_for(header)
    if count > 1:
        mode = mode.replace("L", "RGB")  # later frames may bring their own palettes
    starts = starts_of(contents.delays)
    for frame in range(first, count):
        header.seek(frame)
        decoded = Decoded(
            pillow.array_of(header, mode),
            file_format="GIF",
            xmp=contents.xmp,
            text=tuple(("Comment", comment) for comment in contents.comments),
            pixel_aspect=(data[12] + 15) / 64 if data[12] else 1.0,
            frame_count=count,
            plays=contents.plays if count > 1 else 0,
        )
        if count > 1:
            decoded = decoded.timed(contents.delays[frame], starts, frame)
        yield decoded if contents.has_trailer else decoded.cut_short()


def _contents_of(data: bytes) -> _Contents:
    """Pillow counts a frame that is cut off, and tells of no frame until it has decoded it."""
    contents, delay = _Contents(), 0.0
    try:
        offset = 13 + _palette_size(data[10])
        while (kind := data[offset]) != _TRAILER:
            if kind == _PICTURE:
                contents.end = offset = _end(data, offset + 11 + _palette_size(data[offset + 9]))
                contents.delays.append(delay)
                delay = 0.0
            elif kind == _EXTENSION:
                label, start = data[offset + 1], offset + 2
                block = data[start : (offset := _end(data, start))]
                if label == _CONTROL:
                    delay = int.from_bytes(block[2:4], "little") / 100
                elif label == _COMMENT:
                    contents.comments.append(decoded_text(_joined(block)))
                elif label == _APPLICATION and block.startswith(_XMP_START):
                    contents.xmp = block[len(_XMP_START) :].removesuffix(_XMP_END)
                elif label == _APPLICATION and block.startswith(_LOOP_START):
                    repeats = int.from_bytes(block[len(_LOOP_START) :][:2], "little")
                    contents.plays = repeats and repeats + 1
            else:
                offset += 1
    except IndexError:
        return contents
    contents.has_trailer = True
    return contents


def _palette_size(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0


def _end(data: bytes, offset: int) -> int:
    """The offset after a run of blocks, each of which begins with its length."""
    while size := data[offset]:
        offset += size + 1
    return offset + 1


def _joined(blocks: bytes) -> bytes:
    offset, parts = 0, []
    while size := blocks[offset]:
        parts.append(blocks[offset + 1 : (offset := offset + size + 1)])
    return b"".join(parts)


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> list[str]:
    see_through, is_animation = has_alpha(raster.pixels), raster.count > 1
    file.writelines(_header(raster.metadata, raster.pixels.shape[1::-1], is_animation))
    losses: list[str] = []
    elapsed = 0.0
    for frame, left, top, pixels in changes(raster, later, whole=see_through):
        indexed, is_exact = _indexed(pixels)
        # Rounding the time so far keeps the whole animation's length.
        ticks = round(100 * (elapsed + frame.seconds)) - round(100 * elapsed)
        elapsed += frame.seconds
        if is_animation and ticks < _LEAST_TICKS and frame.metadata.file_format != "GIF":
            ticks = _LEAST_TICKS
            losses.append(_SLOWED)
        settings = {"transparency": TRANSPARENT} if see_through else {}
        if is_animation:
            settings["duration"] = 10 * min(ticks, _MOST_TICKS)
            settings["disposal"] = _CLEAR if see_through else _KEEP
        parts = GifImagePlugin.getdata(indexed, (left, top), include_color_table=True, **settings)
        file.writelines(parts)
        losses += [] if is_exact else [_FEWER_COLOURS]
        losses += [_HARD_ALPHA] if see_through and (pixels[..., -1] % 255).any() else []
    file.write(b";")
    return losses


def _header(metadata: FileMetadata, size: tuple[int, ...], is_animation: bool) -> Iterator[bytes]:
    aspect = round(metadata.pixel_aspect * 64) - 15 if metadata.pixel_aspect != 1 else 0
    # Each frame has its own palette, but some programs insist on one for the file.
    yield b"GIF89a" + struct.pack("<HHBBB", *size, 0xF0, 0, min(max(aspect, 0), 255))
    yield b"\0\0\0\1\1\1"
    if is_animation and metadata.plays != 1:
        repeats = min(max(metadata.plays - 1, 0), 2**16 - 1)
        yield b"!\xff" + _LOOP_START + struct.pack("<Hx", repeats)
    if metadata.xmp:
        yield b"!\xff" + _XMP_START + metadata.xmp.replace(b"\0", b"") + _XMP_END
    for _, comment in metadata.text:
        text = comment.encode()
        blocks = [text[start : start + 255] for start in range(0, len(text), 255)]
        yield b"!\xfe" + b"".join(bytes([len(block)]) + block for block in blocks) + b"\0"


def _indexed(pixels: Array) -> tuple[PIL.Image.Image, bool]:
    """The pixels with a palette, and whether that holds every colour exactly."""
    if pixels.ndim == 2:
        indices, palette, is_exact = pixels, np.arange(256).repeat(3), True
    else:
        indices, palette, is_exact = indexed_colours(as_rgb(pixels))
    indexed = PIL.Image.fromarray(indices)
    indexed.putpalette(bytes(palette.astype(np.uint8)).ljust(768, b"\0"))
    return indexed, is_exact
