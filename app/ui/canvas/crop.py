"""Crop handles on the canvas. The rectangle stays inside the image and is never empty."""

import math
from collections.abc import Callable

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from culens.edit.framing import Turned
from culens.edit.step import Stack, filter_at
from culens.engine import native
from culens.engine.plan import result_traits
from culens.model.errors import CulensError
from culens.model.placement import Region
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.view import Point
from culens.ui.canvas.widget import Canvas

# For each axis, the side that is held: -1 for left or top, 1 for right or bottom, 0 for neither.
Handle = tuple[int, int]
Bounds = tuple[int, int]
_GRIP = 10
_HALVINGS = 14
_INSIDE: Handle = (0, 0)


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
        wanted = max(lengths[0] if handle[0] else 0, lengths[1] * aspect if handle[1] else 0)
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


def as_far_as(
    region_at: Callable[[Point], Region], shift: Point, fits: Callable[[Region], bool]
) -> Region | None:
    """The last region on the way to that shift that fits. It then slides along the edge."""
    if fits(wanted := region_at(shift)):
        return wanted
    x = y = 0.0
    for halvings in range(1, _HALVINGS):
        for across, down in (1, 1), (1, 0), (0, 1):
            further = x + across / 2**halvings, y + down / 2**halvings
            if max(further) <= 1 and fits(
                region_at((further[0] * shift[0], further[1] * shift[1]))
            ):
                x, y = further
    return found if fits(found := region_at((x * shift[0], y * shift[1]))) else None


class CropTool(Tool):
    shows_input = True
    canvas: Canvas

    def __init__(self, canvas: Canvas, index: int, rectangle: Region) -> None:
        super().__init__(canvas, index)
        self._given = rectangle
        self._grip: tuple[Handle, Region, Point] | None = None
        self._has_moved = False
        self._before_aspect: dict[Region, Region] = {}

    @property
    def time(self) -> float:
        """Of the frame, for a crop that has keys."""
        return 0

    @property
    def bounds(self) -> tuple[int, int]:
        """The size of the step's input, which the canvas may not show yet."""
        try:
            assert self.canvas.image
            assert self.canvas.pane
            return result_traits(self.canvas.pane.stack, native.traits_of(self.canvas.image)).size
        except CulensError:
            return self.canvas.view.size

    @property
    def region(self) -> Region:
        """A side of 0 reaches the image's edge."""
        bounds, (x, y, width, height) = self.bounds, self._given
        clipped = Region(x, y, width or bounds[0], height or bounds[1]).within(bounds)
        return clipped or Region(0, 0, *bounds)

    def follow(self, stack: Stack) -> bool:
        """Takes up what the number boxes or undo make of the step."""
        if not super().follow(stack):
            return False
        values = filter_at(stack[self.index], self.time).values() if self.index < len(stack) else {}
        if values.keys() >= set(Region._fields):
            self._given = Region(*(values[name] for name in Region._fields))
            self.canvas.update()
        return True

    def turned(self) -> Turned | None:
        """How the picture lies within `bounds`, if it may leave their corners empty."""
        return None

    def take_aspect(self) -> None:
        """From the frame before the first ratio, which would else shrink with each one tried."""
        if aspect := self.canvas.crop_aspect:
            before = self._before_aspect.get(self.region, self.region)
            region, turned = with_aspect(before, aspect, self.bounds), self.turned()
            self._change(turned.shrunk(region) if turned else region, False)
            self._before_aspect = {self.region: before}

    def cursor(self, position: QPointF) -> Qt.CursorShape:
        match self._handle_at(position):
            case None:
                return Qt.CursorShape.CrossCursor
            case (0, 0):
                return Qt.CursorShape.SizeAllCursor
            case (0, _):
                return Qt.CursorShape.SizeVerCursor
            case (_, 0):
                return Qt.CursorShape.SizeHorCursor
            case (1, 1) | (-1, -1):
                return Qt.CursorShape.SizeFDiagCursor
        return Qt.CursorShape.SizeBDiagCursor

    def press(self, position: QPointF) -> None:
        point, handle = self.image_point(position), self._handle_at(position)
        self._has_moved = False
        if handle:
            self._grip = handle, self.region, point
        else:
            x, y = (
                min(max(round(at), 0), side) for at, side in zip(point, self.bounds, strict=True)
            )
            self._grip = (1, 1), Region(x, y, 0, 0), (x, y)

    def drag(self, position: QPointF, finished: bool) -> None:
        if self._grip is None or (finished and not self._has_moved):
            return
        self._has_moved = True
        (handle, start, origin), point = self._grip, self.image_point(position)
        shift = point[0] - origin[0], point[1] - origin[1]
        bounds, turned = self.bounds, self.turned()

        def region_at(shift: Point) -> Region:
            if handle == _INSIDE:
                return moved(start, shift, bounds)
            return resized(start, handle, shift, self.canvas.crop_aspect, bounds)

        # A frame that was typed beyond the picture may still be dragged.
        is_held = turned and turned.degrees % 90 and (not start.width or turned.holds(start))
        region = (
            as_far_as(region_at, shift, turned.holds) if turned and is_held else region_at(shift)
        )
        self._change(region or self.region, dragging=not finished)

    def paint(self, painter: QPainter) -> None:
        frame, whole = self._frame(), QRectF(self.canvas.rect())
        shade = QColor(0, 0, 0, 150)
        painter.fillRect(QRectF(whole.topLeft(), QPointF(whole.right(), frame.top())), shade)
        painter.fillRect(QRectF(QPointF(0, frame.bottom()), whole.bottomRight()), shade)
        painter.fillRect(QRectF(QPointF(0, frame.top()), frame.bottomLeft()), shade)
        painter.fillRect(QRectF(frame.topRight(), QPointF(whole.right(), frame.bottom())), shade)
        painter.setPen(QPen(QColor(255, 255, 255, 80), 1))
        for share in (1 / 3, 2 / 3):
            x, y = frame.left() + share * frame.width(), frame.top() + share * frame.height()
            painter.drawLine(QLineF(x, frame.top(), x, frame.bottom()))
            painter.drawLine(QLineF(frame.left(), y, frame.right(), y))
        painter.setPen(QPen(QColor("white"), 1))
        painter.drawRect(frame)
        for x in (frame.left(), frame.center().x(), frame.right()):
            for y in (frame.top(), frame.center().y(), frame.bottom()):
                if QPointF(x, y) != frame.center():
                    painter.fillRect(QRectF(x - 4, y - 4, 8, 8), QColor("white"))

    def _change(self, region: Region, dragging: bool) -> None:
        self._given = region
        self.canvas.update()
        self.canvas.crop_changed.emit(self.index, tuple(region), dragging)

    def _frame(self) -> QRectF:
        x, y, width, height = self.region
        return QRectF(self.canvas.to_widget((x, y)), self.canvas.to_widget((x + width, y + height)))

    def _handle_at(self, position: QPointF) -> Handle | None:
        """None where a drag draws a new frame."""
        frame = self._frame()
        if not frame.adjusted(-_GRIP, -_GRIP, _GRIP, _GRIP).contains(position):
            return None
        handle = (
            _side_at(position.x(), frame.left(), frame.right()),
            _side_at(position.y(), frame.top(), frame.bottom()),
        )
        # A frame around the whole image has nowhere to move.
        return None if handle == _INSIDE and self.region[2:] == self.bounds else handle


def _side_at(at: float, low: float, high: float) -> int:
    distance, side = min((abs(at - low), -1), (abs(at - high), 1))
    return side if distance <= _GRIP else 0
