"""WebP. Quality 100 is lossless."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from culens.files.channels import has_alpha
from culens.files.encoders.raster import Raster, bare, changes
from culens.files.metadata import riff_chunks
from culens.filters.framework.channels import as_rgb

_FLAGS = {b"ANIM": 0x02, b"XMP ": 0x04, b"EXIF": 0x08, b"ICCP": 0x20}
_ALPHA, _UNBLENDED = 0x10, b"\2"
_LONGEST_MILLISECONDS = 2**24 - 1


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    is_lossless, metadata = raster.quality == 100, raster.metadata
    # `exact` keeps the colours under transparent pixels.
    settings = {"lossless": True, "exact": True} if is_lossless else {"quality": raster.quality}
    chunks = [(b"ICCP", metadata.profile)] if metadata.profile else []
    if raster.count > 1:
        chunks.append((b"ANIM", struct.pack("<4xH", min(metadata.plays, 2**16 - 1))))
    # A lossy rectangle would show its edges.
    for frame, left, top, pixels in changes(raster, later, whole=not is_lossless):
        still = riff_chunks.chunks_of(bare(as_rgb(np.atleast_3d(pixels)), ".webp", **settings))
        parts = [chunk for chunk in still if chunk[0] != b"VP8X"]
        if raster.count > 1:
            milliseconds = min(round(1000 * frame.seconds), _LONGEST_MILLISECONDS)
            start = _numbers(left // 2, top // 2, *_last_pixel(pixels.shape), milliseconds)
            parts = [(b"ANMF", start + _UNBLENDED + riff_chunks.packed(parts))]
        chunks += parts
    chunks += [(b"EXIF", metadata.exif)] if metadata.exif else []
    chunks += [(b"XMP ", metadata.xmp)] if metadata.xmp else []
    if len(chunks) > 1:
        flags = sum(_FLAGS.get(name, 0) for name, _ in chunks) + _ALPHA * has_alpha(raster.pixels)
        header = struct.pack("<I", flags) + _numbers(*_last_pixel(raster.pixels.shape))
        chunks.insert(0, (b"VP8X", header))
    file.write(riff_chunks.file_of(chunks))


def _last_pixel(shape: tuple[int, ...]) -> tuple[int, int]:
    return shape[1] - 1, shape[0] - 1


def _numbers(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(3, "little") for number in numbers)
