"""The nodes of a plan, and the order in which they run."""

import functools
import math
import weakref
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from culens.edit.step import Stack
from culens.engine.masks.stage import Stage
from culens.filters.framework import missing
from culens.filters.framework.analysis import Analysis
from culens.filters.framework.area import AreaFilter
from culens.filters.framework.filter import Filter, Needs
from culens.filters.framework.geometry import GeometryFilter, placement_of
from culens.filters.framework.inputs import Context
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import PointStep
from culens.filters.framework.traits import Traits
from culens.model.image import Image
from culens.model.placement import Box, Placement, Region, Size

Value = TypeVar("Value")
# Tiles span whole vectors, so that OpenCV and kernels round each column as in the whole.
_VECTOR_PIXELS = 64
_LARGEST_REGION = 0.5  # of the picture; a larger one saves less than its copies cost


class Load(NamedTuple):
    image: Image | None  # None in a plan that is only rehearsed
    stack: Stack = ()  # what the plan was made of


class Points(NamedTuple):
    """Point filters that run as one pass. Without any it is a copy."""

    steps: tuple[PointStep, ...]
    mix: Mix | None = None  # set by `pending`, where the Mix that follows is fused into it


class Apply(NamedTuple):
    filter: Filter
    mix: Mix | None = None  # as for Points
    region: Region | None = None  # all that the filter must see, where the Mix's mask is small
    context: Context | None = None  # for a MultiInputFilter
    analysis: Analysis | None = None  # of the whole picture, for a tile
    is_confined: bool = False  # it reads the mask, its node's second input, as a blur does

    def named(self, inputs: Sequence[Value]) -> dict[str, Value]:
        """Of the values of its node's inputs, those that the filter has declared."""
        declared = self.context.inputs if self.context else ()
        return {name: inputs[at - len(declared)] for at, (name, _) in enumerate(declared)}


class Cut(NamedTuple):
    """A region of its input, in the type that the input is stored in."""

    region: Region


Operation = Load | Points | Apply | Mix | Stage | Cut


class Key:
    """Nodes with equal operations and input keys share one, and so give equal pixels."""

    __slots__ = ("__weakref__",)


# A WeakValueDictionary would run Python code for each key that comes or goes.
_keys: dict[Hashable, weakref.ref[Key]] = {}


def key_of(identity: Hashable) -> Key:
    """It is interned, so that comparing two costs the same however long the stack is."""
    if not ((known := _keys.get(identity)) and (key := known())):
        _keys[identity] = weakref.ref(key := Key(), functools.partial(_keys.pop, identity))
    return key


@dataclass(eq=False, slots=True)
class Node:
    operation: Operation
    # A Mix has the step's input, its mask if it has one, and its filter's result.
    # A filter with a fused Mix has the same without the last.
    # The inputs that a filter declares come after all these.
    inputs: tuple["Node", ...]
    traits: Traits  # of the result
    key: Key
    indices: tuple[int, ...] = ()  # of its steps in the stack
    is_load: bool = field(init=False)
    is_mask: bool = field(init=False)

    def __post_init__(self) -> None:
        kind = type(self.operation)
        self.is_load = kind is Load
        self.is_mask = self.inputs[0].is_mask if kind is Cut else issubclass(kind, Stage)

    @property
    def is_copy(self) -> bool:
        return isinstance(self.operation, Points) and not self.operation.steps

    @property
    def uncut(self) -> "Node":
        return self.inputs[0] if isinstance(self.operation, Cut) else self

    @property
    def given(self) -> Traits:
        """What its filter is told."""
        traits, operation = self.inputs[0].traits, self.operation
        if (
            self.traits.window
            and isinstance(operation, Apply)
            and isinstance(operation.filter, GeometryFilter)
        ):
            return traits.in_tile(traits.extent)._replace(made=self.traits.extent)
        return traits

    @property
    def source(self) -> "Node":
        node = self
        while node.inputs:
            node = node.inputs[0]
        return node

    @property
    def can_run_in_region(self) -> bool:
        """Whether a small mask may spare it the rest of the picture."""
        filter = self.operation.filter if isinstance(self.operation, Apply) else None
        is_area = isinstance(filter, AreaFilter) and not isinstance(filter, GeometryFilter)
        return is_area and not self.traits.window and bool(self.input_region(Region(0, 0, 1, 1)))

    @property
    def has_analysis(self) -> bool:
        return isinstance(self.operation, Apply) and self.operation.filter._has_analysis

    @property
    def analysed_values(self) -> Hashable:
        """Those that its analysis depends on. None unless an analysis lets it run in a tile."""
        needs = self.has_analysis and self.input_region(Region(0, 0, 1, 1), is_analysed=True)
        return needs.analysis if needs else None

    def input_region(self, region: Region, is_analysed: bool = False) -> Needs | None:
        """What a region of its result depends on. None if that is the whole picture."""
        if isinstance(operation := self.operation, Apply):
            needs = missing.input_region(operation.filter, region, self.inputs[0].traits)
            return needs if needs and (is_analysed or needs.analysis is None) else None
        return operation.input_region(region) if isinstance(operation, Stage) else Needs(region)

    @property
    def placement(self) -> Placement:
        """The map from a picture back to the source."""
        node, whole = self, Placement()
        while node.inputs:
            operation = node.operation
            node = node.inputs[-1 if isinstance(operation, Mix) else 0]
            if isinstance(operation, Apply) and (
                own := placement_of(operation.filter, node.traits)
            ):
                whole = own.then(whole)
        return whole

    @property
    def coordinates(self) -> Placement:
        """The map from a picture to mask coordinates."""
        return mask_coordinates(self.placement, self.source.traits.size)


