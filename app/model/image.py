"""An image: its pixels, and what they mean."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from culens.model.colour import SRGB, Encoding
from culens.model.errors import UsageError
from culens.model.lens import Shot
from culens.model.placement import Box, Placement
from culens.model.samples import Array, DType, ValueRange, can_hold, full_range

MOST_PIXELS = 500_000_000
Layout = Literal["hwc", "chw", "nhwc", "nchw"]
Library = Literal["numpy", "cupy", "torch", "torch on the host"]

_SHAPES = {
    "hwc": "(height, width) or (height, width, 1 to 4)",
    "chw": "(height, width) or (1 to 4, height, width)",
    "nhwc": "(count, height, width) or (count, height, width, 1 to 4)",
    "nchw": "(count, height, width) or (count, 1 to 4, height, width)",
}


class Window(NamedTuple):
    """Where a tile lies in its picture, and that picture's size."""

    left: int
    top: int
    width: int
    height: int


class UsedRange(NamedTuple):
    """The part of a type's range that numbers are meant to fill, such as 12 bits of 16."""

    dtype: DType
    low: float
    high: float


class Origin(NamedTuple):
    """The file that pixels were read from, as it was then."""

    path: Path
    stamp: Hashable  # differs once the file has changed


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """What is known of an image besides its pixels. Filters change it only through `moved`.

    An image from a file has a subclass with the file's tags, which only `culens.files` looks into.
    Change one with `dataclasses.replace`, which keeps them.
    """

    is_video: ClassVar[bool] = False

    file_format: str = ""
    origin: Origin | None = None
    warning: str = ""  # what is wrong with a file that opened all the same

    encoding: Encoding = SRGB
    profile: bytes | None = None  # ICC; None means sRGB
    emits_light: bool = False  # some colour lies where alpha is 0, and adds to what is behind
    no_data: float | None = None  # the value that a file declares to mean that there is none
    used_range: UsedRange | None = None  # for scores, where a file declares one
    # The part of 0…1 to stretch over the screen, for data that would look blank.
    display_range: ValueRange | None = None
    is_tone_mapped: bool = False  # by a step, so that the values are meant to end at white

    resolution: tuple[float, float] | None = None  # dots per inch
    is_measured: bool = False  # the resolution is an instrument's scale, not a size for printing
    pixel_aspect: float = 1.0  # a pixel's width over its height
    display_window: Box | None = None  # an EXR's frame, counted from the first pixel
    placement: Placement | None = None  # in the file's pixels, once a step has moved them
    shot: Shot | None = None  # until then, since a lens's profile is of the whole frame

    quality: int | None = None  # that a lossy format was written with

    frame: int = 0
    frame_count: int = 1
    frame_seconds: float | None = None  # set for animations, not for pages
    time: float = 0.0  # in seconds, from the start of an animation or of a live source
    is_numbered: bool = False  # it was read as a frame of numbered files

    window: Window | None = None  # of a tile
    library: Library = "numpy"  # of the array that the pixels came in

    @property
    def is_in_film(self) -> bool:
        return self.is_numbered or bool(self.frame_seconds and self.frame_count > 1 and self.origin)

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
            shot=None,
        )


def believable_aspect(aspect: float) -> float:
    """1 for what differs from it by a file's rounding alone, and for what no device makes."""
    return aspect if 1 / 100 <= aspect <= 100 and abs(aspect - 1) > 0.005 else 1.0


class DevicePixels(ABC):
    """Stands in for (height, width, channels) that are not on the host, until they are read."""

    ndim = 3
    shape: tuple[int, int, int]
    dtype: DType

    @abstractmethod
    def __getitem__(self, window: tuple[slice, slice]) -> Array: ...

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self[:, :]

    @property
    def nbytes(self) -> int:
        """On the card, where every pixel has four channels."""
        return self.shape[0] * self.shape[1] * 4 * self.dtype.itemsize


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels shaped (height, width) or (height, width, 1 to 4), with straight alpha last.

    Values count as sRGB over their type's range, floats as 0 to 1. `linear` says that they are
    proportional to light, and `value_range` names the values that mean black and white.
    With `alpha=False` a second or fourth channel is data, and is treated as a colour is.
    """

    pixels: Array = field(repr=False)
    _: KW_ONLY
    linear: bool = False
    value_range: ValueRange | None = None
    alpha: bool = True
    _metadata: Metadata = field(default=Metadata(), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.pixels, np.ndarray | DevicePixels):
            raise UsageError(f"an Image holds a NumPy array, not {type(self.pixels).__name__}")
        check_batch(self.pixels.shape, self.pixels.dtype)
        if self.value_range is not None:
            object.__setattr__(self, "value_range", _checked_range(self.value_range))
        no_data = self._metadata.no_data
        if no_data is not None and not can_hold(self.pixels.dtype, no_data):
            # A program has put pixels of another type under a file's description.
            object.__setattr__(self, "_metadata", replace(self._metadata, no_data=None))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype, copy=copy)


@functools.lru_cache(maxsize=64)
def check_batch(
    shape: tuple[int, ...], dtype: DType, layout: Layout = "hwc", is_limited: bool = True
) -> None:
    """Refuses an array that is no image, or no batch of them, in that layout."""
    if not (size := _size_in(shape, layout)):
        fitting = " or ".join(
            f'layout="{other}"'
            for other in _SHAPES
            if len(other) == len(shape) and _size_in(shape, other)
        )
        raise UsageError(
            f'in the layout "{layout}" an image has the shape {_SHAPES[layout]}, not {shape}'
            + (f"; that would fit {fitting}" if fitting else "")
            + (", which is empty" if 0 in shape else "")
        )
    if dtype.kind not in "buif":
        raise UsageError(f"pixels must be real numbers (bool, integers or floats), not {dtype}")
    if is_limited and math.prod(size) > MOST_PIXELS:
        raise UsageError(f"{size[1]}×{size[0]} is past the limit of {MOST_PIXELS // 10**6} MP")


def _size_in(shape: tuple[int, ...], layout: str) -> tuple[int, ...]:
    """Height and width. Empty for a shape that does not fit."""
    item = shape[layout.startswith("n") :]
    item = (*item[1:], item[0]) if "chw" in layout and len(item) == 3 else item
    return item[:2] if all(shape) and len(item) in (2, 3) and item[2:] <= (4,) else ()


def encoding_of(image: Image) -> Encoding:
    encoding = image._metadata.encoding
    return encoding.linearised() if image.linear else encoding


def has_data_channel(image: Image) -> bool:
    """Whether a second or fourth channel is there, and is not alpha."""
    return not image.alpha and image.pixels.shape[2:] in ((2,), (4,))


def range_of(image: Image) -> ValueRange:
    """The range of the colour channels. Alpha always spans its type's range."""
    return image.value_range or full_range(image.pixels.dtype)


def _checked_range(value_range: Any) -> ValueRange:
    try:
        low, high = (float(value) for value in value_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise UsageError(f"value_range must be two rising finite numbers, not {value_range!r}")
    return low, high
