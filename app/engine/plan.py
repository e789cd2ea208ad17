"""Turns a stack into the graph of nodes that both engines evaluate."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakValueDictionary

from culens.errors import FilterError
from culens.filters.framework.area import AreaFilter
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import copies_pixels, placement_of
from culens.filters.framework.mix import Mix
from culens.filters.framework.placed import PlacedFilter
from culens.filters.framework.point import PointFilter, PointStep
from culens.filters.framework.traits import Traits
from culens.image import MOST_PIXELS, Image
from culens.placement import Picks, Placement
from culens.stack import Stack, Step

# A kernel's arguments must fit in 4 KB.
_MOST_FUSED = 16


class Load(NamedTuple):
    image: Image | None  # None in a plan that is only rehearsed


class Points(NamedTuple):
    """Point filters that run as one pass. Without any it is a copy."""

    steps: tuple[PointStep, ...]


class Apply(NamedTuple):
    filter: Filter
    mix: Mix | None = None  # set by `pending`, where the Mix that follows is fused into it


class Key:
    """Nodes with equal operations and input keys share one, and so give equal pixels."""


_keys: WeakValueDictionary[Hashable, Key] = WeakValueDictionary()


@dataclass(eq=False, slots=True)
class Node:
    operation: Load | Points | Apply | Mix
    inputs: tuple["Node", ...]  # a Mix has the step's input, and then its filter's result
    traits: Traits  # of the result
    key: Key
    indices: tuple[int, ...] = ()  # of its steps in the stack

    @property
    def is_copy(self) -> bool:
        return isinstance(self.operation, Points) and not self.operation.steps

    @property
    def reach(self) -> int | None:
        """How far around a pixel it reads its inputs. None where any pixel can count."""
        if isinstance(self.operation, Apply):
            filter = self.operation.filter
            return filter._reach(self.inputs[0].traits) if isinstance(filter, AreaFilter) else None
        return 0

    @property
    def placement(self) -> Placement:
        """The map from its result back to the source."""
        node, whole = self, Placement()
        while node.inputs:
            operation, node = node.operation, node.inputs[-1]
            if isinstance(operation, Apply) and (
                own := placement_of(operation.filter, node.traits)
            ):
                whole = own.then(whole)
        return whole

    @property
    def coordinates(self) -> Placement:
        """The map from its result to mask coordinates: the source's, over its long edge."""
        source = self
        while source.inputs:
            source = source.inputs[0]
        unit = 1 / max(source.traits.size)
        return Placement(across=(unit, 0), down=(0, unit)).then(self.placement)


Plan = list[Node]  # inputs come before the nodes that read them, and the result is last


def plan(stack: Stack, traits: Traits, image: Image | None = None) -> Plan:
    """Raises FilterError or UsageError for a step that cannot run."""
    nodes = [Node(Load(image), (), traits, _key(image, traits))]
    points: dict[int, PointStep] = {}

    def end_points() -> None:
        if running := [stack[index] for index in points if stack[index].enabled]:
            key = _key(nodes[-1].key, *[(step, step.filter.revision()) for step in running])
            steps = Points(tuple(points.values()))
            nodes.append(Node(steps, (nodes[-1],), traits, key, tuple(points)))
        points.clear()

    for index, step in enumerate(stack):
        filter, result = step.filter, _result_of(step, traits)
        if isinstance(filter, PointFilter) and (step.enabled or not _reads_a_file(filter)):
            if len(points) == _MOST_FUSED:
                end_points()
            # A step that is off stays in its run, so that switching it compiles nothing.
            points[index] = PointStep(filter, Mix(step.opacity * step.enabled), traits)
        elif step.enabled:
            end_points()
            below = nodes[-1]
            if isinstance(filter, PlacedFilter):
                filter = filter._placed(below.coordinates)
            key = _key(below.key, filter, filter.revision())
            nodes.append(above := Node(Apply(filter), (below,), result, key, (index,)))
            if step.opacity < 1:
                mix = Mix(step.opacity)
                nodes.append(Node(mix, (below, above), result, _key(key, mix)))
        traits = result
    end_points()
    if len(nodes) == 1:
        nodes.append(Node(Points(()), (nodes[0],), traits, _key(nodes[0].key)))
    return nodes


def pending(
    nodes: Plan, cached: Container[Hashable] = (), wanted: Container[Key] = ()
) -> list[Node]:
    """What must run once the sources are loaded, in order. The last node always does.

    A Mix fuses with its filter, unless that filter's own result is `cached` or `wanted`.
    """
    order: list[Node] = []
    needed = {nodes[-1].key}
    for node in reversed(nodes):
        if node.key in needed and node.inputs and not (order and node.key in cached):
            above, mix = node.inputs[-1], node.operation
            if isinstance(mix, Mix) and above.key not in cached and above.key not in wanted:
                assert isinstance(above.operation, Apply)
                node = replace(above, operation=above.operation._replace(mix=mix), key=node.key)
            order.append(node)
            needed.update([each.key for each in node.inputs])
    return order[::-1]


def result_traits(stack: Stack, traits: Traits) -> Traits:
    """The size and channels that a stack gives. Reads no file, so the GUI thread may ask."""
    for step in stack:
        traits = _result_of(step, traits)
    return traits


def picks_of(nodes: Plan) -> Picks | None:
    """Where a plan only copies pixels, which ones. Floats could not hold every type's values."""
    picks = Placement().picks(nodes[0].traits.size)
    for node in nodes[1:]:
        operation, traits = node.operation, node.inputs[0].traits
        if isinstance(operation, Apply) and copies_pixels(operation.filter, traits):
            placement = placement_of(operation.filter, traits) or Placement()
            picks = picks.then(placement.picks(node.traits.size))
        elif not node.is_copy:
            return None
    return picks


def _key(*parts: Hashable) -> Key:
    """Interned, so that comparing two costs the same however long the stack is."""
    return _keys.setdefault(parts, Key())


def _reads_a_file(filter: Filter) -> bool:
    return any(parameter.kind == "path" for parameter in filter.parameters)


def _result_of(step: Step, traits: Traits) -> Traits:
    result = step.filter.result_traits(traits) if step.enabled else traits
    if result is not traits and result.size != traits.size:
        name, size = step.filter.name, f"{result.width}×{result.height}"
        if result.width * result.height > MOST_PIXELS:
            raise FilterError(f"{name}: {size} is past the limit of {MOST_PIXELS // 10**6} MP")
        if step.opacity < 1:
            raise FilterError(
                f"{name}: opacity must be 1, because the step changes the size to {size}"
            )
    return result
