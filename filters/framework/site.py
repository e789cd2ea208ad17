"""Where a point filter is at work: the Python side of Canvas and Site in pixels.cuh."""

import functools
import struct
from dataclasses import dataclass

import numpy as np

from culens.filters.framework.arguments import Argument, plain
from culens.filters.framework.traits import Traits
from culens.model.colour import Encoding, Floats


@dataclass(frozen=True)
class Site:
    """A strip of whole rows. Its positions count in the whole picture, also in a tile."""

    traits: Traits
    top: int = 0
    rows: int = 1

    @property
    def encoding(self) -> Encoding:
        return self.traits.encoding

    @property
    def x(self) -> Floats:
        left = self.traits.whole.left
        return np.arange(left, left + self.traits.width, dtype=np.float32).reshape(1, -1, 1)

    @property
    def y(self) -> Floats:
        top = self.traits.whole.top + self.top
        return np.arange(top, top + self.rows, dtype=np.float32).reshape(-1, 1, 1)


@functools.lru_cache(maxsize=64)
def canvas(traits: Traits, takes_light: bool = False, gives_light: bool = False) -> Argument:
    """The flags make `decode` and `encode` do nothing, as they do for a linear image."""
    curve = traits.encoding
    # Three weights that sum to 1 only nearly would move a grey image's values.
    luminance = curve.luminance if traits.colours == 3 else (1, 0, 0)
    power = (curve.gamma, 1 / curve.gamma, curve.scale, 1 / curve.scale, curve.offset)
    toe = (curve.slope, 1 / (curve.slope or 1), curve.knee)
    skipped = takes_light or curve.is_linear, gives_light or curve.is_linear
    packed = struct.pack("<4i11f2i", *traits.whole, *luminance, *power, *toe, *skipped)
    return plain("Canvas", packed)
