"""The choices of an export."""

import math
import numbers
import re
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from culens.files.formats import Format, format_for
from culens.files.video_kinds import find_codec
from culens.model.errors import UsageError
from culens.model.image import MOST_PIXELS
from culens.model.samples import ValueRange

_TIME = re.compile(r"((?:\d{1,9}:){0,2})(\d{1,9}(?:[.,]\d*)?|\.\d+) ?s?")
_KINDS = {
    **dict.fromkeys(["format", "layer"], (str, "text")),
    **dict.fromkeys(["long_edge", "frame"], (numbers.Integral, "a whole number")),
    **dict.fromkeys(["start", "end"], (numbers.Real, "a number of seconds")),
}


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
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
    codec: str | None = None
    start: float | None = None  # in seconds
    end: float | None = None
    fps: float | None = None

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
        if self.start is not None and not 0 <= self.start < math.inf:
            raise UsageError(f"the start must be 0 seconds or later, not {self.start}")
        if self.end is not None and not self.end > (self.start or 0):
            raise UsageError(f"the end, {float(self.end):g} s, must come after the start")
        if self.codec is not None:
            find_codec(self.codec)

    @property
    def is_timed(self) -> bool:
        return (self.start, self.end, self.fps) != (None, None, None)

    @property
    def allows_hdr(self) -> bool:
        return not self.srgb and self.depth != 8

    def format_for(self, path: Path) -> Format:
        """The format to write there. Refuses a depth that it cannot hold."""
        found = format_for(path, self.format)
        if self.depth is not None and self.depth not in found.depths:
            depths = " or ".join(map(str, found.depths))
            raise UsageError(f"{found.name} is written at depth {depths}, not {self.depth}")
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
