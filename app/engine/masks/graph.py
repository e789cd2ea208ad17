"""Which stages make a mask."""

import math
from collections.abc import Callable
from typing import Protocol, TypeVar

from culens.edit.masks import ArrayPart, Brush, FilePart, Mask, Part, Range
from culens.engine.masks.combine import Combine
from culens.engine.masks.feather import Feather
from culens.engine.masks.paint import Paint
from culens.engine.masks.resample import Resample
from culens.engine.masks.snap import Snap
from culens.engine.masks.stage import Stage
from culens.filters.framework.inputs import Input
from culens.filters.framework.traits import Traits
from culens.model.colour import Encoding
from culens.model.image import Image, Metadata
from culens.model.placement import Placement, Size

Node = TypeVar("Node")
# Gives what goes with the frame of that description; grey for a mask. Raises CulensError.
ImageReader = Callable[[FilePart | ArrayPart | Input, Metadata], Image]
_ANY_PLANE = FilePart("plane")


class Graph(Protocol[Node]):
    source_size: Size
    traits: Traits  # of the picture so far
    placement: Placement  # of that in the source

    def stage(self, stage: Stage, *inputs: Node) -> Node: ...

    def picture(self) -> Node: ...

    def load(self, part: FilePart | ArrayPart) -> tuple[Node, Size, Image | None]: ...


def add_mask(graph: Graph[Node], mask: Mask, encoding: Encoding) -> Node:
    """Only a mask that reads the picture depends on it, so other drags leave it in the cache."""
    size = graph.traits.size
    coordinates = mask_coordinates(graph.placement, graph.source_size)
    inputs = [plane for part in mask.parts for plane in _plane_of(graph, part, coordinates)]
    has_range = any(isinstance(part, Range) for part in mask.parts)
    inputs += [graph.picture()] if has_range else []
    inverts_last = mask.invert and bool(mask.refine or mask.feather)
    inverts = mask.invert and not inverts_last
    combine = Combine(size, coordinates, mask.parts, inverts, encoding if has_range else None)
    node = graph.stage(combine, *inputs)
    if mask.refine or mask.feather:
        across, down = coordinates.pixel_sides(1, 1)
    if mask.refine:
        snap = Snap(size, mask.refine, 1 / math.sqrt(across * down), encoding.is_linear)
        node = graph.stage(snap, node, graph.picture())
    if mask.feather:
        node = graph.stage(Feather(size, (mask.feather / across, mask.feather / down)), node)
    return graph.stage(inversion(size), node) if inverts_last else node


def inversion(size: Size) -> Stage:
    return Combine(size, Placement(), (_ANY_PLANE,), invert=True)


def mask_coordinates(placement: Placement, source_size: Size) -> Placement:
    """From a map to the source's pixels, the map to those over its long edge."""
    unit = 1 / max(source_size)
    return placement.scaled(unit, unit)


def _plane_of(graph: Graph[Node], part: Part, coordinates: Placement) -> list[Node]:
    size = graph.traits.size
    if isinstance(part, Brush):
        earlier = part.strokes[:-1]
        before = [graph.stage(Paint(size, coordinates, earlier))] if earlier else []
        return [graph.stage(Paint(size, coordinates, part.strokes, len(earlier)), *before)]
    if isinstance(part, FilePart | ArrayPart):
        node, (width, height), image = graph.load(part)
        stretch = width / graph.source_size[0], height / graph.source_size[1]
        return [graph.stage(Resample(size, graph.placement.scaled(*stretch), image), node)]
    return []
