"""What can still be had from a raw file that LibRaw refuses: the reason, and its preview."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import rawpy
import tifffile
from PIL.ExifTags import Base

from culens.files.codecs import jpeg
from culens.files.codecs.decoding import CUT_OFF
from culens.files.metadata import exif, jpeg_segments
from culens.files.metadata.ifd import Reader
from culens.files.metadata.raw_tags import read_metadata
from culens.files.metadata.shot import shot_of
from culens.model.samples import Array

_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef]")
_LOSSY_FRAMES = 0xC0, 0xC1, 0xC2  # a lossless JPEG holds the sensor's samples
_MOST_JPEGS, _HEADER_BYTES = 32, 2**18
_RW2_SAMPLES = 0x118


def reason(data: bytes, error: Exception) -> str:
    if is_cut(data, if_unreadable=True):
        return CUT_OFF
    if not isinstance(error, rawpy.LibRawFileUnsupportedError):
        return "the file is damaged or cut off"
    if camera := camera_of(read_metadata(data, None)["exif"]):
        return f"{unknown(camera)} or its compression; a newer rawpy or a DNG converter may help"
    return "the file is damaged, or of a camera that LibRaw does not know"


def camera_of(block: bytes | None) -> str:
    if not (shot := shot_of(block)):
        return ""
    is_named = shot.camera.casefold().startswith(shot.maker.casefold().partition(" ")[0])
    return (shot.camera if is_named else f"{shot.maker} {shot.camera}").strip()[:80]


def unknown(camera: str) -> str:
    return "LibRaw {}.{} does not know the camera {}".format(*rawpy.libraw_version[:2], camera)


def is_cut(data: bytes, if_unreadable: bool) -> bool:
    """Whether its own structure says that it goes on."""
    try:
        return any(end > len(data) for end in _ends(data))
    except (ValueError, struct.error):
        return if_unreadable


def _ends(data: bytes) -> Iterator[int]:
    if data[4:8] == b"ftyp":
        end = 0
        while end < len(data):
            size, _, long_size = struct.unpack_from(">I4sQ", data[end : end + 16] + bytes(8))
            yield (end := end + max((long_size if size == 1 else size) or len(data) - end, 8))
    elif data.startswith(b"FUJIFILM"):
        yield sum(struct.unpack_from(">II", data, 100))
    elif data[6:14] == b"HEAPCCDR":  # it ends with the place of a table, which ends there
        table = int.from_bytes(data[2:6], "little") + int.from_bytes(data[-4:], "little")
        is_whole = table + 6 + 10 * int.from_bytes(data[table : table + 2], "little") == len(data)
        yield len(data) + (not is_whole)
    elif data[:2] in (b"II", b"MM"):
        reader = Reader(data)
        starts, seen = [reader.first], {0}
        while starts:
            if (start := starts.pop()) not in seen:
                seen.add(start)
                tags = reader.directory(start)
                starts += reader.following, *map(int, tags.numbers(Base.SubIFDs))
                yield int(tags.number(_RW2_SAMPLES) or 0) if data[2:3] == b"U" else 0
                for places, lengths in (273, 279), (324, 325):  # of strips and of tiles
                    spans = zip(tags.numbers(places), tags.numbers(lengths), strict=False)
                    yield from (int(sum(span)) for span in spans if span[0] < 2**32 - 1)


def preview_in(data: bytes, enough_side: int | None) -> tuple[Array, int] | None:
    """The largest picture that is whole, and its orientation."""
    orientation = int(exif.read(data[:_HEADER_BYTES])[0].number(Base.Orientation) or 0)
    found = [*_jpegs(data), *_pages(data)]
    for _, place in sorted(found, key=lambda each: -each[0]):
        with suppress(Exception):  # each library has its own errors
            if not isinstance(place, int):
                return place.asarray(), orientation
            decoded = next(jpeg.decode(io.BytesIO(data[place:]), 0, enough_side))
            if not decoded.warning:
                return decoded.pixels, orientation or decoded.orientation
    return None


def _jpegs(data: bytes) -> Iterator[tuple[int, Any]]:
    """The number of pixels and the place of each."""
    for found, _ in zip(_JPEG_START.finditer(data), range(_MOST_JPEGS), strict=False):
        segments = jpeg_segments.segments_of(data[found.start() : found.start() + _HEADER_BYTES])
        for frame in (each.content for each in segments if each.marker in _LOSSY_FRAMES):
            yield int.from_bytes(frame[1:3]) * int.from_bytes(frame[3:5]), found.start()


def _pages(data: bytes) -> Iterator[tuple[int, Any]]:
    """The same of a TIFF's pictures. They can be read after it is closed, since it is in memory."""
    with suppress(Exception):
        first: Any = tifffile.TiffFile(io.BytesIO(data)).pages.first
        for pages in lambda: [first], lambda: first.pages or ():
            for page in pages():
                kinds = tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR
                if page.photometric in kinds and page.dtype.kind == "u":
                    yield page.imagewidth * page.imagelength, page
