"""EXIF blocks. A damaged one never keeps a picture from opening."""

import contextlib
import struct
from collections.abc import Callable
from mmap import mmap
from typing import Any

import PIL.Image
from PIL.ExifTags import Base, Interop

from culens.files.formats import MinorLoss
from culens.files.metadata import ifd
from culens.files.metadata.ifd import EXIF, GPS, INTEROP, MAKER_NOTE, Directory, Entry, Reader
from culens.files.metadata.record import FileMetadata
from culens.image import Image

PREFIX = b"Exif\0\0"
# The tags of a TIFF's main directory that tell of the picture, not of how it is stored.
DESCRIPTIVE_TAGS = frozenset(
    {Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.PageName, Base.Software}
    | {Base.DateTime, Base.Artist, Base.HostComputer, Base.Copyright, Base.Rating}
    | {Base.RatingPercent, *range(Base.XPTitle, Base.XPSubject + 1)}
)
UNITS_PER_INCH = {2: 1, 3: 2.54}
_DAMAGED = MinorLoss("The EXIF data is damaged and is left out.")
_ERRORS = ValueError, OverflowError, struct.error
# These notes count their offsets from their own start, so they may move. Most others may not.
_MOVABLE_NOTES = (b"Nikon\0\2", b"OLYMPUS\0", b"OM SYSTEM", b"FUJIFILM", b"Apple iOS", b"PENTAX \0")
_FARTHEST_NOTE = 2**20


def read(data: bytes | None) -> tuple[Directory, bytes]:
    """The block's tags (none if it is damaged), and the bytes that must keep their offsets.

    Those are the maker's note and all bytes that no tag points to, because the note may point to
    them. The thumbnail is dropped: it shows the picture as it was before any filter or crop.
    """
    data = (data or b"").removeprefix(PREFIX)
    try:
        reader = Reader(data)
        tags = reader.directory(reader.first)
    except _ERRORS:
        return Directory(), b""
    note = tags[EXIF].entries.get(MAKER_NOTE)
    if note is None or not note.offset:
        return tags, b""
    with contextlib.suppress(*_ERRORS):
        thumbnail = reader.directory(reader.following) if reader.following else Directory()
        for pair in (
            (Base.JpegIFOffset, Base.JpegIFByteCount),
            (Base.StripOffsets, Base.StripByteCounts),
        ):
            start, size = (int(thumbnail.number(tag) or 0) for tag in pair)
            reader.spans.append(slice(start, start + size))
    fixed, end = bytearray(data), note.offset + len(note.value)
    for span in (slice(8), *reader.spans):
        fixed[span] = bytes(len(fixed[span]))
    fixed[note.offset : end] = note.value
    return tags, bytes(fixed[:end] + fixed[end:].rstrip(b"\0"))


def parse(data: bytes | None) -> PIL.Image.Exif:
    """The tags as Python values. Pillow gets a sound copy, since it warns of each damaged tag."""
    parsed = PIL.Image.Exif()
    parsed.load(ifd.block_of(*read(data)))
    return parsed


def orientation(data: bytes | None) -> int:
    value = read(data)[0].number(Base.Orientation) or 1
    return int(value) if value in range(1, 9) else 1


def resolution(data: bytes | None) -> tuple[float, float] | None:
    tags = read(data)[0]
    across, down = tags.number(Base.XResolution), tags.number(Base.YResolution)
    unit = UNITS_PER_INCH.get(int(tags.number(Base.ResolutionUnit) or 2))
    return (across * unit, down * unit) if across and down and unit else None


def says_adobe_rgb(data: bytes | None) -> bool:
    """Cameras say so in EXIF, and embed no profile."""
    camera = read(data)[0][EXIF]
    is_uncalibrated = camera.number(Base.ColorSpace) == 0xFFFF
    return is_uncalibrated and camera[INTEROP].value(Interop.InteropIndex).startswith(b"R03")


def has_camera_tags(data: bytes | None) -> bool:
    return bool(read(data)[0][EXIF])


def drop_fixed_note(tags: Directory) -> bool:
    """Removes a maker's note that must keep its offset, and says whether there was one."""
    note = tags[EXIF].entries.get(MAKER_NOTE)
    return bool(note and note.offset and tags[EXIF].entries.pop(MAKER_NOTE))


def without_orientation(data: bytes | None) -> bytes | None:
    tags, fixed = read(data)
    tags.entries.pop(Base.Orientation, None)
    return PREFIX + ifd.block_of(tags, fixed) if tags else None


def without_location(data: bytes | None) -> bytes | None:
    """A damaged block is handed on, and left out by `for_export`."""
    tags, fixed = read(data)
    if tags.inner.pop(GPS, None) is None:
        return data
    return PREFIX + ifd.block_of(tags, fixed) if tags else None


