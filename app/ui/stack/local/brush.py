"""Paints a mask."""

from dataclasses import replace

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from culens.edit.masks import Brush, Stroke, thinned
from culens.model.errors import UsageError
from culens.ui.stack.local.part_tool import PartTool
from culens.ui.stack.local.tip import TIP_KEYS, Tip, tips
from culens.ui.stack.local.tool import stored
from culens.ui.text import rounded


class BrushTool(PartTool[Brush]):
    hint = "Paint · [ and ] change the size · Alt erases · Space pans · Esc ends"
    keys = TIP_KEYS

    _last: complex | None = None  # of the stroke under way

    @property
    def tip(self) -> Tip:
        return tips["brush"]

    @property
    def erases(self) -> bool:
        return self.tip.erase != self.is_held(Qt.KeyboardModifier.AltModifier)

    def set_tip(self, tip: Tip) -> None:
        tips["brush"] = tip
        self.canvas.update()
        self.changed()

    def press_key(self, key: Qt.Key) -> None:
        self.set_tip(self.tip.after_key(key))

    def hover(self) -> None:
        if self._last is None:  # or else the stroke's frame brings the cursor along
            self.canvas.update()

    def press(self, position: QPointF) -> None:
        tip, point, strokes = self.tip, self.point_at(position), self.part.strokes
        is_joined = strokes and self.is_held(Qt.KeyboardModifier.ShiftModifier)
        points = (strokes[-1].points[-1], stored(point)) if is_joined else (stored(point),)
        self.link.drag()
        try:
            self.put(
                self.part.with_stroke(
                    Stroke(points, tip.radius, tip.softness, tip.flow, self.erases)
                )
            )
        except UsageError as error:
            self.link.refuse(str(error))
        self._last = point if len(self.part.strokes) > len(strokes) else None

    def drag(self, position: QPointF, finished: bool) -> None:
        point = self.point_at(position)
        # Undo in mid-stroke has ended the drag, and taken the stroke away.
        if self._last is not None and self.link.editor.dragging:
            try:
                if self.distance(point, self._last) >= 1:
                    self._last = point
                    self.put(self.part.with_point(stored(point)))
            except UsageError as error:
                self.link.refuse(str(error))
            if finished:
                last = self.part.strokes[-1]
                self.put(
                    self.part.with_last(replace(last, points=thinned(last.points, last.radius)))
                )
        if finished:
            self._last = None
            self.link.release()

    def paint(self, painter: QPainter) -> None:
        if self.pointer is not None:
            self.tip.paint(self, painter, at := self.point_at(self.pointer))
            words = "Erase " * self.erases + f"{rounded(100 * self.tip.flow, 0)}%" * (
                self.tip.flow < 1
            )
            for shift, colour in (13, Qt.GlobalColor.black), (12, Qt.GlobalColor.white):
                painter.setPen(colour)
                painter.drawText(self.position_of(at) + QPointF(shift, shift + 8), words)
