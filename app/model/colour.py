"""How an image's values relate to light."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Triple = tuple[float, float, float]

# What a step's filter gets: linear light, values under sRGB's curve, or the picture's own numbers.
SPACES = LIGHT, DISPLAY, SOURCE = "light", "display", "source"


@dataclass(frozen=True)
class Encoding:
    """A transfer curve in ICC's parametric form, and the primaries.

    Light is ``(scale * v + offset) ** gamma`` from ``knee`` up and ``slope * v`` below it. The
    curve is mirrored for negative values, so that unclipped steps can be undone.
    """

    gamma: float = 2.4
    scale: float = 1 / 1.055
    offset: float = 0.055 / 1.055
    slope: float = 1 / 12.92
    knee: float = 0.04045
    luminance: Triple = (0.2126, 0.7152, 0.0722)  # of each primary
    # Red, green and blue as linear sRGB, adapted to its white. None for sRGB's own.
    primaries: tuple[Triple, Triple, Triple] | None = None
    # The HDR curve of the file's own values, which became linear light on reading.
    signal: Literal["pq", "hlg"] | None = None

    @property
    def is_linear(self) -> bool:
        return self.gamma == 1 and self.scale == 1 and self.offset == 0

    def linearised(self) -> "Encoding":
        """The same primaries without a curve."""
        return replace(self, gamma=1.0, scale=1.0, offset=0.0, slope=1.0, knee=0.0)

    def to_srgb(self) -> NDArray[np.float64]:
        """The matrix that takes a column of linear light to sRGB's primaries."""
        return np.array(self.primaries).T if self.primaries else np.eye(3)

    def decode(self, values: Floats) -> Floats:
        if self.is_linear:
            return values
        size = np.abs(values)
        light = (size * self.scale + self.offset) ** self.gamma
        decoded: Floats = np.copysign(np.where(size < self.knee, size * self.slope, light), values)
        return decoded

    def encode(self, light: Floats) -> Floats:
        if self.is_linear:
            return light
        size = np.abs(light)
        values = (size ** (1 / self.gamma) - self.offset) * (1 / self.scale)
        if self.knee * self.slope > 0:
            values = np.where(size < self.knee * self.slope, size * (1 / self.slope), values)
        encoded: Floats = np.copysign(values, light)
        return encoded

    def luma(self, colour: Floats) -> Floats:
        """Y of grey or RGB values, keeping the channel axis."""
        if colour.shape[-1] == 1:
            return colour
        red, green, blue = self.luminance
        luma: Floats = colour[..., :1] * red + colour[..., 1:2] * green + colour[..., 2:3] * blue
        return luma


SRGB = Encoding()
