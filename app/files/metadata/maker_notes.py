"""The notes that cameras leave in EXIF.

A note holds offsets, so nothing in it may move. To remove a value, its bytes are blanked and its
row gets a count of zero. The numbers of the tags are those in ExifTool's tables.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from culens.files.metadata.ifd import LONG, Entry, size_of
from culens.files.metadata.privacy import MOST_OPAQUE_BYTES, Unwanted, holds_picture

# These count their offsets from their own start, so they may move. Most others may not.
MOVABLE = (b"Nikon\0\2", b"OLYMPUS\0", b"OM SYSTEM", b"FUJIFILM", b"Apple iOS", b"PENTAX \0")
# What a field is for. `PREVIEW` also stands for pointers to other data outside the note.
PREVIEW, FACES, PLACE = "Preview", "Faces", "Location"

# How notes begin, with their maker and the length of their header. Others have no header.
_HEADERS = {
    rb"Nikon\0\x02": ("nikon", 18),
    rb"Nikon\0\x01": ("nikon", 8),
    rb"OLYMPUS\0": ("olympus", 12),
    rb"OM SYSTEM": ("olympus", 16),
    rb"(OLYMP|EPSON|MINOL|CAMER)\0": ("olympus", 8),
    rb"FUJIFILM": ("fujifilm", 12),
    rb"Apple iOS": ("apple", 14),
    rb"PENTAX \0": ("pentax", 10),
    rb"AOC\0": ("pentax", 6),
    rb"RICOH\0(II|MM)": ("pentax", 8),
    rb"(?i)ricoh": ("ricoh", 8),
    rb"Panasonic\0": ("panasonic", 12),
    rb"LEICA CAMERA AG\0": ("panasonic", 18),
    rb"LEICA": ("panasonic", 8),
    rb"SONY (DSC|CAM|MOBILE)|VHAB": ("sony", 12),
    rb"SIGMA\0|FOVEON": ("sigma", 10),
    rb"SANYO\0": ("sanyo", 8),
    rb"(QVC|DCI)\0": ("casio type 2", 6),
}
_FIELDS: dict[str, dict[str, tuple[int, ...]]] = {
    "apple": {},
    "canon": {PREVIEW: (0x83, 0xB6, 0xD0), FACES: (0x24, 0x25, 0x2F), PLACE: (0x35,)},
    "casio": {},
    "casio type 2": {PREVIEW: (3, 4, 0x2000), FACES: (0x2089,), PLACE: (0x3006,)},
    "fujifilm": {FACES: (0x4005, 0x4103, 0x4203, 0x4282)},
    "minolta": {PREVIEW: (0x81, 0x88, 0x89)},
    "nikon": {FACES: (0x21,), PLACE: (0x39,)},
    "nikon 0x11": {PREVIEW: (0x201, 0x202)},
    "olympus": {PREVIEW: (0x81, 0x88, 0x89, 0x100, 0x280, 0xF04, 0xF05, 0x1036, 0x1037)},
    "olympus 0x2020": {PREVIEW: (0x100, 0x101, 0x102), PLACE: (0x900, 0x901)},
    "olympus 0x2040": {FACES: (0x1201,)},
    **{f"olympus {tag:#x}": {} for tag in (0x2010, 0x2030, 0x2031, 0x2050, 0x3000)},
    "panasonic": {FACES: (0x4E, 0x61), PLACE: (0x67, 0x69, 0x6B, 0x6D, 0x6F, 0x80, 0x86)},
    "pentax": {PREVIEW: (3, 4), FACES: (0x60, 0x227, 0x228), PLACE: (0x23, 0x24, 0x6B)},
    "ricoh": {FACES: (0x2001,)},
    "samsung": {PREVIEW: (0x35,), FACES: (0x123,), PLACE: (0x30, 0x31)},
    "sanyo": {PREVIEW: (0x100,), FACES: (0x223,)},
    "sigma": {PREVIEW: (0x1A, 0x1B)},
    "sony": {PREVIEW: (0x2001,)},
}
_ROW_BYTES, _MOST_ROWS = 12, 512
_FOOTER = re.compile(rb"(II\*\0|MM\0\*)....", re.DOTALL)  # Canon's, with the note's first offset


class _Row(NamedTuple):
    start: int
    tag: int
    kind: int
    size: int
    word: int  # the value, or its offset


def header_of(note: bytes, make: bytes) -> tuple[str, int]:
    """Its maker and its length. Without a maker the fields are unknown, and may hold a position."""
    by_make = next((maker for maker in _FIELDS if maker.encode() in make.lower()), "")
    return next((each for mark, each in _HEADERS.items() if re.match(mark, note)), (by_make, 0))


def without(note: Entry, block: bytes, make: bytes, is_unwanted: Unwanted) -> tuple[Entry, bytes]:
    """The note, and `block` with nothing but its directories and their harmless, wanted values.

    Raises ValueError for a note that is no directory.
    """
    maker, header_size = header_of(note.value, make)
    first = note.offset + header_size
    order = "<" if block[first + 1 : first + 2] < block[first : first + 1] else ">"
    kept = bytearray(len(block))

    def keep(start: int, size: int) -> None:
        kept[start : start + size] = block[start : start + size]

    def keep_directory(start: int, name: str) -> None:
        rows = list(_rows(block, start, order))
        keep(start, 2 + len(rows) * _ROW_BYTES)
        fields = {tag: field for field, tags in _FIELDS.get(name, {}).items() for tag in tags}
        for row in rows:
            place = base + row.word if row.size > 4 else row.start + 8
            value, field = block[place : place + row.size], fields.get(row.tag, "")
            try:
                if (inner := f"{name} {row.tag:#x}") in _FIELDS:
                    keep_directory(base + row.word, inner)
                    continue
            except ValueError:
                field = PREVIEW
            is_opaque = row.size > MOST_OPAQUE_BYTES or not 0 <= place < len(block)
            if is_opaque or field == PREVIEW or holds_picture(value) or is_unwanted(field, value):
                # Readers check the offsets by the first value, so that keeps a few blank bytes.
                is_first = row.size > 4 and row.word == lowest
                stub = (8 // size_of(row.kind or LONG), lowest) if is_first else (0, 0)
                struct.pack_into(order + "II", kept, row.start + 4, *stub)
            else:
                keep(place, row.size)

    main, end = list(_rows(block, first, order)), note.offset + len(note.value)
    rows_end = first + 2 + len(main) * _ROW_BYTES
    lowest = min((row.word for row in main if row.size > 4 and row.word), default=rows_end)
    base = _base(note, rows_end, lowest)
    keep(note.offset, header_size)
    keep_directory(first, maker)
    if _FOOTER.fullmatch(block[end - 8 : end]):
        keep(end - 8, 8)
    # Where a preview was, the note ends sooner, so that it fits into a JPEG.
    end = min(end, len(kept.rstrip(b"\0")) + MOST_OPAQUE_BYTES)
    cleaned = note._replace(value=bytes(kept[note.offset : end]))
    return cleaned, bytes(kept[:end] + kept[end:].rstrip(b"\0"))


def _rows(block: bytes, start: int, order: str) -> Iterator[_Row]:
    count = int.from_bytes(block[start : start + 2], "little" if order == "<" else "big")
    if not 0 < count <= _MOST_ROWS or start < 0 or start + 2 + count * _ROW_BYTES > len(block):
        raise ValueError("no directory")
    for at in range(start + 2, start + 2 + count * _ROW_BYTES, _ROW_BYTES):
        tag, kind, length, word = struct.unpack_from(order + "HHII", block, at)
        # Some cameras pad a directory with rows of no kind.
        yield _Row(at, tag, kind, length * size_of(kind or LONG), word)


def _base(note: Entry, rows_end: int, lowest: int) -> int:
    """The place in the block from which the note's offsets count, of which that is the lowest."""
    if note.value.startswith(MOVABLE):
        return note.offset + 10 * note.value.startswith(b"Nikon")
    fitting = (
        base for base in (0, note.offset) if 0 <= base + lowest - rows_end <= len(note.value)
    )
    # Else an editor has moved the note. Its values follow its directory.
    return next(fitting, rows_end + 4 - lowest)
