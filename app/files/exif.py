"""EXIF blocks. A damaged one never keeps a picture from opening."""

import warnings
from collections.abc import MutableMapping
from typing import BinaryIO

import PIL.Image
from PIL.ExifTags import IFD, Base, Interop
from PIL.TiffImagePlugin import IFDRational

# Pillow warns about each tag that it skips.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")

PREFIX = b"Exif\0\0"
# The tags of a TIFF's main directory that tell of the picture, not of how it is stored.
TEXT_TAGS = (
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.Artist,
    Base.Copyright,
)
DIRECTORIES = (IFD.Exif, IFD.GPSInfo)
UNITS_PER_INCH = {2: 1, 3: 2.54}


def parse(data: bytes | None) -> PIL.Image.Exif:
    """The block's tags. There are none if it is damaged."""
    tags = PIL.Image.Exif()
    try:
        tags.load(data or b"")
        dict(tags)  # values are parsed lazily
    except Exception:
        return PIL.Image.Exif()
    return tags


def is_damaged(data: bytes | None) -> bool:
    return bool(data) and not parse(data)


def orientation(data: bytes | None) -> int:
    value = parse(data).get(Base.Orientation)
    return value if isinstance(value, int) else 1


def resolution(data: bytes | None) -> tuple[float, float] | None:
    tags = parse(data)
    across, down = tags.get(Base.XResolution), tags.get(Base.YResolution)
    unit = UNITS_PER_INCH.get(tags.get(Base.ResolutionUnit, 2))
    if unit and isinstance(across, IFDRational) and isinstance(down, IFDRational):
        return float(across * unit), float(down * unit)
    return None


def says_adobe_rgb(data: bytes | None) -> bool:
    """Cameras say so in EXIF, and embed no profile."""
    tags = parse(data)
    try:
        is_uncalibrated = tags.get_ifd(IFD.Exif).get(Base.ColorSpace) == 0xFFFF
        return is_uncalibrated and tags.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03"
    except Exception:
        return False


def from_tiff(file: BinaryIO) -> bytes | None:
    """A block made of the tags of a TIFF file, or of a raw file that is built like one."""
    tags, kept = PIL.Image.Exif(), PIL.Image.Exif()
    try:
        file.seek(0)
        start = file.read(16)
        tags.bigtiff = start[2:4] in (b"+\0", b"\0+")
        tags.endian = "<" if start.startswith(b"II") else ">"
        first = start[8:] if tags.bigtiff else start[4:8]
        tags.load_from_fp(file, int.from_bytes(first, "little" if tags.endian == "<" else "big"))
        kept.update({tag: tags[tag] for tag in TEXT_TAGS if tag in tags})
        # These describe the layout of a stack of pages, and would mislead in another file.
        if str(kept.get(Base.ImageDescription)).startswith(("{", "<?xml", "ImageJ=")):
            del kept[Base.ImageDescription]
        kept.update({tag: directory(tags, tag) for tag in DIRECTORIES if tag in tags})
        _restore_text(kept)
        return kept.tobytes() if kept else None
    except Exception:
        return None


def directory(tags: PIL.Image.Exif, tag: int) -> dict[int, object]:
    """A subdirectory, with its own subdirectory in place of the pointer to it."""
    entries = dict(tags.get_ifd(tag))
    _restore_text(entries)
    if IFD.Interop in entries:
        entries[IFD.Interop] = tags.get_ifd(IFD.Interop)
    return entries


def serialise(tags: PIL.Image.Exif) -> bytes:
    for entries in (tags, *(tags.get_ifd(tag) for tag in DIRECTORIES if tag in tags)):
        _restore_text(entries)
    return tags.tobytes()


def _restore_text(entries: MutableMapping[int, object]) -> None:
    """Pillow reads text as Latin-1, and would write ? for all that is not ASCII."""
    for tag, value in list(entries.items()):
        if isinstance(value, str) and not value.isascii():
            entries[tag] = value.encode("latin-1", "replace")


def for_export(
    data: bytes,
    size: tuple[int, int],
    dots: tuple[float, float] | None,
    *,
    now_srgb: bool,
    most_bytes: int | None,
) -> tuple[bytes | None, str | None]:
    """The block made true for the exported pixels, and a sentence on what it lost.

    The thumbnail goes, because it shows the picture as it was before any filter or crop.
    """
    tags = parse(data)
    if Base.Orientation in tags:
        tags[Base.Orientation] = 1
    if tags and dots:
        tags[Base.XResolution], tags[Base.YResolution], tags[Base.ResolutionUnit] = *dots, 2
    try:
        camera = tags.get_ifd(IFD.Exif) if IFD.Exif in tags else {}
        for directory_tags, pair in (
            (tags, (Base.ImageWidth, Base.ImageLength)),
            (camera, (Base.ExifImageWidth, Base.ExifImageHeight)),
        ):
            if pair[0] in directory_tags:
                directory_tags.update(zip(pair, size, strict=True))
        if now_srgb and Base.ColorSpace in camera:
            camera[Base.ColorSpace] = 1
            camera.pop(IFD.Interop, None)
        block = serialise(tags) if tags else None
    except Exception:
        block = None
    if block is None:
        return None, "The EXIF data is damaged and is left out."
    if most_bytes is None or len(block) <= most_bytes:
        return block, None
    camera.pop(Base.MakerNote, None)
    if len(block := serialise(tags)) <= most_bytes:
        return block, "The maker's notes are too large for this format and are left out."
    return None, "The EXIF data is too large for this format and is left out."
