"""The formats that culens writes, and what each can hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from culens.errors import UsageError


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]  # the first is the usual one
    depths: tuple[int, ...]  # 32 means float
    encoder: str  # a module of culens.files.encoders
    default_quality: int | None = None  # None where there is no quality to choose
    holds_alpha: bool = True
    holds_profile: bool = True
    holds_exif: bool = True
    longest_side: int = 2**31 - 1
    most_pixels: int | None = None

    @property
    def has_quality(self) -> bool:
        return self.default_quality is not None

    @property
    def size_limit(self) -> str:
        area = f" and {self.most_pixels // 10**6} MP" if self.most_pixels else ""
        return f"{self.longest_side:,} pixels a side{area}"

    def holds_size(self, width: int, height: int) -> bool:
        area = width * height
        return max(width, height) <= self.longest_side and area <= (self.most_pixels or area)


PNG = Format("PNG", (".png",), (8, 16), "png")
JPEG = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    (8,),
    "jpeg",
    default_quality=95,
    holds_alpha=False,
    longest_side=65_500,
)
TIFF = Format("TIFF", (".tif", ".tiff"), (8, 16, 32), "tiff")
WEBP = Format("WebP", (".webp",), (8,), "webp", default_quality=90, longest_side=16_383)
AVIF = Format(
    "AVIF",
    (".avif",),
    (8, 16),
    "avif",
    default_quality=85,
    longest_side=32_768,
    most_pixels=16_384**2,
)
JPEG_XL = Format(
    "JPEG XL", (".jxl",), (8, 16, 32), "jpeg_xl", default_quality=100, holds_profile=False
)
BMP = Format("BMP", (".bmp",), (8,), "bmp", holds_profile=False, holds_exif=False)
EXR = Format("EXR", (".exr",), (32,), "exr", holds_profile=False, holds_exif=False)

FORMATS = (PNG, JPEG, TIFF, WEBP, AVIF, JPEG_XL, BMP, EXR)


def find_format(suffix: str) -> Format | None:
    """The format of a suffix, in any case and with or without its dot."""
    wanted = "." + suffix.lower().removeprefix(".")
    return next((each for each in FORMATS if wanted in each.suffixes), None)


def format_named(suffix: str) -> Format:
    return find_format(suffix) or _refuse(repr(suffix))


def format_for(path: Path, named: str | None = None) -> Format:
    """The named format, else that of the path's suffix."""
    by_suffix = find_format(path.suffix)
    found = format_named(named) if named else by_suffix or _refuse(f"the suffix of {path}")
    if by_suffix not in (None, found):
        raise UsageError(f"the suffix of {path} contradicts the format {found.name}")
    return found


def _refuse(subject: str) -> NoReturn:
    choices = ", ".join(each.suffixes[0][1:] for each in FORMATS)
    raise UsageError(f"{subject} names no format that culens writes; choose from {choices}")
