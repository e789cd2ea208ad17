"""The tool that squares a picture. It works in the pixels of its step's input."""

import contextlib

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from culens.edit.step import Stack
from culens.filters.geometry.perspective import Perspective
from culens.model.errors import UsageError
from culens.model.placement import Placement
from culens.ui.stack.link import StepLink
from culens.ui.stack.local.tool import LocalTool, line_through
from culens.ui.stack.tools import ToolControl

_GRID_CELLS = 6


class CornerTool(LocalTool):
    shows_input = True
    hint = "Drag the corners until the grid follows what should be square · Esc ends"

    def __init__(self, link: StepLink) -> None:
        super().__init__(link)
        self._grip: tuple[int, complex] | None = None  # a corner, and its offset from the pointer

    def coordinates(self) -> Placement:
        return Placement()

    def corners(self) -> list[complex]:
        width, height = self._size()
        return [complex(x * width, y * height) for x, y in self._filter().corners]

    def follow(self, stack: Stack) -> bool:
        self.canvas.update()
        return super().follow(stack)

    def cursor(self, position: QPointF) -> Qt.CursorShape:
        return Qt.CursorShape.SizeAllCursor

    def press(self, position: QPointF) -> None:
        """A drag from anywhere moves the nearest corner, which may lie off the screen."""
        point, corners = self.point_at(position), self.corners()
        nearest = min(range(4), key=lambda index: abs(corners[index] - point))
        self._grip = nearest, corners[nearest] - point

    def drag(self, position: QPointF, finished: bool) -> None:
        assert self._grip
        (index, offset), (width, height) = self._grip, self._size()
        point, corners = self.point_at(position) + offset, list(self._filter().corners)
        corners[index] = round(point.real / width, 5), round(point.imag / height, 5)
        with contextlib.suppress(UsageError):  # the corner waits where the shape is still convex
            self.link.drag(**Perspective(corners=tuple(corners)).values())
        if finished:
            self.link.release()

    def paint(self, painter: QPainter) -> None:
        if not self.link.traits:
            return
        placement, (width, height) = self._filter()._placement(self.link.traits), self._size()
        for line in range(_GRID_CELLS + 1):
            x, y = line * width / _GRID_CELLS, line * height / _GRID_CELLS
            for ends in ((x, 0), (x, height)), ((0, y), (width, y)):
                points = (complex(*placement.in_source(*end)) for end in ends)
                self.outline(painter, line_through(*points), dashed=0 < line < _GRID_CELLS)
        self.paint_handles(painter, self.corners())

    def _filter(self) -> Perspective:
        steps = self.link.editor.stack[self.index : self.index + 1]
        filter = steps[0].filter if steps else None
        return filter if isinstance(filter, Perspective) else Perspective()

    def _size(self) -> tuple[int, int]:
        return self.link.traits.size if self.link.traits else self.canvas.view.size


class CornerControl(ToolControl):
    text, icon = "Move the Corners", "perspective"
    begins = True

    def start(self, index: int) -> None:
        self.canvas.start_tool(CornerTool(self.link))