def from_tiff(
    data: bytes | mmap, start: int | None = None, *, has_description: bool = True
) -> tuple[bytes | None, tuple[str, ...]]:
    """A block from a TIFF's directory, or a raw file's, and the name of what could not be taken."""
    wanted = {EXIF, GPS, *DESCRIPTIVE_TAGS} - (
        set() if has_description else {Base.ImageDescription}
    )
    try:
        reader = Reader(data)
        tags = reader.directory(start or reader.first, wanted.__contains__)
    except _ERRORS:
        return None, ()
    camera, fixed, unread = tags[EXIF].entries, b"", False
    if note := camera.get(MAKER_NOTE):
        if note.value.startswith(_MOVABLE_NOTES):
            camera[MAKER_NOTE] = note._replace(offset=0)
        elif unread := note.offset > _FARTHEST_NOTE:
            del camera[MAKER_NOTE]
        else:
            fixed = bytes(note.offset) + note.value
    return PREFIX + ifd.block_of(tags, fixed) if tags else None, ("the maker's notes",) * unread


def for_export(
    metadata: FileMetadata, size: tuple[int, int], *, is_srgb: bool, most_bytes: int | None
) -> tuple[bytes | None, str | None]:
    """A block without `PREFIX` that is true of the exported pixels, and a sentence on its loss."""
    tags, fixed = read(metadata.exif)
    loss = _DAMAGED if metadata.exif and not tags else None
    camera = tags[EXIF]
    if Base.Orientation in tags.entries:
        tags.put(Base.Orientation, ifd.SHORT, 1)
    if metadata.resolution and not loss:
        tags.put(Base.XResolution, ifd.RATIONAL, metadata.resolution[0])
        tags.put(Base.YResolution, ifd.RATIONAL, metadata.resolution[1])
        tags.put(Base.ResolutionUnit, ifd.SHORT, 2)
    for directory, pair in (
        (tags, (Base.ImageWidth, Base.ImageLength)),
        (camera, (Base.ExifImageWidth, Base.ExifImageHeight)),
    ):
        for tag, side in zip(pair, size, strict=True):
            if tag in directory.entries:
                directory.put(tag, ifd.LONG, side)
    if is_srgb and Base.ColorSpace in camera.entries:
        camera.put(Base.ColorSpace, ifd.SHORT, 1)
        if camera[INTEROP].value(Interop.InteropIndex).startswith(b"R03"):
            camera[INTEROP].entries[Interop.InteropIndex] = Entry(ifd.ASCII, b"R98\0")
    if not tags:
        return None, loss
    block = ifd.block_of(tags, fixed)
    if most_bytes is None or len(block) <= most_bytes:
        return block, None
    camera.entries.pop(MAKER_NOTE, None)
    if len(block := ifd.block_of(tags)) <= most_bytes:
        return block, "The maker's notes are too large for this format and are left out."
    return None, "The EXIF data is too large for this format and is left out."


def _text(value: Any) -> str:
    # Pillow reads EXIF text as Latin-1, and cameras write UTF-8.
    with contextlib.suppress(UnicodeError):
        value = value.encode("latin-1").decode()
    return " ".join(value.replace("\0", " ").split())


def _exposure(seconds: Any) -> str:
    return f"1/{round(1 / float(seconds))} s" if seconds < 0.3 else f"{float(seconds):.3g} s"


_FACTS: dict[str, tuple[int, Callable[[Any], str]]] = {
    "Taken": (Base.DateTimeOriginal, lambda value: _text(value).replace(":", "-", 2)),
    "Maker": (Base.Make, _text),
    "Camera": (Base.Model, _text),
    "Lens": (Base.LensModel, _text),
    "Focal length": (Base.FocalLength, lambda value: f"{float(value):.4g} mm"),
    "Aperture": (Base.FNumber, lambda value: f"f/{float(value):.3g}"),
    "Exposure": (Base.ExposureTime, _exposure),
    "ISO": (Base.ISOSpeedRatings, lambda value: str(int(value))),
    "Description": (Base.ImageDescription, _text),
    "Artist": (Base.Artist, _text),
    "Copyright": (Base.Copyright, _text),
    "Software": (Base.Software, _text),
}


def camera_facts(image: Image) -> dict[str, str]:
    """How a photograph was taken, as plain text by heading."""
    block = parse(FileMetadata.of(image._metadata).exif)
    tags, facts = dict(block), {}
    with contextlib.suppress(Exception):  # Pillow has no one error for a damaged directory
        tags |= block.get_ifd(EXIF)
    for name, (tag, worded) in _FACTS.items():
        with contextlib.suppress(KeyError, AttributeError, TypeError, ValueError, ArithmeticError):
            facts[name] = worded(tags[tag])
    return facts | ({"Location": "Recorded in the file"} if GPS in tags else {})
