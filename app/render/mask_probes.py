"""The questions that the tools for masks and healing ask."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from culens.engine.base import FullResult
from culens.engine.masks.combine import CHANNELS, SPANS, oklch
from culens.engine.screen import reduced
from culens.engine.spaces import encoding_seen
from culens.filters.algorithms.healing.search import find_offset, search_margin
from culens.filters.framework.spots import Spot
from culens.model.placement import Region
from culens.model.samples import Array
from culens.render.probes import sampled
from culens.render.renderer import Pane, Probe, scaled_traits

Stops = tuple[float, float, float, float]

_BINS = 256
_MOST_SAMPLED_SIDE = 1024
_MOST_SAMPLES_A_SIDE = 256
# How far a range reaches past what was picked, and how far it then fades.
_MARGINS = {"lightness": (0.03, 0.1), "chroma": (0.01, 0.03), "hue": (10, 20)}


@dataclass(frozen=True)
class MaskThumbnail(Probe):
    """Bytes shaped (height, width), lined up with the result, and at most `side` each way."""

    index: int
    side: int = 64

    is_lazy = True

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (sampled(panes[0].mask_of(self.index), time),)

    def answer(self, results: Sequence[FullResult], *_: object) -> Array:
        traits = results[0].traits
        size = scaled_traits(traits, min(1, self.side / max(traits.size))).size
        return reduced(results[0].read_native(Region(0, 0, *traits.size)), traits, size)[..., 0]


@dataclass(frozen=True)
class RangeHistogram(Probe):
    """256 counts from 0 to `SPANS[channel]`, of a sample of the pixels that enter a step."""

    index: int
    channel: str

    is_lazy = True

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (sampled(Pane(panes[0].source, panes[0].stack[: self.index]), time),)

    def answer(self, results: Sequence[FullResult], pane: Pane, *_: object) -> Array:
        traits = results[0].traits
        stride = max(traits.size) // _MOST_SAMPLED_SIDE + 1
        pixels = results[0].read_native(Region(0, 0, *traits.size))[::stride, ::stride]
        levels = oklch(np.ascontiguousarray(pixels), encoding_seen(pane.stack, self.index, traits))
        levels, span = levels[..., CHANNELS.index(self.channel)], SPANS[self.channel]
        return np.histogram(levels[~np.isnan(levels)].clip(0, span), _BINS, (0, span))[0]


@dataclass(frozen=True)
class PickedRange(Probe):
    """The stops that select what enters a step in a region of the result, or why none do."""

    index: int
    region: Region
    channel: str
    kept: Stops | None = None  # a range that it must take in

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (panes[0].original(self.index)._replace(scale=1.0),)

    def answer(self, results: Sequence[FullResult], pane: Pane, *_: object) -> Stops | str | None:
        traits = results[0].traits
        if not (region := self.region.within(traits.size)):
            return None
        stride = math.ceil(max(region[2:]) / _MOST_SAMPLES_A_SIDE)
        pixels = results[0].read_native(region)[::stride, ::stride]
        encoding = encoding_seen(pane.stack, self.index, traits)
        values = oklch(pixels, encoding)[..., CHANNELS.index(self.channel)]
        if not (values := values[np.isfinite(values)]).size:
            return "That is grey, and so has no hue."
        margin, fade = _MARGINS[self.channel]
        if self.channel == "hue":
            mean = np.degrees(np.angle(np.exp(1j * np.radians(values)).sum())) % 360
            middle = (self.kept[1] + self.kept[2]) / 2 if self.kept else mean
            values = (values - middle + 180) % 360 - 180 + middle
        low, high = np.percentile(values, (1, 99)) + np.array([-margin, margin])
        stops = np.array([low - fade, low, high, high + fade])
        if self.kept:
            stops = np.concatenate([np.fmin(stops, self.kept)[:2], np.fmax(stops, self.kept)[2:]])
        limits = (-360, 720) if self.channel == "hue" else (0, SPANS[self.channel])
        a, b, c, d = stops.clip(*limits).round(3).tolist()
        return a, b, c, d


@dataclass(frozen=True)
class PatchFor(Probe):
    """The spot with its patch chosen, in what a Heal step gives so far. None off the picture."""

    index: int
    spot: Spot

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (Pane(panes[0].source, panes[0].stack[: self.index + 1]),)

    def answer(self, results: Sequence[FullResult], *_: object) -> Spot | None:
        coordinates = results[0].plan[-1].coordinates
        turn = coordinates.near(self.spot.centre).vectors[1:]
        points = np.transpose(coordinates.in_result(tuple(np.transpose(self.spot.points))))
        radius = self.spot.radius / math.sqrt(abs(np.linalg.det(turn)))
        size = results[0].traits.size

        def around(margin: float) -> Region | None:
            first, last = np.floor(points.min(0) - margin), np.ceil(points.max(0) + margin)
            return Region(*np.array([*first, *(last - first)], int).tolist()).within(size)

        if not (around(radius) and (region := around(search_margin(radius)))):
            return None
        in_pixels = replace(self.spot, points=(points - region[:2]).tolist(), radius=radius)
        offset = find_offset(results[0].read_native(region), in_pixels)
        patch = np.add(coordinates.in_result(self.spot.centre), offset)
        x, y = np.round(coordinates.in_source(*patch), 7).tolist()
        return replace(self.spot, source=(x, y))
