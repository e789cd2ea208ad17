"""The nodes of a plan, and the order in which they run."""

import math
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from culens.edit.step import Stack
from culens.engine.masks.graph import ImageReader, mask_coordinates
from culens.engine.masks.stage import Stage
from culens.filters.framework.area import AreaFilter
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import placement_of
from culens.filters.framework.inputs import Context
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import PointStep
from culens.filters.framework.traits import Traits
from culens.model.image import Image
from culens.model.placement import Box, Placement, Region

Value = TypeVar("Value")
# A region's corners lie on this grid, so that vectors and reduced pixels fall as in the whole.
_REGION_GRID = 64
# Beyond the reach: a thread that slides a sum along its run carries rounding from the run's start.
_REGION_SLACK = 16
_LARGEST_REGION = 0.5  # of the picture; a larger one saves less than its copies cost


class Load(NamedTuple):
    image: Image | None  # None in a plan that is only rehearsed
    # What the plan was made of, where it can be made again for a tile.
    stack: Stack | None = None
    read: ImageReader | None = None


class Points(NamedTuple):
    """Point filters that run as one pass. Without any it is a copy."""

    steps: tuple[PointStep, ...]
    mix: Mix | None = None  # set by `pending`, where the Mix that follows is fused into it


class Apply(NamedTuple):
    filter: Filter
    mix: Mix | None = None  # as for Points
    region: Region | None = None  # all that the filter must see, where the Mix's mask is small
    context: Context | None = None  # for a MultiInputFilter

    def named(self, inputs: Sequence[Value]) -> dict[str, Value]:
        """Of the values of its node's inputs, those that the filter has declared."""
        declared = self.context.inputs if self.context else ()
        return {name: inputs[at - len(declared)] for at, (name, _) in enumerate(declared)}


class Key:
    """Nodes with equal operations and input keys share one, and so give equal pixels."""


@dataclass(eq=False, slots=True)
class Node:
    operation: Load | Points | Apply | Mix | Stage
    # A Mix has the step's input, its mask if it has one, and its filter's result.
    # A filter with a fused Mix has the same without the last.
    # The inputs that a filter declares come after all these.
    inputs: tuple["Node", ...]
    traits: Traits  # of the result
    key: Key
    indices: tuple[int, ...] = ()  # of its steps in the stack

    @property
    def is_copy(self) -> bool:
        return isinstance(self.operation, Points) and not self.operation.steps

    @property
    def is_load(self) -> bool:
        return isinstance(self.operation, Load)

    @property
    def is_mask(self) -> bool:
        return isinstance(self.operation, Stage)

    @property
    def reach(self) -> int | None:
        """How far around a pixel it reads its inputs. None where any pixel can count."""
        if isinstance(self.operation, Apply):
            filter = self.operation.filter
            needs = filter._input_region(Region(0, 0, 1, 1), self.inputs[0].traits)
            is_local = needs and isinstance(filter, AreaFilter) and _REGION_GRID % needs.grid == 0
            return needs.region.width + needs.region.x - 1 if needs and is_local else None
        return None if self.is_mask else 0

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
        source = self
        while source.inputs:
            source = source.inputs[0]
        whole = source.traits.whole
        return mask_coordinates(Placement(whole[:2]).then(self.placement), whole[2:])


Plan = list[Node]  # the source is first, inputs come before their readers, and the result is last


def pending(
    nodes: Plan, cached: Container[Hashable] = (), wanted: Container[Key] = ()
) -> list[Node]:
    """What must run once the images are loaded, in order. The last node always does.

    A Mix fuses with its filter, unless that filter's own result is `cached` or `wanted`,
    or the filter reads a conversion of the Mix's input.
    """
    order: list[Node] = []
    needed = {nodes[-1].key}
    for node in reversed(nodes):
        if node.key in needed and not node.is_load and not (order and node.key in cached):
            if isinstance(node.operation, Mix):
                above = node.inputs[-1]
                is_apart = above.key in cached or above.key in wanted
                if not is_apart and above.inputs[0] is node.inputs[0]:
                    node = _fused(node, node.operation)
            order.append(node)
            needed.update([each.key for each in node.inputs])
    return order[::-1]


def _fused(node: Node, mix: Mix) -> Node:
    inputs, above = node.inputs[:-1], node.inputs[-1]
    operation = above.operation
    assert isinstance(operation, Apply | Points)
    if isinstance(operation, Apply) and len(inputs) > 1 and (reach := above.reach) is not None:
        operation = operation._replace(region=_region(inputs[1], reach))
    inputs += above.inputs[1:]
    return Node(operation._replace(mix=mix), inputs, node.traits, node.key, above.indices)


def _region(mask: Node, reach: int) -> Region | None:
    """Around all that a filter of this reach needs for the mask's area. None if that is large."""
    box, size, margin = _box(mask) or (0, 0, 0, 0), mask.traits.size, reach + _REGION_SLACK
    left, top = (math.floor((side - margin) / _REGION_GRID) * _REGION_GRID for side in box[:2])
    right, bottom = (math.ceil((side + margin) / _REGION_GRID) * _REGION_GRID for side in box[2:])
    region = Region(left, top, right - left, bottom - top).within(size)
    is_small = region and region.width * region.height <= _LARGEST_REGION * math.prod(size)
    return region if is_small else None


def _box(node: Node) -> Box | None:
    if isinstance(node.operation, Stage):
        return node.operation.box([_box(each) for each in node.inputs])
    return 0, 0, *node.traits.size
