"""The questions that the Measure panel asks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from culens.engine.base import FullResult, image_of
from culens.engine.measuring.questions import Survey
from culens.model.missing import with_nan
from culens.model.placement import Region
from culens.model.samples import Array
from culens.render.request import Pane, Probe

Pixel = tuple[int, int]
CHANNEL_NAMES = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}
# The host takes longer over more than these than a frame may, so they wait for the drag's end.
MOST_LIVE_PIXELS = 300_000


class Scores(NamedTuple):
    psnr: float
    ssim: float
    flip: float


class Table(NamedTuple):
    headings: tuple[str, ...]
    rows: list[list[str | float]]


@dataclass(frozen=True)
class _Exact(Probe):
    """Answers None for a preview, whose values are not the true ones."""

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (panes[0],) if panes[0].scale == 1 else ()


@dataclass(frozen=True)
class Scoring(Probe):
    is_lazy: bool = False

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (panes[0], panes[0].compared()) if panes[0].scale == 1 else ()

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
                numbers = (
                    values.mean(dtype=float),
                    values.std(dtype=float),
                    values.min(),
                    values.max(),
                )
                found = [number.item() for number in numbers]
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
