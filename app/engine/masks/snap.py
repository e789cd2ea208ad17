"""A mask's `refine`: a guided filter, solved at a size that suits its radius."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from culens.edit.masks import Refine
from culens.engine.masks import guiding
from culens.engine.masks.stage import Stage, grown
from culens.filters.algorithms import blocks
from culens.filters.framework import channels
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.filter import Needs
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.strips import fill_rows, in_strips, strip_rows
from culens.model.placement import Box, Region
from culens.model.samples import FLOAT32, Array

_SOLVED_EDGE = 1024
_WIDEST_RADIUS = 8  # in reduced pixels; a wider window is solved at a smaller size


@dataclass(frozen=True)
class Snap(Stage):
    """Its inputs are the plane and the picture."""

    refine: Refine
    long_edge: float  # the source's, in this picture's pixels
    is_linear: bool
    origin: tuple[int, int] = (0, 0)  # of a tile

    @property
    def factor(self) -> int:
        needed = math.ceil(self.refine.radius * self.long_edge / _WIDEST_RADIUS)
        return min(max(1, round(self.long_edge / _SOLVED_EDGE), needed), max(self.size))

    @property
    def _radius(self) -> int:
        radius = round(self.refine.radius * self.long_edge / self.factor)
        return min(max(1, radius), _WIDEST_RADIUS)

    @property
    def reach(self) -> int:
        return (2 * self._radius + 2) * self.factor

    def box(self, inputs: Sequence[Box | None]) -> Box | None:
        return self.whole if self.refine.contrast < 1 else grown(inputs[0], self.reach, self.reach)

    def input_region(self, region: Region) -> Needs:
        return Needs(region.grown(self.reach), self.factor)

    def in_tile(self, extent: Region, read: Region) -> Self:
        return replace(self, size=extent[2:], origin=extent[:2])

    def on_cpu(self, inputs: Sequence[Array]) -> Array:
        factor, (width, height) = self.factor, self.size
        guide = in_strips(partial(guiding.colours, is_linear=self.is_linear), inputs[1])
        given = guide, channels.converted(inputs[0], FLOAT32)
        colour, plane = (blocks.reduced(each, factor).astype(float) for each in given)
        fits = guiding.fitted(colour, plane, self._radius, self.refine.epsilon)
        fits = blocks.enlarged(fits, factor, slice(0, height), slice(0, width))

        def strip(top: int, bottom: int) -> Array:
            return guiding.applied(fits[top:bottom], guide[top:bottom], self.refine.contrast)

        return fill_rows(height, strip_rows(width), strip)

    def on_cuda(self, gpu: Gpu, inputs: Sequence[Surface], target: Picture) -> None:
        factor, guide = self.factor, guiding.guide_on_cuda(inputs[1], self.traits, self.is_linear)
        small = gpu.scratch(size := blocks.reduced_size(self.size, factor), 4)
        gpu.launch(guiding.REDUCE, size, guide=guide, plane=inputs[0], target=small, factor=factor)
        guiding.fit_on_cuda(gpu, small, self._radius, self.refine.epsilon)
        guiding.apply_on_cuda(gpu, small, guide, target, factor, self.refine.contrast, self.origin)
