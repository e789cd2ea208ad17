"""Turns a plan into the plan of one region of its result, which gets the same bits."""

from collections.abc import Callable, Container, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from culens.engine.masks.resample import Resample
from culens.engine.masks.stage import Stage
from culens.engine.node import (
    Apply,
    Cut,
    Key,
    Load,
    Node,
    Plan,
    Points,
    extent_of,
    image_of,
    key_of,
)
from culens.filters.framework.analysis import Analysis
from culens.filters.framework.geometry import Move, MovingFilter, copies_pixels, placement_of
from culens.filters.framework.parameters import Rows, table
from culens.filters.framework.traits import Traits
from culens.model.placement import Placement, Region

Cutter = Callable[[Any, Region], Any]  # gives a region of a source's pixels
Reads = list[tuple[Node, Region]]  # each input of a node, with the region that it gets of it


class _Moved(MovingFilter):
    """A crop, a flip or a right angle, from one tile to the next."""

    steps: Rows = table("matrix", (), "Those of a Move, then the result's size.", "pairs", bool)

    def result_traits(self, traits: Traits) -> Traits:
        width, height = map(int, self.steps[-1])
        return traits._replace(width=width, height=height)

    def move(self, traits: Traits) -> Move:
        return Move(*((int(x), int(y)) for x, y in self.steps[:-1]))


class Tile(NamedTuple):
    plan: Plan
    kept: Region  # of that plan's result, whose margin is of no use
    is_exact: bool  # false where a step runs with an analysis of an earlier picture

    @property
    def place(self) -> Region:
        """Of the kept part, in the whole result."""
        left, top, *_ = self.plan[-1].traits.whole
        return self.kept._replace(x=left + self.kept.x, y=top + self.kept.y)


def first_untileable(plan: Plan) -> Node | None:
    """The first step for which tiles save nothing."""
    from_source = {plan[0].key}
    for node in plan:
        if any(each.key in from_source for each in node.inputs):
            if not node.input_region(Region(0, 0, 1, 1)):
                return node
            from_source.add(node.key)
    return None


def extents(plan: Plan, region: Region) -> dict[Key, Region]:
    """Where each node must run for a region of the result. A source's is all that is read of it."""
    return _walk(plan, region, (), ())[0]


def _walk(
    plan: Plan, region: Region, cached: Container[Hashable], analysed: Container[Key]
) -> tuple[dict[Key, Region], dict[Key, Reads], set[Key]]:
    """The extents, what each node reads there, and the nodes that stay as they are."""
    reads: dict[Key, Reads] = {}
    # What must be right, and what must merely exist. Grids would add up if these were one.
    exact, found, whole = {plan[-1].key: region}, {plan[-1].key: region}, set[Key]()
    for node in reversed(plan):
        if node.key not in found:
            continue
        is_cached, needs = node.key in cached and node is not plan[-1], None
        if not is_cached and node.key not in whole:
            needs = node.input_region(exact[node.key], node.key in analysed)
        if not needs:
            whole.add(node.key)
            found[node.key] = _whole(node)
        elif not node.is_load:
            around = found[node.key] if _placement(node) else needs.region.union(found[node.key])
            found[node.key] = extent_of(around, needs.grid, node.traits.size)
        reads[node.key] = [] if is_cached else _reads(node, found[node.key])
        for index, (each, read) in enumerate(reads[node.key]):
            if not needs or (index and not _lines_up(node)):
                whole.add(each.key)
            right = (needs and needs.region.within(each.traits.size)) or read
            if each.key in found:
                right, read = right.union(exact[each.key]), read.union(found[each.key])
            exact[each.key], found[each.key] = right, read
    return found, reads, whole


