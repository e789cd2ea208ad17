"""The tool that draws a rectangle or a line to measure."""

import math
from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from culens.edit.step import Stack
from culens.render.probes import Pixel, Profile, Selection
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.viewport import Viewport


class SelectionTool(Tool):
    """It belongs to no step, and stays on while sliders move."""

    def __init__(
        self, canvas: Viewport, kind: type[Selection], chosen: Callable[[Selection], None]
    ) -> None:
        super().__init__(canvas, 0)
        self.kind, self._chosen = kind, chosen
        self.selection: Selection | None = None
        shape = "a line · Shift keeps it level or upright" if kind is Profile else "a rectangle"
        self.hint = f"Drag {shape} · Esc ends"

    def follow(self, stack: Stack) -> bool:
        return True

    def shown(self, stack: Stack) -> Stack:
        return stack

    def press(self, position: QPointF) -> None:
        self._select(pixel := self._pixel_at(position), pixel)

    def drag(self, position: QPointF, finished: bool) -> None:
        if self.selection:
            (left, top), (x, y) = self.selection.start, self._pixel_at(position)
            if self.kind is Profile and self.modifiers & Qt.KeyboardModifier.ShiftModifier:
                x, y = (x, top) if abs(x - left) > abs(y - top) else (left, y)
            self._select((left, top), (x, y))

    def paint(self, painter: QPainter) -> None:
        if not (selection := self.selection):
            return
        to_widget, (x, y, width, height) = self.canvas.to_widget, selection.region
        ends = [to_widget((x + 0.5, y + 0.5)) for x, y in (selection.start, selection.end)]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self.kind is Profile)
        for pen in QPen(QColor(0, 0, 0, 160), 3), QPen(QColor("white"), 1):
            painter.setPen(pen)
            if self.kind is Profile:
                painter.drawLine(ends[0], ends[1])
                painter.drawEllipse(ends[0], 3, 3)
            else:
                painter.drawRect(QRectF(to_widget((x, y)), to_widget((x + width, y + height))))
        painter.restore()

    def _select(self, start: Pixel, end: Pixel) -> None:
        self.selection = self.kind(start, end)
        self._chosen(self.selection)
        self.canvas.update()

    def _pixel_at(self, position: QPointF) -> Pixel:
        sides = zip(self.image_point(position), self.canvas.view.size, strict=True)
        x, y = (min(max(math.floor(value), 0), side - 1) for value, side in sides)
        return x, y
