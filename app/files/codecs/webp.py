"""WebP. Quality 100 is lossless."""

import contextlib
import io
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL.WebPImagePlugin import WebPImageFile

from culens.files.channels import has_alpha
from culens.files.codecs import pillow
from culens.files.codecs.decoding import (
    CUT_OFF,
    Decoded,
    check_frame,
    check_size,
    size_of,
    starts_of,
)
from culens.files.codecs.raster import Raster, bare_file, changes
from culens.files.libraries import imagecodecs
from culens.files.metadata import exif
from culens.files.threads import thread_count
from culens.filters.framework.channels import as_rgb
from culens.model.errors import FileError
from culens.model.samples import Array

_PICTURES = (b"VP8 ", b"VP8L", b"ANMF")
_FRAME_HEADER_BYTES = 16
_FLAGS = {b"ANIM": 0x02, b"XMP ": 0x04, b"EXIF": 0x08, b"ICCP": 0x20}
_ALPHA, _UNBLENDED = 0x10, b"\2"
_LONGEST_MILLISECONDS = 2**24 - 1
Chunk = tuple[bytes, bytes]  # a name and its content
_HEADER_BYTES = 12
_METHOD = 4  # libwebp's default effort


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    start = file.read(30)
    check_size(*_size(start))
    size = 8 + int.from_bytes(start[4:8], "little")
    file.seek(0)
    data = file.read(min(size, size_of(file)))
    chunks = list(_chunks_of(data))
    pictures = [chunk for chunk in chunks if chunk[0] in _PICTURES]
    if not pictures:
        raise FileError(CUT_OFF)
    check_frame(first, count := len(pictures))
    named = dict(chunks)
    animated = (content for name, content in pictures if name == b"ANMF")
    inner = [chunk for each in animated for chunk in _chunks_of(each, _FRAME_HEADER_BYTES)]
    is_lossy = any(name == b"VP8 " for name, _ in pictures + inner)
    is_cut = len(data) < size
    frames = _frames(_file_of(chunks) if is_cut else data, range(first, count), b"ANIM" in named)
    durations = [int.from_bytes(content[12:15], "little") / 1000 for _, content in pictures]
    starts = starts_of(durations)
    for frame, pixels in zip(range(first, count), frames, strict=True):
        decoded = Decoded(
            pixels,
            file_format="WebP",
            orientation=exif.orientation(named.get(b"EXIF")),
            profile=named.get(b"ICCP"),
            exif=named.get(b"EXIF"),
            xmp=named.get(b"XMP "),
            resolution=exif.resolution(named.get(b"EXIF")),
            quality=None if is_lossy else 100,
            frame_count=count,
            plays=int.from_bytes(named.get(b"ANIM", b"")[4:6], "little"),
        )
        if count > 1:
            decoded = decoded.timed(durations[frame], starts, frame)
        yield decoded.cut_short() if is_cut else decoded


def _size(start: bytes) -> tuple[int, int]:
    if start[12:16] == b"VP8X":
        return int.from_bytes(start[24:27], "little") + 1, int.from_bytes(start[27:], "little") + 1
    if start[12:16] == b"VP8L":
        bits = int.from_bytes(start[21:25], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    bits = int.from_bytes(start[26:], "little")
    return bits & 0x3FFF, bits >> 16 & 0x3FFF


def _frames(data: bytes, numbers: range, is_animation: bool) -> Iterator[Array]:
    header = None
    # This plugin enforces Pillow's size limit. imagecodecs has none, but restarts for each frame.
    with contextlib.suppress(PIL.Image.DecompressionBombError):
        header = WebPImageFile(io.BytesIO(data)) if is_animation else None
    for frame in numbers:
        if header is None:
            yield imagecodecs().webp_decode(data, index=frame)
        else:
            header.seek(frame)
            yield pillow.array_of(header)


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    is_lossless, metadata = raster.quality == 100, raster.metadata
    chunks = [(b"ICCP", metadata.profile)] if metadata.profile else []
    if raster.count > 1:
        chunks.append((b"ANIM", struct.pack("<4xH", min(metadata.plays, 2**16 - 1))))
    # A lossy rectangle would show its edges.
    for frame, left, top, pixels in changes(raster, later, whole=not is_lossless):
        still = _chunks_of(_encoded_still(as_rgb(np.atleast_3d(pixels)), raster.quality))
        parts = [chunk for chunk in still if chunk[0] != b"VP8X"]
        if raster.count > 1:
            milliseconds = min(round(1000 * frame.seconds), _LONGEST_MILLISECONDS)
            start = _numbers(left // 2, top // 2, *_last_pixel(pixels.shape), milliseconds)
            parts = [(b"ANMF", start + _UNBLENDED + _packed(parts))]
        chunks += parts
    chunks += [(b"EXIF", metadata.exif)] if metadata.exif else []
    chunks += [(b"XMP ", metadata.xmp)] if metadata.xmp else []
    if len(chunks) > 1:
        flags = sum(_FLAGS.get(name, 0) for name, _ in chunks) + _ALPHA * has_alpha(raster.pixels)
        header = struct.pack("<I", flags) + _numbers(*_last_pixel(raster.pixels.shape))
        chunks.insert(0, (b"VP8X", header))
    file.write(_file_of(chunks))


def _encoded_still(pixels: Array, quality: int) -> bytes:
    if quality == 100:
        # `exact` keeps the colours under transparent pixels.
        return bare_file(pixels, ".webp", lossless=True, exact=True)
    settings = {"lossless": False, "method": _METHOD, "numthreads": thread_count()}
    return bytes(imagecodecs().webp_encode(np.ascontiguousarray(pixels), quality, **settings))


def _last_pixel(shape: tuple[int, ...]) -> tuple[int, int]:
    return shape[1] - 1, shape[0] - 1


def _numbers(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(3, "little") for number in numbers)


def _chunks_of(data: bytes, offset: int = _HEADER_BYTES) -> Iterator[Chunk]:
    """Ends before a chunk that is cut off."""
    while offset + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, offset)
        if offset + 8 + size > len(data):
            return
        yield name, data[offset + 8 : offset + 8 + size]
        offset += 8 + size + size % 2


def _packed(chunks: Iterable[Chunk]) -> bytes:
    return b"".join(
        struct.pack("<4sI", name, len(content)) + content + bytes(len(content) % 2)
        for name, content in chunks
    )


def _file_of(chunks: Iterable[Chunk]) -> bytes:
    return _packed([(b"RIFF", b"WEBP" + _packed(chunks))])
