"""Zoom, position and the ways of looking at a result. None of them runs a filter."""

import bisect
import copy
import enum
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from culens.edit.sharing import mask_owner
from culens.edit.step import Stack
from culens.engine.measuring.questions import Map, Painting
from culens.model.placement import Box, Region
from culens.model.samples import ValueRange

Point = tuple[float, float]
MOST_ZOOM = 256.0
_TAPS = 8  # screen pixels beyond the pane, which halving and the shader's taps may read
_STOPS = tuple(sorted(m * 2.0**power for power in range(-12, 9) for m in (1, 1.5)))


class Comparison(enum.Enum):
    NONE = enum.auto()
    SPLIT = enum.auto()
    SIDE_BY_SIDE = enum.auto()


class Channel(enum.IntEnum):
    """A single channel is its index in a pixel."""

    ALL = -1
    RED = 0
    GREEN = 1
    BLUE = 2
    ALPHA = 3


class MaskView(enum.Enum):
    NONE = enum.auto()
    OVERLAY = enum.auto()
    ALONE = enum.auto()
    CLIPPED = enum.auto()  # what a raw file's sensor clipped


Shown = Map | Literal["values"]


class MapStyle(NamedTuple):
    label: str
    colours: str
    gain: float = 1.0


MAP_STYLES: dict[Shown, MapStyle] = {
    "values": MapStyle("Colour map", "viridis"),
    "absolute": MapStyle("Absolute error", "magma", 8.0),
    "signed": MapStyle("Signed error", "coolwarm", 8.0),
    "squared": MapStyle("Squared error", "magma", 64.0),
    "relative": MapStyle("Relative error", "magma"),
    "ssim": MapStyle("SSIM", "magma"),
    "flip": MapStyle("FLIP", "magma"),
    "relmse": MapStyle("Relative squared error", "magma", 8.0),
}


@dataclass(frozen=True)
class Look:
    comparison: Comparison = Comparison.NONE
    original: bool = False  # shown in place of the result and of any comparison
    split: float = 0.5  # as a share of the canvas's width, with the original on its left
    channel: Channel = Channel.ALL
    clipping: bool = False
    pixel_values: bool = True  # the grid and the numbers at high zoom
    mask: MaskView = MaskView.NONE
    mask_step: int | None = None  # the step that was last worked on
    map: Shown | None = None  # in place of the result
    colours: str = "viridis"
    gain: float = 1.0  # of an error map
    ends: ValueRange | None = None  # of a map of values; None takes the least and the greatest
    marks: bool = True  # NaN and infinity
    is_playing: bool = False
    view: Stack = ()  # an exposure and a transform, which follow both sides on the screen alone

    @property
    def shows_errors(self) -> bool:
        return self.map not in (None, "values")

    @property
    def needs_original(self) -> bool:
        return self.original or self.comparison is not Comparison.NONE

    def masked_step(self, stack: Stack) -> int | None:
        """Whose mask is shown: that step's if it has one, or else the last there is."""
        if self.mask is MaskView.NONE or self.original:
            return None
        masked = [index for index in range(len(stack)) if mask_owner(stack, index) is not None]
        return self.mask_step if self.mask_step in masked else max(masked, default=None)

    def painting(self, has_marks: bool) -> Painting | None:
        """`has_marks` says that the result holds NaN or infinity."""
        if self.map is None:
            return Painting("marks") if has_marks and self.marks else None
        reach = 1 / self.gain
        ends = {"values": self.ends, "signed": (-reach, reach), "ssim": (1.0, 1 - reach)}
        return Painting(self.map, self.colours, ends.get(self.map, (0.0, reach)), self.channel)

    def shows(self, comparison: Comparison) -> bool:
        return self.comparison is comparison and not self.original


