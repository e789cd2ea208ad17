"""The camera, the lens and the exposure that an EXIF block names."""

import math
import struct

from PIL.ExifTags import Base

from culens.files.metadata import exif
from culens.files.metadata.ifd import EXIF, RATIONAL, Directory
from culens.model.lens import Shot


def shot_of(block: bytes | None) -> Shot | None:
    tags = exif.read(block)[0]
    settings = tags[EXIF]
    focal_length, aperture, equivalent = _numbers(
        settings, Base.FocalLength, Base.FNumber, Base.FocalLengthIn35mmFilm
    )
    shot = Shot(
        _text(tags, Base.Make),
        _text(tags, Base.Model),
        _text(settings, Base.LensModel) or _specification(settings),
        focal_length,
        aperture,
        focal_length and equivalent / focal_length,
        # DxO's programs correct the lens even in the DNGs that they write.
        is_corrected=_text(tags, Base.Software).startswith("DxO"),
    )
    return shot if any(shot) else None


def exposure_of(block: bytes | None) -> float | None:
    """In proportion to how bright a given scene comes out. None without an exposure time."""
    tags = Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings
    seconds, aperture, speed = _numbers(exif.read(block)[0][EXIF], *tags)
    return seconds * (speed or 100) / (aperture or 1) ** 2 or None


def _numbers(settings: Directory, *tags: int) -> list[float]:
    """With 0 for what is unknown."""
    return [own if 0 < (own := settings.number(tag) or 0) < math.inf else 0 for tag in tags]


def _text(tags: Directory, tag: int) -> str:
    return tags.value(tag).partition(b"\0")[0].decode(errors="replace").strip()


def _specification(settings: Directory) -> str:
    """Such as "18-55mm f/3.5-5.6", which is all that some cameras say."""
    entry = settings.entries.get(Base.LensSpecification)
    if not entry or (entry.kind, entry.length) != (RATIONAL, 4):
        return ""
    pairs = struct.iter_unpack(settings.order + "II", entry.value)
    numbers = [f"{above / below:.4g}" if above and below else "" for above, below in pairs]
    lengths, apertures = ("-".join(filter(None, dict.fromkeys(numbers[i : i + 2]))) for i in (0, 2))
    return lengths and f"{lengths}mm" + (apertures and f" f/{apertures}")
