"""The formats that culens writes, and what each can hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from culens.model.errors import UsageError

Block = Literal["exif", "xmp", "iptc"]
_ALL_TAGS: tuple[Block, ...] = get_args(Block)


class MinorLoss(str):
    """A sentence on a change that the user asked for, or that is in the format's nature.

    An export reports its losses as sentences. One that is a plain `str` is serious, and keeps the
    export from replacing the original.
    """


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]  # the first is the usual one
    depths: tuple[int, ...]  # 32 means float, and so does 16 in EXR
    default_quality: int | None = None  # None where there is no quality to choose
    holds_alpha: bool = True
    holds_profile: bool = True
    holds_hdr: bool = False  # as a PQ or HLG signal, at depth 16
    tags: tuple[Block, ...] = ("exif", "xmp")  # the metadata blocks that it can store
    text: Literal["", "comments", "any"] = ""  # text that it stores; other text goes into XMP
    scale: Literal["", "aspect", "resolution", "both"] = "both"  # what it stores without EXIF
    frames: Literal["", "pages", "timed"] = ""
    longest_side: int = 2**31 - 1
    most_pixels: int | None = None

    @property
    def encoder(self) -> str:
        """Its module in `culens.files.codecs`."""
        return self.name.lower().replace(" ", "_")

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


PNG = Format("PNG", (".png",), (8, 16), holds_hdr=True, tags=_ALL_TAGS, text="any", frames="timed")
JPEG = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    (8,),
    default_quality=95,
    holds_alpha=False,
    tags=_ALL_TAGS,
    text="comments",
    longest_side=65_500,
)
TIFF = Format("TIFF", (".tif", ".tiff"), (8, 16, 32), tags=_ALL_TAGS, frames="pages")
WEBP = Format(
    "WebP", (".webp",), (8,), default_quality=90, scale="", frames="timed", longest_side=16_383
)
AVIF = Format(
    "AVIF",
    (".avif",),
    (8, 16),
    default_quality=85,
    holds_hdr=True,
    scale="",
    frames="timed",
    longest_side=32_768,
    most_pixels=16_384**2,
)
JPEG_XL = Format(
    "JPEG XL",
    (".jxl",),
    (8, 16, 32),
    default_quality=100,
    holds_hdr=True,
    holds_profile=False,
    scale="",
    frames="timed",
)
BMP = Format("BMP", (".bmp",), (8,), holds_profile=False, tags=(), scale="resolution")
EXR = Format("EXR", (".exr",), (16, 32), holds_profile=False, tags=(), text="any", frames="pages")
GIF = Format(
    "GIF",
    (".gif",),
    (8,),
    holds_profile=False,
    tags=("xmp",),
    text="comments",
    scale="aspect",
    frames="timed",
    longest_side=65_535,
)
NPY = Format("NPY", (".npy",), (8, 16, 32), holds_profile=False, tags=(), scale="", frames="pages")

FORMATS = (PNG, JPEG, TIFF, WEBP, AVIF, JPEG_XL, BMP, EXR, GIF, NPY)


def find_format(suffix: str) -> Format | None:
    """The format of a suffix, in any case and with or without its dot."""
    wanted = "." + suffix.lower().removeprefix(".")
    return next((each for each in FORMATS if wanted in each.suffixes), None)


def format_for(path: Path, named: str | None = None) -> Format:
    """The named format, else that of the path's suffix."""
    by_suffix = find_format(path.suffix)
    if (found := find_format(named) if named else by_suffix) is None:
        subject = repr(named) if named else f"the suffix of {path}"
        choices = ", ".join(each.suffixes[0][1:] for each in FORMATS)
        raise UsageError(f"{subject} names no format that culens writes; choose from {choices}")
    if by_suffix not in (None, found):
        raise UsageError(f"the suffix of {path} contradicts the format {found.name}")
    return found
