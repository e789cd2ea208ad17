"""What a file says besides its pixels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from culens.encoding import SRGB, Encoding
from culens.placement import Box, Placement
from culens.samples import ValueRange

Stamp = tuple[int, int, int] | None  # changes when a file does; None where there is no file
Text = tuple[tuple[str, str], ...]  # keys may repeat


class Origin(NamedTuple):
    """The file that pixels were read from, as it was then."""

    path: Path
    stamp: Stamp


class Extras:
    """Parts of a file that only its own format can hold."""

    def names(self) -> Iterator[str]:
        """Of the parts, for telling the user that another format leaves them out."""
        raise NotImplementedError

    def stripped(self) -> "Extras | None":
        """What remains without metadata."""
        return None


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """Filters hand it on unchanged, except for what `moved` brings up to date."""

    file_format: str = ""
    origin: Origin | None = None
    warning: str = ""  # what is wrong with a file that opened all the same

    encoding: Encoding = SRGB
    profile: bytes | None = None  # ICC; None means sRGB
    chromaticities: tuple[float, ...] | None = None  # red, green, blue and white as xy
    emits_light: bool = False  # some colour lies where alpha is 0, and adds to what is behind
    # The part of 0…1 to stretch over the screen, for data that would look blank.
    display_range: ValueRange | None = None

    exif: bytes | None = None
    xmp: bytes | None = None
    iptc: bytes | None = None
    photoshop: bytes | None = None  # its image resources, other than the three above
    text: Text = ()
    extras: Extras | None = None
    # Names of what the file holds and culens does not read: parts of the picture, and metadata.
    unread_parts: tuple[str, ...] = ()
    unread_tags: tuple[str, ...] = ()

    resolution: tuple[float, float] | None = None  # dots per inch
    is_measured: bool = False  # the resolution is an instrument's scale, not a size for printing
    pixel_aspect: float = 1.0  # a pixel's width over its height
    display_window: Box | None = None  # an EXR's frame, counted from the first pixel
    placement: Placement | None = None  # in the file's pixels, once a step has moved them

    quality: int | None = None  # that a lossy format was written with
    subsampling: tuple[int, int] | None = None  # a JPEG's pixels to a sample of colour

    frame: int = 0
    frame_count: int = 1
    frame_seconds: float | None = None  # set for animations, not for pages
    stored_seconds: float | None = None  # before browsers' rule for short delays
    plays: int = 0  # how often an animation runs; 0 is for ever

    def moved(self, step: Placement) -> "Metadata":
        """For the result of a step that moves or resamples the pixels."""
        width, height = step.pixel_sides(self.pixel_aspect, 1)
        resolution = self.resolution
        if resolution:
            across, down = step.pixel_sides(1 / resolution[0], 1 / resolution[1])
            resolution = 1 / across, 1 / down
        if self.pixel_aspect == 1 and not self.is_measured:
            # A photograph is stretched on purpose, and a pixel aspect would undo that.
            if resolution and not math.isclose(width, height):
                resolution = (math.sqrt(resolution[0] * resolution[1]),) * 2
            width = height
        return replace(
            self,
            resolution=resolution,
            pixel_aspect=believable_aspect(width / height),
            display_window=self.display_window and step.box_in_result(self.display_window),
            placement=self.placement.then(step) if self.placement else step,
        )


def believable_aspect(aspect: float) -> float:
    """1 for what differs from it by a file's rounding alone, and for what no device makes."""
    return aspect if 1 / 100 <= aspect <= 100 and abs(aspect - 1) > 0.005 else 1.0
