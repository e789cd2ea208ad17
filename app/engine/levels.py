"""A frame and its halvings, for showing it smaller than it is."""

import functools
import math
from typing import NamedTuple

_ALIGNMENT = 16


class Level(NamedTuple):
    """RGBA bytes in a frame's memory. After the first level, colour is weighted by alpha."""

    size: tuple[int, int]
    start: int

    @property
    def end(self) -> int:
        return self.start + self.size[0] * self.size[1] * 4


@functools.lru_cache(maxsize=8)
def levels_of(size: tuple[int, int]) -> tuple[Level, ...]:
    """Down to one pixel. Each has half the sides of the one before, rounded up."""
    levels = [Level(size, 0)]
    while size != (1, 1):
        size = (size[0] + 1) // 2, (size[1] + 1) // 2
        levels.append(Level(size, -(-levels[-1].end // _ALIGNMENT) * _ALIGNMENT))
    return tuple(levels)


def level_for(texels: float) -> int:
    """The one that is 1.2 to 2.4 times finer than a screen with so many texels to its pixel."""
    return max(0, math.floor(math.log2(texels / 1.2)))
