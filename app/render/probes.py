"""The questions that the window's panels ask."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from culens.engine.base import FullResult, image_of
from culens.engine.scopes import VERTEX_BYTES, Scope
from culens.engine.sinks import Memory
from culens.files.colour import display_table
from culens.filters.framework.channels import as_rgb
from culens.model.colour import SRGB, Floats
from culens.model.errors import CulensError
from culens.model.image import Image, range_of
from culens.model.placement import Region
from culens.model.samples import Array
from culens.render.renderer import is_reducible
from culens.render.request import Pane, Probe

_SAMPLE_SIDE = 400


def sampled(pane: Pane, time: int) -> Pane:
    """On only so many of the source's pixels as a histogram or a thumbnail needs."""
    image = pane.source.frame(time)
    stride = int(math.sqrt(math.prod(image.pixels.shape[:2])) / _SAMPLE_SIDE)
    scale = 1 / stride if stride > 1 and is_reducible(image) else 1
    return pane._replace(scale=scale, is_sampled=True)


class Reading(NamedTuple):
    """Values at the image's own depth, shaped (height, width, channels)."""

    region: Region  # the part of the one asked for that lies inside the result
    result: Array
    source: Array  # or the reference
    difference: Array | None  # in the result's units, where the two have one colour space


@dataclass(frozen=True)
class Values(Probe):
    """Answers None outside the result, and for a preview, whose values are not the true ones."""

    region: Region

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (panes[0], panes[0].compared()) if panes[0].scale == 1 else ()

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
            return Reading(
                region, result, source, values[0][..., :shared] - values[1][..., :shared]
            )


@dataclass(frozen=True)
class ScopeVertices(Probe):
    scope: Scope

    @property
    def byte_count(self) -> int:
        return self.scope.vertex_count * VERTEX_BYTES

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
