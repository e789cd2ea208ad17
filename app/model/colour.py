"""How an image's values relate to light."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Triple = tuple[float, float, float]

# What a step's filter gets: linear light, values under sRGB's curve, or the picture's own numbers.
SPACES = LIGHT, DISPLAY, SOURCE = "light", "display", "source"
WHITE_NITS, PQ_NITS = 203, 10_000  # white as in ITU-R BT.2408, and the top of the signal
HLG_WHITE = 0.26496256  # the scene light of the signal 0.75
_MOST_LIGHT = 1e37  # a matrix would turn infinity into NaN
_MOST_SIGNAL = 1.5  # PQ has a pole near 2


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
    # The colours came from wider primaries, so a negative value is a colour and not noise.
    is_extended: bool = False

    @property
    def is_linear(self) -> bool:
        return self.gamma == 1 and self.scale == 1 and self.offset == 0

    def linearised(self) -> "Encoding":
        """The same primaries without a curve."""
        return replace(self, gamma=1.0, scale=1.0, offset=0.0, slope=1.0, knee=0.0)

    @functools.cached_property
    def is_srgb(self) -> bool:
        return self.in_space(DISPLAY) == self

    @functools.lru_cache(maxsize=64)  # noqa: B019, an Encoding holds nothing large
    def in_space(self, space: str) -> "Encoding":
        """Linear light or display values, in sRGB's primaries."""
        wanted = replace(
            SRGB, signal=self.signal, is_extended=self.is_extended or bool(self.primaries)
        )
        wanted = wanted if self.primaries else replace(wanted, luminance=self.luminance)
        return wanted.linearised() if space == LIGHT else wanted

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


@dataclass(frozen=True)
class Signal(Encoding):
    """Values under the curve that `signal` names, with white at 203 nits."""

    @property
    def is_linear(self) -> bool:
        return False

    def decode(self, values: Floats) -> Floats:
        size = np.minimum(np.abs(values), _MOST_SIGNAL)
        if self.signal == "pq":  # SMPTE ST 2084
            root = size ** (32 / 2523)
            share = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
            light = share ** (8192 / 1305) * (PQ_NITS / WHITE_NITS)
        else:  # the scene light of ITU-R BT.2100
            high = (np.exp((size - 0.55991073) / 0.17883277) + 0.28466892) / 12
            light = np.where(size <= 0.5, size**2 / 3, high) / HLG_WHITE
        decoded: Floats = np.copysign(light, values)
        return decoded

    def encode(self, light: Floats) -> Floats:
        if self.signal == "pq":
            root = (np.abs(light) * (WHITE_NITS / PQ_NITS)) ** (1305 / 8192)
            values = ((107 / 128 + 2413 / 128 * root) / (1 + 2392 / 128 * root)) ** (2523 / 32)
        else:
            scene = np.abs(light) * HLG_WHITE
            high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
            values = np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)
        encoded: Floats = np.copysign(values, light)
        return encoded


@functools.lru_cache(maxsize=64)
def matrix_between(source: Encoding, target: Encoding) -> Floats:
    """For a column of linear light."""
    return np.linalg.solve(target.to_srgb(), source.to_srgb()).astype(np.float32)


def converted(colour: Floats, source: Encoding, target: Encoding) -> Floats:
    """Grey or RGB values as the same light in another encoding. Nothing is clipped."""
    if source == target:
        return colour
    light = source.decode(colour)
    if source.primaries != target.primaries and colour.shape[-1] == 3:
        light = light.clip(-_MOST_LIGHT, _MOST_LIGHT)
        # Not by a matrix product, whose rounding depends on where in the array a pixel lies.
        red, green, blue = np.moveaxis(light, -1, 0)
        rows = matrix_between(source, target)
        light = np.stack([red * a + green * b + blue * c for a, b, c in rows], axis=-1)
    return target.encode(light)