Plan = list[Node]  # the source is first, inputs come before their readers, and the result is last


def image_of(node: Node) -> Image:
    assert isinstance(node.operation, Load)
    assert node.operation.image
    return node.operation.image


def pending(
    nodes: Plan, cached: Container[Hashable] = (), wanted: Container[Key] = ()
) -> list[Node]:
    """What must run once the images are loaded, in order. The last node always does.

    A Mix fuses with its filter, unless that filter's own result is `cached` or `wanted`,
    or the filter reads other than the Mix's input: a conversion, or a tile with a margin.
    """
    order: list[Node] = []
    needed = {nodes[-1].key}
    for node in reversed(nodes):
        if node.key in needed and not node.is_load and not (order and node.key in cached):
            if isinstance(node.operation, Mix):
                above = node.inputs[-1]
                is_apart = above.key in cached or above.key in wanted
                # A filter that reads a mask which its Mix lacks has more inputs than they share.
                is_apart = is_apart or above.inputs[-1].is_mask > node.inputs[1].is_mask
                if not is_apart and above.inputs[0] is node.inputs[0]:
                    node = _fused(node, node.operation)
            order.append(node)
            needed |= {each.key for each in node.inputs}
    return order[::-1]


def extent_of(region: Region, grid: int, size: Size) -> Region:
    """The tile to run on, in a picture of this size."""
    # OpenCV takes another way for a sliver at the right edge.
    if (lack := region.x - (size[0] - _VECTOR_PIXELS)) > 0:
        region = region._replace(x=region.x - lack, width=region.width + lack)
    return region.aligned(math.lcm(grid, _VECTOR_PIXELS), grid).within(size) or Region(0, 0, 1, 1)


def _fused(node: Node, mix: Mix) -> Node:
    inputs, above = node.inputs[:-1], node.inputs[-1]
    if isinstance(operation := above.operation, Points):
        return Node(Points(operation.steps, mix), inputs, node.traits, node.key, above.indices)
    assert isinstance(operation, Apply)
    operation = operation._replace(
        mix=mix, region=_region(above, inputs[1]) if inputs[1:] else None
    )
    inputs += tuple([each for each in above.inputs[1:] if not each.is_mask])
    return Node(operation, inputs, node.traits, node.key, above.indices)


def _region(step: Node, mask: Node) -> Region | None:
    """All that a filter needs for its mask's area. None if that is large."""
    if not step.can_run_in_region:
        return None
    box, size = _box(mask) or (0, 0, 0, 0), mask.traits.size
    left, top, right, bottom = *map(math.floor, box[:2]), *map(math.ceil, box[2:])
    needs = step.input_region(Region(left, top, right - left, bottom - top))
    region = needs and extent_of(needs.region, needs.grid, size)
    is_small = region and region.width * region.height <= _LARGEST_REGION * math.prod(size)
    return region if is_small else None


def _box(node: Node) -> Box | None:
    if isinstance(node.operation, Stage):
        return node.operation.box([_box(each) for each in node.inputs])
    return 0, 0, *node.traits.size


@functools.lru_cache(maxsize=64)
def mask_coordinates(placement: Placement, source_size: Size) -> Placement:
    """From a map to the source's pixels, the map to those over its long edge."""
    unit = 1 / max(source_size)
    return placement.scaled(unit, unit)