def tile_of(
    plan: Plan,
    region: Region,
    cut: Cutter = lambda pixels, region: pixels[region.slices],
    cached: Container[Hashable] = (),
    analyses: Mapping[Key, tuple[Analysis, bool]] = {},
) -> Tile:
    """It starts from the whole results that are `cached`.

    Each of the `analyses` lets a node run in the tile, and comes with whether it is exact.
    """
    (found, reads, whole), is_exact = _walk(plan, region, cached, analyses), True
    nodes: dict[Key, Node] = {}
    parts: dict[Key, Node] = {}  # what each node has become

    def cut_from(node: Node, extent: Region) -> Node:
        if extent == (held := found[node.key]):
            return parts[node.key]
        operation, key = Cut(extent.relative_to(held)), key_of((parts[node.key].key, extent))
        made = Node(operation, (parts[node.key],), node.traits.in_tile(extent), key)
        return nodes.setdefault(key, made)

    # Whole nodes come with all that they are made of, in case the cache loses them.
    listed = set(whole)
    for node in reversed(plan):
        if node.key in listed:
            listed |= {each.key for each in node.inputs}
    for node in plan:
        parts[node.key] = node
        if node.key in listed:
            nodes[node.key] = node
        if node.key in whole or not (extent := found.get(node.key)):
            continue
        inputs = tuple([cut_from(each, read) for each, read in reads[node.key]])
        if inputs != node.inputs or extent != (0, 0, *node.traits.size):
            operation = _in_tile(node, extent, reads[node.key][0][1] if inputs else extent, cut)
            analysis, is_current = analyses.get(node.key, (None, True))
            if analysis and isinstance(operation, Apply):
                operation, is_exact = operation._replace(analysis=analysis), is_exact and is_current
            key = key_of((node.key, extent, analysis, *[each.key for each in inputs]))
            parts[node.key] = Node(
                operation, inputs, node.traits.in_tile(extent), key, node.indices
            )
        nodes.setdefault(parts[node.key].key, parts[node.key])
    return Tile([*nodes.values()], region.relative_to(found[plan[-1].key]), is_exact)


def _whole(node: Node) -> Region:
    return Region(0, 0, *node.traits.size)


def _placement(node: Node) -> Placement | None:
    """Of a node that moves pixels, in its first input."""
    if isinstance(operation := node.operation, Apply):
        return placement_of(operation.filter, node.inputs[0].traits)
    return operation.placement if isinstance(operation, Resample) else None


def _lines_up(node: Node) -> bool:
    """Whether it reads all its inputs at one place. A filter may read a further one anywhere."""
    return not isinstance(node.operation, Apply) or node.operation.is_confined


def _reads(node: Node, extent: Region) -> Reads:
    if _placement(node):
        needs, given = node.input_region(extent), node.inputs[0]
        extent = (needs and needs.region.within(given.traits.size)) or _whole(given)
    return [
        (each, _whole(each) if index and not _lines_up(node) else extent)
        for index, each in enumerate(node.inputs)
    ]


def _in_tile(node: Node, extent: Region, read: Region, cut: Cutter) -> Any:
    """The node's operation, from `read` of its input to `extent` of its result."""
    operation = node.operation
    if isinstance(operation, Load):
        image = image_of(node)
        held = Region(*image._metadata.window or (0, 0, 0, 0))  # Dask holds only a chunk
        return operation._replace(
            image=replace(image, pixels=cut(image.pixels, extent.relative_to(held)))
        )
    if isinstance(operation, Stage):
        return operation.in_tile(extent, read)
    if isinstance(operation, Points):
        steps = (step._replace(traits=step.traits.in_tile(extent)) for step in operation.steps)
        return operation._replace(steps=tuple(steps))
    if isinstance(operation, Apply) and copies_pixels(operation.filter, node.inputs[0].traits):
        return _move(_placement(node) or Placement(), extent, read)
    return operation


def _move(placement: Placement, extent: Region, read: Region) -> Apply:
    start = np.floor(placement.in_source(extent.x + 0.5, extent.y + 0.5)) - read[:2]
    return Apply(_Moved(steps=np.rint([start, *placement[1:3], extent[2:]]).tolist()))
