"""The choices of an export."""

import math
import numbers
import re
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from culens.files.formats import JPEG, JPEG_XL, Format, format_for
from culens.files.video_kinds import find_codec
from culens.model.errors import UsageError
from culens.model.image import MOST_PIXELS
from culens.model.samples import ValueRange

_TIME = re.compile(r"((?:\d{1,9}:){0,2})(\d{1,9}(?:[.,]\d*)?|\.\d+) ?s?")
_RATIO = re.compile(r"(\d{1,5}(?:\.\d+)?) ?[:x/] ?(\d{1,5}(?:\.\d+)?)")
_FILES = "watermark", "font", "profile"
_TEXTS = *_FILES, "caption", "copyright", "creator", "pad_to", "border_colour", "watermark_anchor"
_MOST_LETTERS = 2000
_KINDS = {
    **dict.fromkeys(["format", "layer", *_TEXTS], (str, "text")),
    **dict.fromkeys(["border", "watermark_size", "speed"], (numbers.Real, "a number")),
    **dict.fromkeys(["long_edge", "frame"], (numbers.Integral, "a whole number")),
    **dict.fromkeys(["start", "end"], (numbers.Real, "a number of seconds")),
}


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """What an export adds to the edit. A recipe has these too."""

    watermark: str | None = None
    watermark_size: float = 0.15  # as `overlay` takes them
    watermark_anchor: str = "bottom_right"
    caption: str | None = None  # a template
    font: str | None = None
    border: float | None = None  # as a share of the long edge
    border_colour: str = "white"
    pad_to: str | None = None  # a ratio such as 4:5
    copyright: str | None = None
    creator: str | None = None
    profile: str | None = None  # a name or a file
    sharpen: bool = False
    hdr: bool | None = None  # None keeps a gain map, and makes none

    @property
    def is_framed(self) -> bool:
        return bool(self.border or self.pad_to)

    @property
    def is_finished(self) -> bool:
        """Whether it changes the picture after the resize."""
        return bool(self.sharpen or self.watermark or self.caption or self.is_framed)

    @property
    def border_rgb(self) -> tuple[int, ...]:
        from PIL import ImageColor

        try:
            return ImageColor.getrgb(self.border_colour)[:3]
        except ValueError:
            raise UsageError(
                f"the border's colour is a name or like #f0e8d8, not {self.border_colour!r:.40}"
            ) from None

    @property
    def padded_ratio(self) -> float | None:
        if not self.pad_to:
            return None
        found = _RATIO.fullmatch(self.pad_to.strip())
        width, height = map(float, found.groups()) if found else (0, 0)
        if not (width and height / 20 <= width <= height * 20):
            raise UsageError(f"the ratio to pad to is like 4:5, not {self.pad_to!r:.40}")
        return width / height


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Delivery):
    """As the options of `culens apply`. None leaves the choice to the path and the image."""

    format: str | None = None
    depth: int | None = None
    quality: int | None = None
    srgb: bool = False
    strip: bool = False
    strip_location: bool = False
    long_edge: int | None = None  # shrinks to it
    overwrite: bool = False
    skip_existing: bool = False
    frame: int | None = None  # the one to write alone
    layer: str | None = None  # likewise
    display_range: ValueRange | None = None  # chosen in the window, in place of the image's
    stars: int | None = field(default=None, repr=False)  # a version's rating; no user's option
    number: int = field(default=1, repr=False)  # in its batch, for the caption; likewise
    codec: str | None = None
    start: float | None = None  # in seconds
    end: float | None = None
    fps: float | None = None
    speed: float | None = None
    interpolate: bool | None = None  # None does so where the speed changes

    def __post_init__(self) -> None:
        if self.overwrite and self.skip_existing:
            raise UsageError("--overwrite and --skip-existing contradict each other")
        for name, (kind, noun) in _KINDS.items():
            value = getattr(self, name)
            if value is not None and (not isinstance(value, kind) or isinstance(value, bool)):
                raise UsageError(f"{name} must be {noun}, not {value!r:.40}")
        if self.depth not in (None, 8, 16, 32):
            raise UsageError(f"the depth must be 8, 16 or 32, not {self.depth!r}")
        if self.quality is not None and self.quality not in range(1, 101):
            raise UsageError(f"the quality must be a whole number, 1 to 100, not {self.quality!r}")
        if self.long_edge is not None and not 1 <= self.long_edge <= MOST_PIXELS:
            raise UsageError(
                f"the long edge must be 1 to {MOST_PIXELS:,} pixels, not {self.long_edge}"
            )
        if self.frame is not None and self.frame < 0:
            raise UsageError(f"frames are numbered from 0, so there is no frame {self.frame}")
        is_rate = isinstance(self.fps, numbers.Real) and 1e-3 <= self.fps <= 1000
        if self.fps is not None and not is_rate:
            raise UsageError(f"fps must be a number from 0.001 to 1000, not {self.fps!r:.40}")
        if self.speed is not None and not 0.01 <= self.speed <= 100:
            raise UsageError(f"the speed must be 0.01 to 100, not {float(self.speed):g}")
        if self.interpolate and (self.fps, self.speed) == (None, None):
            raise UsageError("--interpolate needs --fps or --speed")
        if self.start is not None and not 0 <= self.start < math.inf:
            raise UsageError(f"the start must be 0 seconds or later, not {self.start}")
        if self.end is not None and not self.end > (self.start or 0):
            raise UsageError(f"the end, {float(self.end):g} s, must come after the start")
        if self.codec is not None:
            find_codec(self.codec)
        self._check_delivery()

    def _check_delivery(self) -> None:
        for name in _FILES:
            if (path := getattr(self, name)) is not None and (not path or "\0" in path):
                raise UsageError(f"the {name} must name a file, which {path!r:.40} does not")
        for name in "caption", "copyright", "creator":
            if len(text := getattr(self, name) or "") > _MOST_LETTERS:
                raise UsageError(f"the {name} is longer than {_MOST_LETTERS} letters")
            if odd := re.search("[\0\ud800-\udfff]", text):
                raise UsageError(f"the {name} holds {odd[0]!r}, which is not text")
        if self.border is not None and not 0 <= self.border <= 1:
            raise UsageError(f"the border is a share from 0 to 1, such as 0.03, not {self.border}")
        if self.padded_ratio or self.border_colour != "white":
            _ = self.border_rgb
        if self.srgb and self.profile and self.profile.lower() != "srgb":
            raise UsageError(f"sRGB and the profile {self.profile} contradict each other")

    @property
    def is_timed(self) -> bool:
        return (self.start, self.end, self.fps, self.speed) != (None,) * 4

    @property
    def interpolates(self) -> bool:
        return self.speed not in (None, 1) if self.interpolate is None else self.interpolate

    @property
    def sequence_rate(self) -> float | None:
        """At which numbered files play. To interpolate up to `fps`, they keep their usual one."""
        return None if self.interpolate and self.speed is None else self.fps

    @property
    def allows_hdr(self) -> bool:
        return not (self.srgb or self.profile or self.hdr is False or self.depth == 8)

    def keeps_gain_map(self, file_format: Format) -> bool:
        return file_format is JPEG and not self.strip if self.hdr is None else self.hdr

    def format_for(self, path: Path) -> Format:
        """The format to write there. Refuses a depth that it cannot hold."""
        found = format_for(path, self.format)
        if self.depth is not None and self.depth not in found.depths:
            depths = " or ".join(map(str, found.depths))
            raise UsageError(f"{found.name} is written at depth {depths}, not {self.depth}")
        if self.profile and not found.holds_profile:
            held = ("srgb", "display-p3") if found is JPEG_XL else ("srgb",)
            if self.profile.lower() not in held:
                raise UsageError(f"{found.name} cannot carry the profile {self.profile}")
        if self.hdr and found is not JPEG:
            if not found.holds_hdr:
                raise UsageError(f"HDR needs JPEG, AVIF, PNG or JPEG XL, not {found.name}")
            if not self.allows_hdr or self.depth == 32:
                raise UsageError(f"an HDR {found.name} has depth 16 and colours of its own")
        return found


def seconds_in(option: str, text: str | float | None) -> float | None:
    if not isinstance(text, str):
        return text
    if not (found := _TIME.fullmatch(text.strip())):
        raise UsageError(
            f"{option} takes seconds, as in 12.5, or a time such as 1:02:03, not {text!r:.40}"
        )
    parts = [found[2].replace(",", "."), *found[1].split(":")[-2::-1]]
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def rate_in(text: str | float | Fraction | None) -> float | None:
    try:
        above, _, below = str(text).replace(",", ".").partition("/")
        return None if text is None else float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        raise UsageError(
            f"--fps takes a number such as 25 or 30000/1001, not {text!r:.40}"
        ) from None
