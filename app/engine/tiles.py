"""Cuts a stack's work into tiles that join without seams."""

import math
from typing import NamedTuple

import numpy as np

from culens.edit.masks import Mask
from culens.edit.step import Stack, Step
from culens.engine.masks.snap import Snap
from culens.filters.framework.filter import Needs
from culens.filters.framework.geometry import Move, MovingFilter, placement_of
from culens.filters.framework.parameters import Rows, table
from culens.filters.framework.placed import PlacedFilter
from culens.filters.framework.traits import Traits
from culens.model.errors import UsageError
from culens.model.image import Window
from culens.model.placement import Placement, Region

# Corners lie on this grid, so that vectors and reduced pixels fall as in the whole.
_GRID = 64
_SLACK = 16  # a thread that slides a sum along its run carries rounding from the run's start
_FEATHER_SIGMAS = 7


class _Moved(MovingFilter):
    """A crop, a flip or a right angle, from one tile to the next."""

    steps: Rows = table("matrix", (), "Those of a Move.", "vectors", bool)
    place: Rows = table("matrix", (), "The result's size, and its Window.", "pairs", bool)

    def result_traits(self, traits: Traits) -> Traits:
        width, height, *window = (int(number) for row in self.place for number in row)
        return traits._replace(width=width, height=height, window=Window(*window))

    def move(self, traits: Traits) -> Move:
        return Move(*((int(x), int(y)) for x, y in self.steps))


class _Stretch(NamedTuple):
    """The steps from one that moves pixels up to the next."""

    placement: Placement  # of its picture in that of the one before
    traits: Traits
    steps: Stack = ()
    margin: int = 0
    grid: int = 1


class Tile(NamedTuple):
    source: Region  # all that the stack must see
    window: Window  # for the source's metadata
    stack: Stack
    kept: Region  # of that stack's result


class Tiling:
    def __init__(self, stack: Stack, traits: Traits) -> None:
        """Raises UsageError for a step that needs the whole picture."""
        self._stretches = [_Stretch(Placement(), traits)]
        self._long_edge = max(traits.size)
        self.traits = traits  # of the result
        for number, step in enumerate(stack, 1):
            if not self._add(step):
                raise UsageError(
                    f"step {number}: {step.filter.name} needs the whole picture at once, "
                    "so it cannot run in chunks"
                )

    def tile(self, wanted: Region) -> Tile:
        """For a region of the result."""
        regions, needed = [], wanted
        for stretch in reversed(self._stretches):
            regions.append(needed := _grown(needed, stretch))
            needed = _in_source(needed, stretch.placement)
        stack, before = self._stretches[0].steps, regions[-1]
        for stretch, own in zip(self._stretches[1:], regions[-2::-1], strict=True):
            x, y = map(math.floor, stretch.placement.in_source(own.x + 0.5, own.y + 0.5))
            steps = (x - before.x, y - before.y), *np.rint(stretch.placement[1:3]).tolist()
            moved = _Moved(steps=steps, place=(own[2:], own[:2], stretch.traits.size))
            stack, before = (*stack, Step(moved), *stretch.steps), own
        window = Window(*regions[-1][:2], *self._stretches[0].traits.size)
        kept = wanted._replace(x=wanted.x - before.x, y=wanted.y - before.y)
        return Tile(regions[-1], window, stack, kept)

    def _add(self, step: Step) -> bool:
        last, filter, traits = self._stretches[-1], step.filter, self.traits
        self.traits = filter.result_traits(traits) if step.enabled else traits
        if placement := step.enabled and placement_of(filter, traits):
            self._stretches.append(_Stretch(placement, self.traits))
            return placement.is_one_to_one and step.opacity == 1
        if isinstance(filter, PlacedFilter):
            filter = filter._placed(Placement().scaled(1 / self._long_edge, 1 / self._long_edge))
        pixel = Region(0, 0, 1, 1)
        needs = filter._input_region(pixel, traits) if step.enabled else Needs(pixel)
        if needs is None:
            return False
        reach, grid = needs.region.x + needs.region.width - 1, needs.grid
        if isinstance(mask := step.mask, Mask):
            reach += math.ceil(_FEATHER_SIGMAS * mask.feather * self._long_edge)
            if mask.refine:
                snap = Snap(traits.size, mask.refine, self._long_edge, False)
                reach, grid = reach + snap.reach, math.lcm(grid, snap.factor)
        if reach:
            last = last._replace(
                margin=last.margin + reach + _SLACK, grid=math.lcm(last.grid, grid, _GRID)
            )
        self._stretches[-1] = last._replace(steps=(*last.steps, step))
        return True


def _grown(region: Region, stretch: _Stretch) -> Region:
    (x, y, width, height), margin, grid = region, stretch.margin, stretch.grid
    left, top = ((side - margin) // grid * grid for side in (x, y))
    right, bottom = (-(-(side + margin) // grid) * grid for side in (x + width, y + height))
    return Region(left, top, right - left, bottom - top).within(stretch.traits.size) or region


def _in_source(region: Region, placement: Placement) -> Region:
    x, y, width, height = region
    corners = np.rint(placement.in_source(np.array([x, x + width]), np.array([y, y + height])))
    (left, right), (top, bottom) = np.sort(corners).astype(int).tolist()
    return Region(left, top, right - left, bottom - top)
