"""Ways of looking at a result. None of them runs a filter."""

import enum
from dataclasses import dataclass
from typing import Literal, NamedTuple

from culens.edit.step import Stack, mask_owner
from culens.engine.measuring.questions import Map, Painting
from culens.model.samples import ValueRange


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
