"""WebP."""

import contextlib
import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL.WebPImagePlugin import WebPImageFile

from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, check_size, starts_of
from culens.files.libraries import codecs
from culens.files.metadata import exif, riff_chunks
from culens.model.errors import FileError
from culens.model.samples import Array

_PICTURES = (b"VP8 ", b"VP8L", b"ANMF")
_FRAME_HEADER_BYTES = 16


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    start = file.read(30)
    check_size(*_size(start))
    size = 8 + int.from_bytes(start[4:8], "little")
    data = (start + file.read())[:size]
    chunks = list(riff_chunks.chunks_of(data))
    pictures = [chunk for chunk in chunks if chunk[0] in _PICTURES]
    if not pictures:
        raise FileError(CUT_OFF)
    check_frame(first, count := len(pictures))
    named = dict(chunks)
    stills = [
        name
        for kind, content in pictures
        for name, _ in (
            riff_chunks.chunks_of(content, _FRAME_HEADER_BYTES) if kind == b"ANMF" else pictures
        )
    ]
    is_cut = len(data) < size
    frames = _frames(riff_chunks.file_of(chunks) if is_cut else data, range(first, count))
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
            quality=None if b"VP8 " in stills else 100,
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


def _frames(data: bytes, numbers: range) -> Iterator[Array]:
    header = None
    # This plugin enforces Pillow's size limit. imagecodecs has none, but restarts for each frame.
    with contextlib.suppress(PIL.Image.DecompressionBombError):
        header = WebPImageFile(io.BytesIO(data))
    for frame in numbers:
        if header is None:
            yield codecs().webp_decode(data, index=frame)
        else:
            header.seek(frame)
            yield np.array(header)
