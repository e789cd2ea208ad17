"""GIF."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL import GifImagePlugin

from culens.files.channels import colour_of, has_alpha
from culens.files.decoders.gif import LOOP_START, XMP_END, XMP_START
from culens.files.encoders.raster import Raster, changes
from culens.files.formats import MinorLoss
from culens.files.metadata.record import FileMetadata
from culens.filters.framework.channels import as_rgb
from culens.model.samples import Array

_KEEP, _CLEAR = 1, 2  # what becomes of a frame before the next
_TRANSPARENT = 255
_LEAST_TICKS, _MOST_TICKS = 2, 2**16 - 1  # of 10 ms; browsers take one tick for ten
_FEWER_COLOURS = MinorLoss("GIF holds 256 colours a frame, so the colours are reduced.")
_HARD_ALPHA = "GIF holds no partial alpha, so each pixel becomes opaque or transparent."
_SLOWED = MinorLoss("GIF holds no frame shorter than 20 ms, so the animation is slower.")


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
        settings = {"transparency": _TRANSPARENT} if see_through else {}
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
        yield b"!\xff" + LOOP_START + struct.pack("<Hx", repeats)
    if metadata.xmp:
        yield b"!\xff" + XMP_START + metadata.xmp.replace(b"\0", b"") + XMP_END
    for _, comment in metadata.text:
        text = comment.encode()
        blocks = [text[start : start + 255] for start in range(0, len(text), 255)]
        yield b"!\xfe" + b"".join(bytes([len(block)]) + block for block in blocks) + b"\0"


def _indexed(pixels: Array) -> tuple[PIL.Image.Image, bool]:
    """The pixels with a palette, and whether that holds every colour exactly."""
    if pixels.ndim == 2:
        indices, palette, is_exact = pixels, np.arange(256).repeat(3), True
    else:
        seen = pixels[..., -1] >= 128 if has_alpha(pixels) else np.ones(pixels.shape[:2], bool)
        colours = np.ascontiguousarray(as_rgb(colour_of(pixels))[seen])
        indices = np.full(seen.shape, _TRANSPARENT, np.uint8)
        indices[seen], palette, is_exact = _quantised(colours, 256 - has_alpha(pixels))
    indexed = PIL.Image.fromarray(indices)
    indexed.putpalette(bytes(palette.astype(np.uint8)).ljust(768, b"\0"))
    return indexed, is_exact


def _quantised(colours: Array, most: int) -> tuple[Array, Array, bool]:
    row = PIL.Image.fromarray(colours[None])
    if row.getcolors(most) is None:
        reduced = row.quantize(most)
        return np.asarray(reduced)[0], np.array(reduced.getpalette()), False
    codes, indices = np.unique(colours @ np.array([1 << 16, 1 << 8, 1]), return_inverse=True)
    return indices, (codes[:, None] >> [16, 8, 0]).ravel() & 0xFF, True
