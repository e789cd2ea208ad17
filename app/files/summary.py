"""A file's own marks and date, read without decoding its picture where the format allows."""

import contextlib
import functools
import re
import struct
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from PIL.ExifTags import Base

from culens.files.codecs.decoding import mapped
from culens.files.marks import NAMES, Marks, marks_among
from culens.files.metadata import exif, jpeg_segments, photoshop, png_chunks, raw_tags, xmp
from culens.files.metadata.ifd import EXIF, Reader
from culens.files.metadata.record import FileMetadata
from culens.files.reading import RAW_START, is_named_merge, read_frames
from culens.files.stamps import Stamp, stamp_of
from culens.model.errors import FileError

_TIFF_XMP, _TIFF_IPTC = 700, 33723
_DATES = "exif:DateTimeOriginal", "photoshop:DateCreated", "xmp:CreateDate"
_DATE = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d))?)?")


class Summary(NamedTuple):
    marks: Marks
    taken: datetime  # by the camera's clock, or else when the file last changed
    is_dated: bool = False  # by the camera's clock


def summary_of(path: Path) -> Summary:
    """A file that cannot be read counts as unrated."""
    return _summary(path, stamp_of(path))


@functools.lru_cache(maxsize=2**15)
def _summary(path: Path, stamp: Stamp) -> Summary:
    block = packet = iptc = None
    with contextlib.suppress(OSError, ValueError, OverflowError, struct.error, FileError):
        block, packet, iptc = _tags(path)
    tags, values = exif.read(block)[0], {}
    with contextlib.suppress(ValueError):
        values = xmp.lists_of(packet, (*NAMES, *_DATES)) if packet else {}
    older = {each.name: each.values for each in photoshop.iptc_as_xmp(iptc)[0]} if iptc else {}
    rating = xmp.as_rating(tags.number(Base.Rating)) or 0
    said = marks_among({**older, **values}) if older or values else {}
    marks = Marks(**{"rating": rating, **said})
    original = tags[EXIF].value(Base.DateTimeOriginal).decode("latin-1")
    for text in (original, *(values.get(name, [""])[0] for name in _DATES)):
        with contextlib.suppress(ValueError):  # a camera without a clock writes zeros
            if found := _DATE.match(text.strip()):
                year, month, day, hour, minute, second = map(int, found.groups("0"))
                return Summary(marks, datetime(year, month, day, hour, minute, second), True)
    return Summary(marks, datetime.fromtimestamp(max(stamp[0], 0) / 1e9 if stamp else 0))


def _tags(path: Path) -> tuple[bytes | None, bytes | None, bytes | None]:
    """Its EXIF, its XMP and its IPTC."""
    if not path.is_file():
        return None, None, None
    if is_named_merge(path):  # it was taken when its first frame was
        from culens.files.merge_recipes import read_recipe

        first = read_recipe(path).inputs[0]
        return None if is_named_merge(first) else _tags(first)[0], None, None
    with path.open("rb") as file, mapped(file) as data:
        if data[:2] == b"\xff\xd8":
            segments = list(jpeg_segments.segments_of(data))
            resources = b"".join(jpeg_segments.PHOTOSHOP.contents(segments))
            iptc = photoshop.split(resources)[0].get(photoshop.IPTC)
            return jpeg_segments.EXIF.first(segments), jpeg_segments.XMP.first(segments), iptc
        if re.match(RAW_START, data[:64], re.DOTALL):
            fields = raw_tags.read_metadata(data, None)
            return fields["exif"], fields["xmp"], fields.get("iptc")
        if data[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            reader = Reader(data)
            tags = reader.directory(reader.first, (_TIFF_XMP, _TIFF_IPTC).__contains__)
            return exif.from_tiff(data)[0], tags.value(_TIFF_XMP), tags.value(_TIFF_IPTC)
        if data[:4] == png_chunks.SIGNATURE[:4]:
            chunks = list(png_chunks.chunks_of(data[:]))
            named = {name: content for name, content, _ in chunks}
            fields, _ = png_chunks.read_metadata(chunks, named)
            return fields["exif"], fields.get("xmp"), fields.get("iptc")
    metadata = FileMetadata.of(next(read_frames(path, 0, 1, "preview"))._metadata)
    return metadata.exif, metadata.xmp, metadata.iptc
