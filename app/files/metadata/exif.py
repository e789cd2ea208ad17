"""EXIF blocks. A damaged one never keeps a picture from opening."""

import contextlib
import struct
from collections.abc import Callable
from mmap import mmap
from typing import Any

import PIL.Image
from PIL.ExifTags import TAGS, Base, Interop

from culens.files.formats import MinorLoss
from culens.files.metadata import ifd, maker_notes
from culens.files.metadata.ifd import EXIF, GPS, INTEROP, MAKER_NOTE, Directory, Entry, Reader
from culens.files.metadata.privacy import MOST_OPAQUE_BYTES, Unwanted, decoded_text
from culens.files.metadata.record import RAW, FileMetadata, names_where
from culens.model.image import Image

PREFIX = b"Exif\0\0"
# The tags of a TIFF's main directory that tell of the picture, not of how it is stored.
DESCRIPTIVE_TAGS = frozenset(
    {Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.PageName, Base.Software}
    | {Base.DateTime, Base.Artist, Base.HostComputer, Base.Copyright, Base.Rating}
    | {Base.RatingPercent, *range(Base.XPTitle, Base.XPSubject + 1)}
)
IN_XMP = {
    "dc:rights": Base.Copyright,
    "dc:creator": Base.Artist,
    "dc:description": Base.ImageDescription,
    "tiff:Make": Base.Make,
    "tiff:Model": Base.Model,
    "exif:DateTimeOriginal": Base.DateTimeOriginal,
}
UNITS_PER_INCH = {2: 1, 3: 2.54}
_DAMAGED = MinorLoss("The EXIF data is damaged and is left out.")
_ERRORS = ValueError, OverflowError, struct.error
_FARTHEST_NOTE = 2**20
_NOTES = "the maker's notes"
_WIDE_TEXT = range(Base.XPTitle, Base.XPSubject + 1)
# Tags that point to pictures, or hold whole blocks that belong elsewhere in a file.
_FOREIGN = {Base.StripOffsets, Base.StripByteCounts, Base.JpegIFOffset, Base.JpegIFByteCount}
_FOREIGN |= {Base.TileOffsets, Base.TileByteCounts, Base.SubIFDs, Base.DNGPrivateData}
_FOREIGN |= {Base.XMLPacket, Base.IPTCNAA, Base.ImageResources}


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


def drop_fixed_note(tags: Directory) -> bool:
    """Removes a maker's note that must keep its offset, and says whether there was one."""
    note = tags[EXIF].entries.get(MAKER_NOTE)
    return bool(note and note.offset and tags[EXIF].entries.pop(MAKER_NOTE))


def without_orientation(data: bytes | None) -> bytes | None:
    tags, fixed = read(data)
    tags.entries.pop(Base.Orientation, None)
    return _block(tags, fixed)


def without_opaque(data: bytes | None) -> tuple[bytes | None, list[str]]:
    """Without tags and bytes that could be a picture, and the names of those that were no preview.

    Here and below a damaged block is handed on, to be left out by `for_export`.
    """
    (tags, fixed), names = read(data), list[str]()
    if not tags:
        return data, names
    for directory in tags.nested():
        for tag, entry in list(directory.entries.items()):
            is_note = tag == MAKER_NOTE and directory is tags[EXIF]
            is_text = entry.is_legible or tag == Base.UserComment or tag in _WIDE_TEXT
            is_known = tag in TAGS or directory is tags[GPS]
            is_small = is_known and len(entry.value) <= MOST_OPAQUE_BYTES and tag != MAKER_NOTE
            if tag in _FOREIGN or not (is_note or is_text or is_small):
                del directory.entries[tag]
                is_padding = not entry.value[2:].strip(b"\0")
                if tag not in _FOREIGN and not is_padding:
                    names.append(f"the EXIF tag {tag}")
    if MAKER_NOTE in tags[EXIF].entries:
        try:
            fixed = _clean_note(tags, fixed, lambda field, value: False)
        except ValueError:
            del tags[EXIF].entries[MAKER_NOTE]
            return _block(tags), [*names, _NOTES]
    return _block(tags, fixed), names


def without(data: bytes | None, is_unwanted: Unwanted, *, in_note: bool = True) -> bytes | None:
    tags, fixed = read(data)
    if not tags:
        return data
    for directory in tags.nested():
        for tag, entry in list(directory.entries.items()):
            value, codec = entry.value, "utf-16-le"
            if is_wide := tag == Base.UserComment and value.startswith(b"UNICODE\0"):
                value = value[8:]
                codec = "utf-16-be" if value[::2].count(0) > value[1::2].count(0) else codec
            if is_wide or tag in _WIDE_TEXT:
                value = value.decode(codec, "replace").encode()
            if tag != MAKER_NOTE and is_unwanted(TAGS.get(tag, f"the EXIF tag {tag}"), value):
                del directory.entries[tag]
    with contextlib.suppress(ValueError):
        fixed = _clean_note(tags, fixed, is_unwanted) if in_note else fixed
    return _block(tags, fixed)


