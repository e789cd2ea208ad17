"""EXIF blocks. A damaged one never keeps a picture from opening."""

import contextlib
import struct
from mmap import mmap

import PIL.Image
from PIL.ExifTags import Base, Interop

from culens.files.tiff_tags import (
    ASCII,
    EXIF,
    GPS,
    INTEROP,
    LONG,
    MAKER_NOTE,
    RATIONAL,
    SHORT,
    Directory,
    Entry,
    Reader,
    block_of,
)
from culens.metadata import Metadata

PREFIX = b"Exif\0\0"
# The tags of a TIFF's main directory that tell of the picture, not of how it is stored.
DESCRIPTIVE_TAGS = frozenset(
    {Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.PageName, Base.Software}
    | {Base.DateTime, Base.Artist, Base.HostComputer, Base.Copyright, Base.Rating}
    | {Base.RatingPercent, *range(Base.XPTitle, Base.XPSubject + 1)}
)
UNITS_PER_INCH = {2: 1, 3: 2.54}
DAMAGED = "The EXIF data is damaged and is left out."
_ERRORS = ValueError, OverflowError, struct.error
# These notes count their offsets from their own start, so they may move. Most others may not.
_MOVABLE_NOTES = (b"Nikon\0\2", b"OLYMPUS\0", b"OM SYSTEM", b"FUJIFILM", b"Apple iOS", b"PENTAX \0")
_FARTHEST_NOTE = 2**20


def read(data: bytes | None) -> tuple[Directory, bytes]:
    """The block's tags, which are none if it is damaged, and the bytes that must not move.

    Those are the maker's note, and whatever no tag points to, since the note may. The thumbnail is
    not among them: it shows the picture as it was before any filter or crop.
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
    parsed.load(block_of(*read(data)))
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
    return PREFIX + block_of(tags, fixed) if tags else None, ("the maker's notes",) * unread


def for_export(
    metadata: Metadata, size: tuple[int, int], *, is_srgb: bool, most_bytes: int | None
) -> tuple[bytes | None, str | None]:
    """A block that is true of the exported pixels, and a sentence on what it lost."""
    tags, fixed = read(metadata.exif)
    loss = DAMAGED if metadata.exif and not tags else None
    camera = tags[EXIF]
    if Base.Orientation in tags.entries:
        tags.put(Base.Orientation, SHORT, 1)
    if metadata.resolution and not loss:
        tags.put(Base.XResolution, RATIONAL, metadata.resolution[0])
        tags.put(Base.YResolution, RATIONAL, metadata.resolution[1])
        tags.put(Base.ResolutionUnit, SHORT, 2)
    for directory, pair in (
        (tags, (Base.ImageWidth, Base.ImageLength)),
        (camera, (Base.ExifImageWidth, Base.ExifImageHeight)),
    ):
        for tag, side in zip(pair, size, strict=True):
            if tag in directory.entries:
                directory.put(tag, LONG, side)
    if is_srgb and Base.ColorSpace in camera.entries:
        camera.put(Base.ColorSpace, SHORT, 1)
        if camera[INTEROP].value(Interop.InteropIndex).startswith(b"R03"):
            camera[INTEROP].entries[Interop.InteropIndex] = Entry(ASCII, b"R98\0")
    if not tags:
        return None, loss
    block = PREFIX + block_of(tags, fixed)
    if most_bytes is None or len(block) <= most_bytes:
        return block, None
    camera.entries.pop(MAKER_NOTE, None)
    if len(block := PREFIX + block_of(tags)) <= most_bytes:
        return block, "The maker's notes are too large for this format and are left out."
    return None, "The EXIF data is too large for this format and is left out."
