import math

from culens.filters.algorithms.warping import WarpingFilter
from culens.filters.framework import Traits
from culens.filters.framework.parameters import number
from culens.model.placement import Warp

_MOST_BEND = 0.25  # at a third the corners would fold back


class LensCorrection(WarpingFilter):
    """Straightens the lines that a lens has bent, and removes its colour fringes.

    A pixel at r, in half diagonals from the centre, is read at r (1 − distortion r² / 4). The
    picture is then enlarged or reduced as far as shows no border, and keeps its size.
    """

    distortion: float = number(0, -1, 1, "Above 0 it corrects a barrel, and below a pincushion.")
    red: float = number(
        0, -1, 1, "How much larger the lens drew red than green.", unit="%", slider=(-0.3, 0.3)
    )
    blue: float = number(
        0, -1, 1, "How much larger the lens drew blue than green.", unit="%", slider=(-0.3, 0.3)
    )

    example = {"distortion": 0.6, "red": 0.1, "blue": -0.1}

    def _fringes(self) -> tuple[float, float]:
        return 1 + self.red / 100, 1 + self.blue / 100

    def _warp(self, traits: Traits) -> Warp | None:
        if not (self.distortion or self.red or self.blue):
            return None
        x, y, bend = traits.width / 2, traits.height / 2, -_MOST_BEND * self.distortion
        unit = math.hypot(x, y)
        # The border comes nearest at a corner, or at the middle of a long side.
        reach = (1 + max(bend, bend * (min(x, y) / unit) ** 2)) * max(1, *self._fringes())
        first = 1 / unit, 0, -x / unit, 0, 1 / unit, -y / unit, 0, 0, 1
        return Warp(first, bend, (unit / reach, 0, x, 0, unit / reach, y, 0, 0, 1))