def without_location(data: bytes | None) -> tuple[bytes | None, list[str]]:
    """Without the GPS tags and an unknown maker's note, and the name of that."""
    tags, fixed = read(data)
    if not tags:
        return data, []
    tags.inner.pop(GPS, None)
    note = tags[EXIF].value(MAKER_NOTE)
    maker, _ = maker_notes.header_of(note, tags.value(Base.Make))
    if maker or not note:
        return _block(tags, fixed), []
    del tags[EXIF].entries[MAKER_NOTE]
    return _block(tags), [_NOTES]


def texts_of(data: bytes | None) -> dict[str, str]:
    """Those of `IN_XMP` that it has, by their names there."""
    tags = read(data)[0]
    values = {name: tags.value(tag) or tags[EXIF].value(tag) for name, tag in IN_XMP.items()}
    return {name: text for name, value in values.items() if (text := decoded_text(value).strip())}


def with_texts(data: bytes | None, texts: dict[str, str]) -> bytes | None:
    """Replaces the main directory's tags that it has, by their names in XMP."""
    tags, fixed = read(data)
    for name in (replaced := [name for name in texts if IN_XMP.get(name) in tags.entries]):
        tags.entries[IN_XMP[name]] = ifd.text(texts[name])
    return _block(tags, fixed) if replaced else data


def with_credits(data: bytes | None, texts: dict[str, str]) -> bytes | None:
    """Sets the main directory's tags, by their names in XMP."""
    tags, fixed = read(data)
    tags.entries |= {IN_XMP[name]: ifd.text(text) for name, text in texts.items()}
    return _block(tags, fixed)


def as_uncalibrated(data: bytes | None) -> bytes | None:
    """Without its claim to be sRGB or Adobe RGB, so that the profile counts."""
    tags, fixed = read(data)
    if Base.ColorSpace not in tags[EXIF].entries:
        return data
    tags[EXIF].put(Base.ColorSpace, ifd.SHORT, 0xFFFF)
    tags[EXIF].inner.pop(INTEROP, None)
    return _block(tags, fixed)


def _clean_note(tags: Directory, fixed: bytes, is_unwanted: Unwanted) -> bytes:
    """Returns what remains of `fixed`. Raises ValueError unless there is a note to understand."""
    camera = tags[EXIF].entries
    if not (note := camera.get(MAKER_NOTE)) or not note.offset:
        raise ValueError("no note")
    camera[MAKER_NOTE], kept = maker_notes.without(note, fixed, tags.value(Base.Make), is_unwanted)
    return kept


def _block(tags: Directory, fixed: bytes = b"") -> bytes | None:
    return PREFIX + ifd.block_of(tags, fixed) if tags else None


def from_tiff(
    data: bytes | mmap, start: int | None = None, wanted: frozenset[int] = DESCRIPTIVE_TAGS
) -> tuple[bytes | None, tuple[str, ...]]:
    """A block from a TIFF's directory, or a raw file's, and the name of what could not be taken."""
    try:
        reader = Reader(data)
        tags = reader.directory(start or reader.first, {EXIF, GPS, *wanted}.__contains__)
    except _ERRORS:
        return None, ()
    camera, fixed, unread = tags[EXIF].entries, b"", False
    if note := camera.get(MAKER_NOTE):
        if note.value.startswith(maker_notes.MOVABLE):
            camera[MAKER_NOTE] = note._replace(offset=0)
        elif unread := note.offset > _FARTHEST_NOTE:
            del camera[MAKER_NOTE]
        else:
            fixed = bytes(note.offset) + note.value
    return _block(tags, fixed), names_where({_NOTES: unread})


def for_export(
    metadata: FileMetadata, size: tuple[int, int], *, is_srgb: bool, most_bytes: int | None
) -> tuple[bytes | None, str | None]:
    """A block without `PREFIX` that is true of the exported pixels, and a sentence on its loss."""
    tags, fixed = read(metadata.exif)
    loss = _DAMAGED if metadata.exif and not tags else None
    camera = tags[EXIF]
    if metadata.file_format == RAW and is_srgb:  # it has no profile that would say so
        camera.put(Base.ColorSpace, ifd.SHORT, 1)
        camera.entries.setdefault(Base.ExifVersion, Entry(ifd.UNDEFINED, b"0232"))
        tags.inner[EXIF] = camera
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
    with contextlib.suppress(KeyError, TypeError, ValueError):
        lengths = dict.fromkeys(f"{float(each):.4g}" for each in tags[Base.LensSpecification][:2])
        facts |= {} if facts.get("Lens") or "0" in lengths else {"Lens": f"{'–'.join(lengths)} mm"}
    return facts | ({"Location": "Recorded in the file"} if GPS in tags else {})
