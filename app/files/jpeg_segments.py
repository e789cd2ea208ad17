"""The segments of a JPEG file's header."""

import functools
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from culens.metadata import Extras
from culens.samples import Array

FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
SCAN, QUANTISATION, COMMENT = 0xDA, 0xDB, 0xFE
MOST_BYTES = 65_533


class Kind(NamedTuple):
    """An application's segments have a marker, and begin with a name."""

    marker: int
    name: bytes = b""

    def packed(self, content: bytes) -> bytes:
        size = len(self.name) + len(content) + 2
        return struct.pack(">BBH", 0xFF, self.marker, size) + self.name + content


JFIF = Kind(0xE0, b"JFIF\0")
EXIF = Kind(0xE1, b"Exif\0\0")
XMP = Kind(0xE1, b"http://ns.adobe.com/xap/1.0/\0")
PROFILE = Kind(0xE2, b"ICC_PROFILE\0")
PICTURES = Kind(0xE2, b"MPF\0")
PHOTOSHOP = Kind(0xED, b"Photoshop 3.0\0")
ADOBE = Kind(0xEE, b"Adobe")


class Segment(NamedTuple):
    marker: int
    content: bytes
    offset: int  # of its marker

    def is_of(self, *kinds: Kind) -> bool:
        return any(
            self.marker == marker and self.content.startswith(name) for marker, name in kinds
        )

    def packed(self) -> bytes:
        return Kind(self.marker).packed(self.content)


@dataclass(frozen=True)
class JpegExtras(Extras):
    segments: tuple[Segment, ...]

    def names(self) -> Iterator[str]:
        for marker, content, _ in self.segments:
            is_xmp = content.startswith(b"http://ns.adobe.com/xmp/extension/")
            yield "the extended XMP" if is_xmp else f"the JPEG segment APP{marker - 0xE0}"


def segments_of(data: bytes) -> Iterator[Segment]:
    """Up to the first scan, which is the last. Stray bytes between them are passed over."""
    offset = 2
    while 0 <= (offset := data.find(b"\xff", offset)) < len(data) - 4:
        marker = data[offset + 1]
        if marker in (0x00, 0x01, 0xFF) or 0xD0 <= marker <= 0xD9:  # these have no length
            offset += 1
            continue
        end = offset + 2 + int.from_bytes(data[offset + 2 : offset + 4])
        if end > len(data):
            return
        yield Segment(marker, data[offset + 4 : end], offset)
        if marker == SCAN:
            return
        offset = max(end, offset + 2)


def quality_of(segments: list[Segment]) -> int | None:
    """The quality at which libjpeg's table for luminance comes closest to the file's own."""
    table = _first_table(segments)
    if table is None:
        return None
    qualities = np.arange(1, 101)[:, None]
    scales = np.where(qualities < 50, 5000 // qualities, 200 - 2 * qualities)
    tables = np.clip((_standard_table() * scales + 50) // 100, 1, 255)
    # The low frequencies, which come first, hold most of a file's bits.
    excess = np.log(tables / np.maximum(table, 1)) @ (1 / np.arange(8, 72))
    return int(np.abs(excess).argmin()) + 1


def _first_table(segments: list[Segment]) -> Array | None:
    for marker, content, _ in segments:
        while marker == QUANTISATION and len(content) > 64 << (is_wide := content[:1] > b"\x0f"):
            if not content[0] & 0x0F:
                return np.frombuffer(content, ">u2" if is_wide else "u1", 64, 1).astype(int)
            content = content[1 + (64 << is_wide) :]
    return None


@functools.cache
def _standard_table() -> Array:
    _, encoded = cv2.imencode(".jpg", np.zeros((1, 1), np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 50])
    table = _first_table(list(segments_of(encoded.tobytes())))
    assert table is not None
    return table
