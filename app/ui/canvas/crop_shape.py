"""What a drag makes of a crop's rectangle. It stays inside the image and is never empty."""

import math

from culens.model.placement import Region
from culens.ui.canvas.view import Point

# For each axis, the side that is held: -1 for left or top, 1 for right or bottom, 0 for neither.
Handle = tuple[int, int]
Bounds = tuple[int, int]


def moved(start: Region, shift: Point, bounds: Bounds) -> Region:
    return _placed((start.x + shift[0], start.y + shift[1]), (start.width, start.height), bounds)


def resized(
    start: Region, handle: Handle, shift: Point, aspect: float | None, bounds: Bounds
) -> Region:
    """The opposite side stays. Dragging past it turns the rectangle over."""
    anchors, lengths, rooms, leads = [], [], [], []
    for axis, side in enumerate(handle):
        low, length = start[axis], start[axis + 2]
        anchor = low + length * (1 - side) / 2
        reach = side * length + shift[axis] if side else length
        # The share of the new length that lies before the anchor.
        lead = 0.5 if not side else float(reach < 0)
        anchors.append(anchor)
        lengths.append(abs(reach))
        rooms.append(bounds[axis] if not side else anchor if lead else bounds[axis] - anchor)
        leads.append(lead)
    if aspect:
        wanted = max(lengths[0] * bool(handle[0]), lengths[1] * aspect * bool(handle[1]))
        width = min(wanted, rooms[0], rooms[1] * aspect)
        size = width, width / aspect
    else:
        size = min(lengths[0], rooms[0]), min(lengths[1], rooms[1])
    corner = anchors[0] - leads[0] * round(size[0]), anchors[1] - leads[1] * round(size[1])
    return _placed(corner, size, bounds)


def with_aspect(region: Region, aspect: float, bounds: Bounds) -> Region:
    """About the same centre and, where it fits, of the same area."""
    width = min(math.sqrt(region.width * region.height * aspect), bounds[0], bounds[1] * aspect)
    height = width / aspect
    corner = region.x + (region.width - width) / 2, region.y + (region.height - height) / 2
    return _placed(corner, (width, height), bounds)


def _placed(corner: Point, size: Point, bounds: Bounds) -> Region:
    width, height = max(1, round(size[0])), max(1, round(size[1]))
    x = min(max(round(corner[0]), 0), bounds[0] - width)
    y = min(max(round(corner[1]), 0), bounds[1] - height)
    return Region(x, y, width, height)
