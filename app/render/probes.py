"""The questions that the window's panels ask."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from culens.edit.step import Stack
from culens.engine.base import FullResult
from culens.engine.measuring.questions import Survey
from culens.engine.node import image_of
from culens.engine.scopes import VERTEX_BYTES, Scope
from culens.engine.sinks import Memory
from culens.files.profiles import display_table
from culens.filters.framework import channels
from culens.filters.framework.channels import as_rgb
from culens.model.colour import SRGB, Floats
from culens.model.errors import CulensError
from culens.model.image import Image, range_of
from culens.model.missing import with_nan
from culens.model.placement import Region
from culens.model.samples import Array
from culens.render.renderer import Pane, Probe, is_reducible

_SAMPLE_SIDE = 400
Pixel = tuple[int, int]
CHANNEL_NAMES = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}
# The host takes longer over more than these than a frame may, so they wait for the drag's end.
MOST_LIVE_PIXELS = 300_000
# All in stops from white.
_MIDDLE, _DARKEST, _OPEN_SHADOW, _DEEP_BLACK = -2.7, -12, -4.6, -6.5
_BRIGHTEST = {False: 0, True: 0.6}  # a tone map has room above white
_RECOVERED = {False: 0.4, True: 1.3}  # what Tone's highlights can take back
_MAPPED_LIFT = 0.5  # a tone map darkens what lies below middle grey


def sampled(pane: Pane, time: int) -> Pane:
    """On only so many of the source's pixels as a histogram or a thumbnail needs."""
    image = pane.source.frame(time)
    stride = int(math.sqrt(math.prod(image.pixels.shape[:2])) / _SAMPLE_SIDE)
    scale = 1 / stride if stride > 1 and is_reducible(image) else 1
    return pane._replace(scale=scale, is_sampled=True)


class _Exact(Probe):
    """Answers None for a preview, whose values are not the true ones."""

    compares = False  # whether it also reads the reference or the original

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        if panes[0].scale != 1:
            return ()
        pane = panes[0].unviewed() if panes[0].view_steps else panes[0]
        return (pane, pane.compared()) if self.compares else (pane,)


class Reading(NamedTuple):
    """Values at the image's own depth, shaped (height, width, channels)."""

    region: Region  # the part of the one asked for that lies inside the result
    result: Array
    source: Array  # or the reference
    difference: Array | None  # in the result's units, where the two have one colour space


@dataclass(frozen=True)
class Values(_Exact):
    """Answers None outside the result."""

    region: Region
    compares = True

    def region_read(self) -> Region:
        return self.region

    def answer(self, results: Sequence[FullResult], *_: object) -> Reading | None:
        region = self.region.within(results[0].traits.size) if results else None
        if not region:
            return None
        result, source = (each.read(region) for each in results)
        pair = results[0].pair_with(results[1])
        if pair.is_converted(pair.reference) or pair.is_converted(pair.test):
            return Reading(region, result, source, None)
        (low, high), (black, white) = (range_of(image_of(each.plan[0])) for each in results)
        values = [as_rgb(each).astype(float) for each in (result, source)]
        if (low, high) != (black, white) and not any(pair.counts):
            values[1] = (values[1] - black) * (high - low) / (white - black) + low
        shared = min(each.shape[2] for each in values)
        with np.errstate(invalid="ignore"):
            difference = values[0][..., :shared] - values[1][..., :shared]
        return Reading(region, result, source, difference)


@dataclass(frozen=True)
class ScopeVertices(Probe):
    scope: Scope

    @property
    def byte_count(self) -> int:
        return self.scope.vertex_count * VERTEX_BYTES

    def inputs_in_region(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...] | None:
        sample = sampled(panes[0], time)
        return (sample,) if sample.scale < 1 else None

    def answer(self, results: Sequence[FullResult], pane: Pane, buffer: Memory | None) -> Scope:
        assert buffer
        results[0].write_scope(self.scope, results[0].traits, pane.display_range, buffer)
        return self.scope


@dataclass(frozen=True)
class StepHistogram(Probe):
    """Counts shaped (3, 256) over 0…1, of a sample of the pixels that enter a step."""

    index: int

    is_lazy = True

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (sampled(Pane(panes[0].source, panes[0].stack[: self.index]), time),)

    def answer(self, results: Sequence[FullResult], *_: object) -> Array:
        vertices = np.empty((Scope.HISTOGRAM.vertex_count, 4), np.float32)
        # Filters see linear values as they are, not as the screen encodes them.
        traits = results[0].traits._replace(encoding=SRGB)
        target = Memory(vertices.ctypes.data, vertices.nbytes, on_device=False)
        results[0].write_scope(Scope.HISTOGRAM, traits, (0, 1), target)
        return np.rint(vertices[::2, 3] * math.prod(traits.size)).astype(int).reshape(3, 256)


@dataclass(frozen=True)
class ColourTables(Probe):
    """The table from each image's colours to the monitor's, or the reason why there are none."""

    images: Sequence[Image] = field(compare=False)
    colours: object  # all of the images that the tables depend on
    monitor_profile: bytes | None

    @classmethod
    def of(cls, images: Sequence[Image], monitor_profile: bytes | None) -> "ColourTables":
        colours = [(i._metadata.profile, i._metadata.encoding, i.linear) for i in images]
        return cls(images, tuple(colours), monitor_profile)

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return ()

    def answer(self, *_: object) -> list[Floats | None] | CulensError:
        try:
            return [display_table(image, self.monitor_profile) for image in self.images]
        except CulensError as error:
            return error


