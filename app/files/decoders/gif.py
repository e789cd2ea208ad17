"""GIF."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np
from PIL.GifImagePlugin import GifImageFile

from culens.files.decoders import pillow
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, check_size, starts_of
from culens.files.metadata.telltales import decoded_text
from culens.model.errors import FileError

_EXTENSION, _PICTURE, _TRAILER = 0x21, 0x2C, 0x3B
_CONTROL, _COMMENT, _APPLICATION = 0xF9, 0xFE, 0xFF
XMP_START = b"\x0bXMP DataXMP"
# XMP is not divided into blocks. This trailer leads a reader that assumes blocks to the end.
XMP_END = b"\1" + bytes(range(255, -1, -1)) + b"\0"
LOOP_START = b"\x0bNETSCAPE2.0\3\1"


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
            np.array(header.convert(mode)),
            file_format="GIF",
            xmp=contents.xmp,
            text=tuple(("Comment", comment) for comment in contents.comments),
            pixel_aspect=(data[12] + 15) / 64 if data[12] else 1.0,
            frame_count=count,
        )
        if count > 1:
            decoded = replace(
                decoded.timed(contents.delays[frame], starts, frame), plays=contents.plays
            )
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
                elif label == _APPLICATION and block.startswith(XMP_START):
                    contents.xmp = block[len(XMP_START) :].removesuffix(XMP_END)
                elif label == _APPLICATION and block.startswith(LOOP_START):
                    repeats = int.from_bytes(block[len(LOOP_START) :][:2], "little")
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
