from culens.filters.framework import Traits
from culens.filters.framework.geometry import Move, MovingFilter
from culens.filters.framework.parameters import choice


class Flip(MovingFilter):
    """Mirrors the image."""

    axis: str = choice(
        "horizontal", ("horizontal", "vertical", "both"), "horizontal swaps left and right."
    )

    def move(self, traits: Traits) -> Move:
        across, down = self.axis != "vertical", self.axis != "horizontal"
        start = across * (traits.width - 1), down * (traits.height - 1)
        return Move(start, (-1 if across else 1, 0), (0, -1 if down else 1))