class Scores(NamedTuple):
    psnr: float
    ssim: float
    flip: float


class Table(NamedTuple):
    headings: tuple[str, ...]
    rows: list[list[str | float]]


@dataclass(frozen=True)
class Scoring(_Exact):
    is_lazy: bool = False
    compares = True

    def answer(self, results: Sequence[FullResult], *_: object) -> Scores | None:
        if not results:
            return None
        test, reference = results
        psnr = test.differences(reference).psnr
        return Scores(psnr, test.score(reference, "ssim"), test.score(reference, "flip"))


@dataclass(frozen=True)
class Surveying(_Exact):
    is_lazy: bool = True

    def answer(self, results: Sequence[FullResult], *_: object) -> Survey | None:
        return results[0].survey() if results else None


@dataclass(frozen=True)
class Selection(_Exact):
    """From one pixel to another, both included. Values are in the image's own units."""

    start: Pixel
    end: Pixel

    def __post_init__(self) -> None:
        vars(self)["is_lazy"] = self.region.width * self.region.height > MOST_LIVE_PIXELS

    @property
    def region(self) -> Region:
        (left, right), (top, bottom) = map(sorted, zip(self.start, self.end, strict=True))
        return Region(left, top, right - left + 1, bottom - top + 1)

    def region_read(self) -> Region:
        return self.region

    def answer(self, results: Sequence[FullResult], *_: object) -> Table | None:
        region = self.region.within(results[0].traits.size) if results else None
        if not region:
            return None
        return self._table(with_nan(results[0].read(region), image_of(results[0].plan[0])), region)

    def _table(self, pixels: Array, region: Region) -> Table:
        raise NotImplementedError


class Statistics(Selection):
    """Of the finite values in a rectangle. The deviation divides by their count."""

    def _table(self, pixels: Array, region: Region) -> Table:
        rows: list[list[str | float]] = []
        for index, name in enumerate(CHANNEL_NAMES[pixels.shape[2]]):
            values = (plane := pixels[..., index])[np.isfinite(plane)]
            values = values.view(np.uint8) if values.dtype == bool else values
            found = [math.nan] * 4
            if values.size:
                mean, deviation = values.mean(dtype=float), values.std(dtype=float)
                found = [each.item() for each in (mean, deviation, values.min(), values.max())]
            rows.append([name, values.size, *found])
        return Table(("channel", "count", "mean", "deviation", "minimum", "maximum"), rows)


class Profile(Selection):
    """The pixels nearest to a line, one for each step along its longer side."""

    def _table(self, pixels: Array, region: Region) -> Table:
        count = max(self.region[2:])
        places = np.rint(np.linspace(self.start, self.end, count)).astype(int)
        distances = np.linspace(0, math.dist(self.start, self.end), count)
        x, y = (places - region[:2]).T
        is_inside = (np.minimum(x, y) >= 0) & (x < region.width) & (y < region.height)
        values = pixels[y[is_inside], x[is_inside]]
        columns = distances[is_inside].round(3), places[is_inside], values * 1
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return Table(
            ("distance", "x", "y", *CHANNEL_NAMES[pixels.shape[2]]),
            [[distance, *place, *pixel] for distance, place, pixel in rows],
        )


@dataclass(frozen=True)
class ToneProposal(Probe):
    """Answers `stops` for Exposure, and the values of a Tone step that follows it."""

    before: Stack
    is_tone_mapped: bool

    is_lazy = True

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (sampled(Pane(panes[0].source, self.before), time),)

    def answer(self, results: Sequence[FullResult], *_: object) -> dict[str, float]:
        traits = results[0].traits
        values = channels.finite(results[0].read_native(Region(0, 0, *traits.size)))
        light = traits.encoding.decode(values[..., : traits.colours])
        levels = np.dstack([traits.encoding.luma(light), light.max(axis=2)])
        if traits.alpha and (visible := values[..., -1] > 0).any():
            levels = levels[visible]
        luminance, top = np.log2(levels.clip(2.0**_DARKEST, 2.0**-_DARKEST)).reshape(-1, 2).T
        black, dark, *middle = np.percentile(luminance, [1, 20, 30, 45, 60])
        headroom = _BRIGHTEST[self.is_tone_mapped] - np.percentile(top, 99)
        # Only part of the way, so that a night stays a night and snow stays white.
        wanted = _MIDDLE + _MAPPED_LIFT * self.is_tone_mapped - np.mean(middle)
        wanted *= 0.75 if wanted > 0 or self.is_tone_mapped else 0.3
        shift = np.clip(min(wanted, headroom + _RECOVERED[self.is_tone_mapped]), -3, 4)
        excess, shadows = shift - headroom, np.clip((_OPEN_SHADOW - dark - shift) / 3, 0, 0.7)
        proposal = {
            "stops": shift,
            "highlights": -np.clip(excess / (1.7 if self.is_tone_mapped else 0.8), 0, 0.8),
            "shadows": shadows,
            "whites": np.clip(-excess / 2, 0, 0.4),
            "blacks": -np.clip((black + shift + 2 * shadows - _DEEP_BLACK) / 3, 0, 0.6),
        }
        return {name: round(float(value), 2) + 0.0 for name, value in proposal.items()}
