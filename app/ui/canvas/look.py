"""Ways of looking at a result. None of them runs a filter."""

import enum
from dataclasses import dataclass

from culens.stack import Stack, mask_owner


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


class MaskView(enum.Enum):
    NONE = enum.auto()
    OVERLAY = enum.auto()
    ALONE = enum.auto()


DIFFERENCE_GAIN = 8.0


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

    @property
    def needs_original(self) -> bool:
        return self.original or self.comparison is not Comparison.NONE

    def masked_step(self, stack: Stack) -> int | None:
        """Whose mask is shown: that step's if it has one, or else the last there is."""
        if self.mask is MaskView.NONE or self.original:
            return None
        masked = [index for index in range(len(stack)) if mask_owner(stack, index) is not None]
        return self.mask_step if self.mask_step in masked else max(masked, default=None)

    def shows(self, comparison: Comparison) -> bool:
        return self.comparison is comparison and not self.original
