"""Ways of looking at a result. None of them runs a filter."""

import enum
from dataclasses import dataclass


class Comparison(enum.Enum):
    NONE = enum.auto()
    SPLIT = enum.auto()
    SIDE_BY_SIDE = enum.auto()
    DIFFERENCE = enum.auto()


class Channel(enum.IntEnum):
    """A single channel is its index in a pixel."""

    ALL = -1
    RED = 0
    GREEN = 1
    BLUE = 2
    ALPHA = 3


DIFFERENCE_GAIN = 8.0


@dataclass(frozen=True)
class Look:
    comparison: Comparison = Comparison.NONE
    original: bool = False  # shown in place of the result and of any comparison
    split: float = 0.5  # as a share of the canvas's width, with the original on its left
    channel: Channel = Channel.ALL
    clipping: bool = False
    pixel_values: bool = True  # the grid and the numbers at high zoom

    @property
    def needs_original(self) -> bool:
        return self.original or self.comparison is not Comparison.NONE

    def shows(self, comparison: Comparison) -> bool:
        return self.comparison is comparison and not self.original
