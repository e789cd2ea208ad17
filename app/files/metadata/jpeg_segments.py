"""The segments of a JPEG file's header, and the metadata in them."""

import functools
import itertools
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from mmap import mmap
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.files.libraries import imagecodecs
from culens.files.metadata import exif, photoshop
from culens.files.metadata.privacy import decoded_text
from culens.files.metadata.record import Extras, FileMetadata, names_where
from culens.files.metadata.xmp import digest_of
from culens.model.samples import Array

FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
SCAN, QUANTISATION, COMMENT = 0xDA, 0xDB, 0xFE
_PART_BYTES = 65_400


class Kind(NamedTuple):
    """An application's segments have a marker, and begin with a name."""

    marker: int
    name: bytes = b""

    @property
    def capacity(self) -> int:
        return 65_533 - len(self.name)

    def contents(self, segments: list["Segment"]) -> list[bytes]:
        marked = (each.content for each in segments if each.marker == self.marker)
        return [each[len(self.name) :] for each in marked if each.startswith(self.name)]

    def first(self, segments: list["Segment"]) -> bytes | None:
        return next(iter(self.contents(segments)), None)

    def packed(self, content: bytes) -> bytes:
        size = len(self.name) + len(content) + 2
        return struct.pack(">BBH", 0xFF, self.marker, size) + self.name + content


JFIF = Kind(0xE0, b"JFIF\0")
EXIF = Kind(0xE1, b"Exif\0\0")
XMP = Kind(0xE1, b"http://ns.adobe.com/xap/1.0/\0")
_EXTENDED_XMP = Kind(0xE1, b"http://ns.adobe.com/xmp/extension/\0")
PROFILE = Kind(0xE2, b"ICC_PROFILE\0")
PICTURES = Kind(0xE2, b"MPF\0")
PHOTOSHOP = Kind(0xED, b"Photoshop 3.0\0")
ADOBE = Kind(0xEE, b"Adobe")
_CREDENTIALS = Kind(0xEB, b"JP")  # signed for the old pixels
# Thumbnails and previews, and what describes a gain map.
_STALE = (Kind(0xE0, b"JFXX"), Kind(0xE2, b"FPXR"), Kind(0xE2, b"urn:iso:std:iso:ts:21496"))
_READ = (JFIF, EXIF, XMP, _EXTENDED_XMP, PROFILE, PICTURES, PHOTOSHOP, ADOBE)


class Segment(NamedTuple):
    marker: int
    content: bytes
    offset: int  # of its marker

    def is_of(self, *kinds: Kind) -> bool:
        return any(self.marker == k.marker and self.content.startswith(k.name) for k in kinds)

    def packed(self) -> bytes:
        return Kind(self.marker).packed(self.content)


@dataclass(frozen=True)
class JpegExtras(Extras):
    segments: tuple[Segment, ...]

    def names(self) -> Iterator[str]:
        return (f"the JPEG segment APP{each.marker - 0xE0}" for each in self.segments)


def segments_of(data: bytes | mmap) -> Iterator[Segment]:
    """Ends with the header of the first scan. Stray bytes between segments are skipped."""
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


def read_metadata(segments: list[Segment]) -> dict[str, Any]:
    """Fields for a decoder's result."""
    block = EXIF.first(segments)
    profile = b"".join(part[2:] for part in sorted(PROFILE.contents(segments))) or None
    if not profile and exif.says_adobe_rgb(block):
        profile = bytes(imagecodecs().cms_profile("adobergb"))
    resources, rest = photoshop.split(b"".join(PHOTOSHOP.contents(segments)))
    others = [each for each in segments if each.marker >> 4 == 0xE]
    others = [each for each in others if not each.is_of(*_READ, *_STALE, _CREDENTIALS)]
    resolution, aspect = _scale(JFIF.first(segments) or b"", block)
    comments = map(decoded_text, Kind(COMMENT).contents(segments))
    return {
        "orientation": exif.orientation(block),
        "profile": profile,
        "exif": block and exif.PREFIX + block,
        "xmp": XMP.first(segments),
        "extended_xmp": _extended_xmp(segments),
        "iptc": resources.get(photoshop.IPTC),
        "photoshop": rest,
        "text": tuple(("Comment", comment) for comment in comments),
        "extras": JpegExtras(tuple(others)),
        "unread_tags": names_where({"the content credentials": _CREDENTIALS.contents(segments)}),
        "resolution": resolution,
        "pixel_aspect": aspect,
        "quality": _quality_of(segments),
    }


def _extended_xmp(segments: list[Segment]) -> tuple[bytes, ...]:
    """Each part begins with the digest and the length of the whole, and its own offset."""
    wholes = itertools.groupby(sorted(_EXTENDED_XMP.contents(segments)), lambda part: part[:32])
    return tuple(b"".join(part[40:] for part in parts) for _, parts in wholes)


def _scale(header: bytes, block: bytes | None) -> tuple[tuple[float, float] | None, float]:
    """From the JFIF header and the EXIF: the resolution, or else the pixel aspect."""
    precise = exif.resolution(block)
    unit, across, down = struct.unpack_from(">2xBHH", header.ljust(7, b"\0"))
    if not (across and down):
        return precise, 1.0
    if unit not in (1, 2):
        return precise if across == down else None, down / across
    per_inch = float(exif.UNITS_PER_INCH[unit + 1])
    dots = across * per_inch, down * per_inch
    # JFIF holds whole numbers only.
    agrees = precise and all(abs(a - b) <= 0.5 for a, b in zip(precise, dots, strict=True))
    return precise if agrees else dots, 1.0


def metadata_segments(metadata: FileMetadata) -> Iterator[bytes]:
    yield JFIF.packed(struct.pack(">BBBHH2x", 1, 1, *_density(metadata)))
    if metadata.exif:
        yield EXIF.packed(metadata.exif)
    if metadata.xmp:
        yield XMP.packed(metadata.xmp)
    for whole in metadata.extended_xmp:
        start = digest_of(whole).encode() + len(whole).to_bytes(4)
        for number, part in enumerate(_parts(whole)):
            yield _EXTENDED_XMP.packed(start + (number * _PART_BYTES).to_bytes(4) + part)
    for number, part in enumerate(parts := _parts(metadata.profile or b""), 1):
        yield PROFILE.packed(bytes([number, len(parts)]) + part)
    resources = photoshop.joined(metadata.iptc, metadata.photoshop)
    yield from map(PHOTOSHOP.packed, _parts(resources))
    if isinstance(metadata.extras, JpegExtras):
        yield from map(Segment.packed, metadata.extras.segments)
    for _, comment in metadata.text:
        yield from map(Kind(COMMENT).packed, _parts(comment.encode()))


def _density(metadata: FileMetadata) -> tuple[int, ...]:
    """JFIF's unit and whole numbers. The EXIF has the exact ones."""
    dots = [round(each) for each in metadata.resolution or (0, 0)]
    if all(1 <= each < 2**16 for each in dots):
        return 1, *dots
    down, across = Fraction(metadata.pixel_aspect).limit_denominator(500).as_integer_ratio()
    return 0, across, down


def _parts(content: bytes) -> list[bytes]:
    return [content[start : start + _PART_BYTES] for start in range(0, len(content), _PART_BYTES)]


def _quality_of(segments: list[Segment]) -> int | None:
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
