"""Turns a plan into the plan of one region of its result, which gets the same bits."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from culens.engine.base import image_of
from culens.engine.masks.paint import Paint
from culens.engine.masks.resample import Resample
from culens.engine.masks.stage import Stage
from culens.engine.node import Apply, Key, Load, Node, Plan, Points, extent_of
from culens.filters.framework.geometry import Move, MovingFilter, placement_of
from culens.filters.framework.parameters import Rows, table
from culens.filters.framework.traits import Traits
from culens.model.placement import Placement, Region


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
    # What must be right, and what must merely exist. Grids would add up if these were one.
    exact, found = {plan[-1].key: region}, {plan[-1].key: region}
    for node in reversed(plan):
        if node.key not in found or node.is_load:
            continue
        needs = node.input_region(exact[node.key])
        if not needs:
            found[node.key] = _whole(node)
        else:
            around = found[node.key] if _placement(node) else needs.region.union(found[node.key])
            found[node.key] = extent_of(needs._replace(region=around), node.traits.size)
        for index, (each, read) in enumerate(_reads(node, found[node.key])):
            is_asked = not index or _lines_up(node)
            right = (needs and is_asked and needs.region.within(each.traits.size)) or read
            exact[each.key] = right.union(exact.get(each.key, right))
            found[each.key] = read.union(found.get(each.key, read))
    return found


def tile_of(
    plan: Plan,
    region: Region,
    cut: Callable[[Any, Region], Any] = lambda pixels, region: pixels[region.slices],
) -> Tile:
    """`cut` gives a region of a source's pixels."""
    found, nodes = extents(plan, region), dict[Key, Node]()

    @functools.cache
    def part(node: Node, extent: Region) -> Node:
        # A cut in mid-plan would change the type that these two are stored in.
        if extent != found[node.key] and not isinstance(node.operation, Load | Paint):
            made = _cut(part(node, found[node.key]), found[node.key], extent)
        else:
            reads = _reads(node, extent)
            inputs = tuple(part(each, read) for each, read in reads)
            if extent == _whole(node) and inputs == node.inputs:
                made = node
            elif isinstance(load := node.operation, Load):
                image = image_of(node)
                held = Region(*image._metadata.window or (0, 0, 0, 0))  # Dask holds only a chunk
                image = replace(image, pixels=cut(image.pixels, extent.relative_to(held)))
                made = Node(load._replace(image=image), (), node.traits.in_tile(extent), Key())
            else:
                operation = _in_tile(node, extent, reads[0][1] if reads else extent)
                made = Node(operation, inputs, node.traits.in_tile(extent), Key(), node.indices)
        return nodes.setdefault(made.key, made)

    # In order, so that the recursion stays shallow however long the stack is.
    for node in plan:
        if node.key in found and (node is plan[0] or not node.is_load):
            part(node, found[node.key])
    return Tile([*nodes.values()], region.relative_to(found[plan[-1].key]))


def _whole(node: Node) -> Region:
    return Region(0, 0, *node.traits.size)


def _placement(node: Node) -> Placement | None:
    """Of a node that moves pixels, in its first input."""
    if isinstance(operation := node.operation, Apply):
        return placement_of(operation.filter, node.inputs[0].traits)
    return operation.placement if isinstance(operation, Resample) else None


def _lines_up(node: Node) -> bool:
    """Whether it reads all its inputs at one place. A filter may read a further one anywhere."""
    return not isinstance(node.operation, Apply)


def _reads(node: Node, extent: Region) -> list[tuple[Node, Region]]:
    """Each input, with the region that the node gets of it."""
    if _placement(node):
        needs, given = node.input_region(extent), node.inputs[0]
        extent = (needs and needs.region.within(given.traits.size)) or _whole(given)
    return [
        (each, _whole(each) if index and not _lines_up(node) else extent)
        for index, each in enumerate(node.inputs)
    ]


def _in_tile(node: Node, extent: Region, read: Region) -> Any:
    """The node's operation, from `read` of its input to `extent` of its result."""
    operation = node.operation
    if isinstance(operation, Stage):
        return operation.in_tile(extent, read)
    if isinstance(operation, Points):
        steps = (step._replace(traits=step.traits.in_tile(extent)) for step in operation.steps)
        return operation._replace(steps=tuple(steps))
    if placement := _placement(node):
        return _move(placement, extent, read)
    return operation


def _move(placement: Placement, extent: Region, read: Region) -> Apply:
    start = np.floor(placement.in_source(extent.x + 0.5, extent.y + 0.5)) - read[:2]
    return Apply(_Moved(steps=np.rint([start, *placement[1:3], extent[2:]]).tolist()))


def _cut(node: Node, held: Region, extent: Region) -> Node:
    if node.is_mask:
        stage = Resample(extent[2:], Placement(extent.relative_to(held)[:2]))
        return Node(stage, (node,), stage.traits, Key())
    return Node(_move(Placement(), extent, held), (node,), node.traits.in_tile(extent), Key())
