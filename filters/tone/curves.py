import functools
import itertools
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits, channels
from culens.filters.framework.arguments import constant
from culens.filters.framework.parameters import Rows, choice, table

_CHANNELS = ("rgb", "red", "green", "blue", "luminance")


def _is_curve(points: Rows) -> bool:
    pairs = all(len(point) == 2 and 0 <= min(point) <= max(point) <= 1 for point in points)
    rising = pairs and all(b[0] - a[0] >= 1e-6 for a, b in itertools.pairwise(points))
    return rising and 2 <= len(points) <= 32


class Curves(PointFilter):
    """Maps values through a smooth curve that never overshoots its points."""

    points: Rows = table(
        "points",
        ((0.0, 0.0), (0.25, 0.2), (0.75, 0.8), (1.0, 1.0)),
        "Pairs of an input and its result.",
        "2 to 32 pairs in 0…1 with rising inputs, such as 0 0; 0.5 0.6; 1 1",
        _is_curve,
    )
    channel: str = choice(
        "rgb",
        _CHANNELS,
        "The channel that the curve changes. luminance scales the colours, so hues stay.",
    )

    per_channel = True
    example = {"points": "0 0.05; 0.25 0.16; 0.6 0.75; 1 1"}

    @property
    def _is_per_channel(self) -> bool:
        return self.channel != "luminance"

    @property
    def _is_neutral(self) -> bool:
        return all(x == y for x, y in self.points) and self._rise == 1

    def result_traits(self, traits: Traits) -> Traits:
        return traits if self.channel in ("rgb", "luminance") else traits._replace(colours=3)

    @property
    def _rise(self) -> float:
        """From end to end. It is the slope beyond 0…1."""
        return self.points[-1][1] - self.points[0][1]

    def curve(self, given: Floats, overshoots: bool = False) -> Floats:
        starts = _pieces(self.points)[0]
        values = np.clip(given, starts[0], starts[-1])
        piece = np.zeros(values.shape, np.uint8)
        for start in starts[1:-1]:
            piece += (values >= start).view(np.uint8)
        # OpenCV looks up three times as fast as `take`.
        found: Iterator[Array] = (
            cv2.LUT(piece.reshape(1, -1), each).reshape(piece.shape)
            for each in _tables(self.points)
        )
        offset = np.subtract(values, next(found), out=values)
        result: Floats = next(found)
        for coefficient in found:
            result *= offset
            result += coefficient
        if overshoots and not channels.is_within(given):
            result += (given - given.clip(0, 1)) * self._rise
        return result

    def cpu(self, colour: Floats, site: Site) -> Array:
        overshoots = site.traits.overshoots
        if self.channel == "rgb":
            return self.curve(colour, overshoots)
        if self.channel == "luminance":
            wanted = self.curve(luma := site.encoding.luma(colour), overshoots)
            # A raised black is added as grey, because scaling would magnify the darkest noise.
            lift = np.minimum(self.points[0][1], wanted) * (1 - 10 * luma).clip(0, 1)
            dark = wanted + (colour - luma) if overshoots else wanted
            return np.where(luma > 1e-9, colour * ((wanted - lift) / luma) + lift, dark)
        index, result = _CHANNELS.index(self.channel) - 1, colour.copy()
        result[..., index] = self.curve(colour[..., index], overshoots)
        return result

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        starts, cubics = _pieces(self.points)
        return {
            "starts": gpu.table("float", starts),
            "cubics": gpu.table("float4", cubics),
            "pieces": len(cubics),
            "channel": _CHANNELS.index(self.channel),
            "rise": self._rise,
            "overshoots": constant(traits.overshoots),
        }


@functools.lru_cache(maxsize=16)
def _pieces(points: Rows) -> tuple[Floats, Floats]:
    """The inputs, and each piece's coefficients from the constant up.

    This is PCHIP. Importing SciPy's would stall the first frame for a second.
    """
    x, y = np.array(points).T
    widths = np.diff(x)
    secants = np.diff(y) / widths
    slopes = np.full(len(x), secants[0])
    if len(x) > 2:
        before, after = 2 * widths[1:] + widths[:-1], widths[1:] + 2 * widths[:-1]
        with np.errstate(all="ignore"):
            harmonic = (before + after) / (before / secants[:-1] + after / secants[1:])
        slopes[1:-1] = np.where(secants[:-1] * secants[1:] > 0, harmonic, 0)
        slopes[0] = _end_slope(widths, secants)
        slopes[-1] = _end_slope(widths[::-1], secants[::-1])
    bend = (slopes[:-1] + slopes[1:] - 2 * secants) / widths
    cubics = [y[:-1], slopes[:-1], (secants - slopes[:-1]) / widths - bend, bend / widths]
    tables = x.astype(np.float32), np.stack(cubics, axis=1).astype(np.float32)
    tables[0].flags.writeable = tables[1].flags.writeable = False  # so they stay on the card
    return tables


@functools.lru_cache(maxsize=16)
def _tables(points: Rows) -> list[Floats]:
    """By piece: its start, and its coefficients from the highest power down."""
    starts, cubics = _pieces(points)
    return [np.resize(column, 256) for column in (starts, *cubics.T[::-1])]


def _end_slope(widths: Array, secants: Array) -> float:
    slope = secants[0] + widths[0] * (secants[0] - secants[1]) / (widths[0] + widths[1])
    return float(np.median([0, slope, 3 * secants[0]]))
