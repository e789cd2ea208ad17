"""The choices of an export."""

import numbers
from dataclasses import dataclass
from pathlib import Path

from culens.errors import UsageError
from culens.files.formats import Format, format_for
from culens.files.video_kinds import find_codec
from culens.image import MOST_PIXELS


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
    frame: int | None = None  # the one to write alone
    layer: str | None = None  # likewise
    as_displayed: bool = False  # through the image's display range
    codec: str | None = None
    start: float | None = None  # in seconds
    end: float | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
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
        if self.fps is not None and not (
            isinstance(self.fps, numbers.Real) and 1e-3 <= self.fps <= 1000
        ):
            raise UsageError(f"fps must be a number from 0.001 to 1000, not {self.fps!r:.40}")
        if self.end is not None and self.end <= (self.start or 0):
            raise UsageError(f"the end, {self.end:g} s, must come after the start")
        if self.codec is not None:
            find_codec(self.codec)

    @property
    def is_timed(self) -> bool:
        return (self.start, self.end, self.fps) != (None, None, None)

    def format_for(self, path: Path) -> Format:
        """The format to write there. Refuses a depth that it cannot hold."""
        found = format_for(path, self.format)
        if self.depth is not None and self.depth not in found.depths:
            depths = " or ".join(map(str, found.depths))
            raise UsageError(f"{found.name} is written at depth {depths}, not {self.depth}")
        return found
