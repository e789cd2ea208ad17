"""Picks a range from the pixels that enter a step."""

import math
from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from culens.edit.masks import Range
from culens.model.placement import Region
from culens.render.mask_probes import PickedRange
from culens.ui.stack.local.part_tool import PartTool
from culens.ui.stack.local.tool import line_through

_REACH = 2  # pixels around a click


class RangeTool(PartTool[Range]):
    hint = "Click or drag over what to select · Shift adds to it · Esc ends"

    _corners: tuple[complex, complex] | None = None

    def close(self) -> None:
        self.canvas.pipeline.watch(self._on_picked, None)

    def press(self, position: QPointF) -> None:
        self._corners = (self.point_at(position),) * 2

    def interrupt(self) -> None:
        self._corners = None
        self.canvas.update()

    def drag(self, position: QPointF, finished: bool) -> None:
        if not self._corners:
            return
        self._corners = self._corners[0], self.point_at(position)
        if finished:
            corners = (QPointF(*self.image_point(self.position_of(at))) for at in self._corners)
            box = QRectF(*corners).normalized()
            x, y = math.floor(box.left()) - _REACH, math.floor(box.top()) - _REACH
            sides = (math.floor(side) + 2 * _REACH + 1 for side in (box.width(), box.height()))
            adds = self.is_drawn and self.is_held(Qt.KeyboardModifier.ShiftModifier)
            kept = self.part.stops if adds else None
            probe = PickedRange(self.index, Region(x, y, *sides), self.part.channel, kept)
            self._corners = None
            self.canvas.pipeline.watch(self._on_picked, probe)
        self.canvas.update()

    def paint(self, painter: QPainter) -> None:
        if self._corners:
            box = self._box()
            corners = box.topLeft(), box.topRight(), box.bottomRight(), box.bottomLeft()
            self.outline(painter, line_through(*map(self.point_at, (*corners, corners[0]))))

    def _box(self) -> QRectF:
        assert self._corners
        return QRectF(*map(self.position_of, self._corners)).normalized()

    def _on_picked(self, stops: tuple[float, float, float, float] | str | None) -> None:
        self.close()
        if isinstance(stops, str):
            self.link.refuse(stops)
        elif stops:
            self.put(replace(self.part, stops=stops))