class View:
    """How a result of `size` lies in a pane: the canvas, or each half of it side by side.

    Every length on the screen is in device pixels.
    """

    def __init__(self) -> None:
        self.size = (1, 1)
        self.pane = (1, 1)
        self.stretch: Point = (1.0, 1.0)  # a pixel's sides at 100%, of which the shorter is 1
        self.frame: Box | None = None  # fitted together with the picture
        self.margin = 0  # around a fitted picture
        self.is_fitted = True
        self._zoom = 1.0
        self._centre: Point = (0.0, 0.0)

    @property
    def zoom(self) -> float:
        return self._fitting_zoom() if self.is_fitted else self._zoom

    def take_shape(self, size: tuple[int, int], pixel_aspect: float, frame: Box | None) -> None:
        """The same part of the picture stays in the middle."""
        x, y = self._centre_now()
        self._centre = x * size[0] / self.size[0], y * size[1] / self.size[1]
        self.size, self.frame = size, frame
        self.stretch = max(pixel_aspect, 1), max(1 / pixel_aspect, 1)

    def area(self) -> Region:
        """On whole pixels, so that 100% shows each pixel as it is."""
        zoom, (x, y) = self.zoom, self._centre_now()
        width = max(1, round(self.size[0] * zoom * self.stretch[0]))
        height = max(1, round(self.size[1] * zoom * self.stretch[1]))
        left = self.pane[0] / 2 - x * width / self.size[0]
        top = self.pane[1] / 2 - y * height / self.size[1]
        return Region(int((left + 0.5) // 1), int((top + 0.5) // 1), width, height)

    def to_image(self, point: Point) -> Point:
        area = self.area()
        return (
            (point[0] - area.x) * self.size[0] / area.width,
            (point[1] - area.y) * self.size[1] / area.height,
        )

    def visible(self, size: tuple[int, int]) -> Region | None:
        """What it would show of a result of that size."""
        view = self
        if size != self.size:
            view = copy.copy(self)
            view.take_shape(size, self.stretch[0] / self.stretch[1], self.frame)
        x, y, width, height = view.area()
        left = math.floor((-_TAPS - x) * size[0] / width)
        top = math.floor((-_TAPS - y) * size[1] / height)
        right = math.ceil((self.pane[0] + _TAPS - x) * size[0] / width)
        bottom = math.ceil((self.pane[1] + _TAPS - y) * size[1] / height)
        # An enlarged pixel is blended with its neighbour.
        return Region(left, top, right - left, bottom - top).grown(1).within(size)

    def to_pane(self, point: Point) -> Point:
        area = self.area()
        return (
            area.x + point[0] * area.width / self.size[0],
            area.y + point[1] * area.height / self.size[1],
        )

    def zoom_to(self, zoom: float, anchor: Point | None = None) -> None:
        """What lies at the anchor, by default the pane's centre, stays there."""
        zoom = min(max(zoom, min(self._fitting_zoom(), 1) / 4), MOST_ZOOM)
        x, y = self._centre_now()
        if anchor:
            shift = 1 / self.zoom - 1 / zoom
            x += (anchor[0] - self.pane[0] / 2) * shift / self.stretch[0]
            y += (anchor[1] - self.pane[1] / 2) * shift / self.stretch[1]
        self.is_fitted, self._zoom, self._centre = False, zoom, (x, y)

    def follow(self, other: "View") -> bool:
        """Takes its zoom, and the same part of the picture. Says whether that is a change."""
        before, (x, y) = (self.is_fitted, self.area()), other._centre_now()
        self.is_fitted, self._zoom = other.is_fitted, other._zoom
        self._centre = x * self.size[0] / other.size[0], y * self.size[1] / other.size[1]
        return before != (self.is_fitted, self.area())

    def step_zoom(self, larger: bool) -> None:
        if larger:
            self.zoom_to(_STOPS[bisect.bisect_right(_STOPS, self.zoom * 1.01)])
        else:
            self.zoom_to(_STOPS[max(bisect.bisect_left(_STOPS, self.zoom / 1.01) - 1, 0)])

    def pan(self, across: float, down: float) -> None:
        """A fitted picture stays put, so that a stray drag does not undo the fit."""
        if not self.is_fitted:
            x, y = self._centre_now()
            self._centre = (
                x - across / self._zoom / self.stretch[0],
                y - down / self._zoom / self.stretch[1],
            )

    def _bounds(self) -> Box:
        if not self.frame:
            return 0, 0, *self.size
        left, top, right, bottom = self.frame
        return min(left, 0), min(top, 0), max(right, self.size[0]), max(bottom, self.size[1])

    def _fitting_zoom(self) -> float:
        left, top, right, bottom = self._bounds()
        width, height = (right - left) * self.stretch[0], (bottom - top) * self.stretch[1]
        across, down = (max(side - 2 * self.margin, side / 2) for side in self.pane)
        return min(across / width, down / height, MOST_ZOOM)

    def _centre_now(self) -> Point:
        """Never outside the result and its frame, so the picture cannot get lost."""
        left, top, right, bottom = self._bounds()
        if self.is_fitted:
            return (left + right) / 2, (top + bottom) / 2
        return min(max(self._centre[0], left), right), min(max(self._centre[1], top), bottom)
