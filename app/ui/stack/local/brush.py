"""The brush that paints a mask, and the tip that it shares with healing."""

from dataclasses import dataclass, replace
from typing import Self

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from culens.edit.masks import Brush, Checked, Stroke, thinned
from culens.filters.framework.parameters import choice, number, switch
from culens.model.errors import UsageError
from culens.ui.stack.local.tool import LocalTool, PartTool, circle, stored
from culens.ui.text import rounded

_GROWTH = {Qt.Key.Key_BracketLeft: 1 / 1.2, Qt.Key.Key_BracketRight: 1.2}
_SOFTENING = {Qt.Key.Key_BraceLeft: -0.1, Qt.Key.Key_BraceRight: 0.1}
TIP_KEYS = (*_GROWTH, *_SOFTENING)
_LEAST_SIZE, _MOST_SIZE = 0.02, 100


@dataclass(frozen=True)
class Tip(Checked):
    size: float = number(
        8, _LEAST_SIZE, _MOST_SIZE, "Its width, of the long edge ([ and ]).", unit="%", curve="log"
    )
    softness: float = number(0.5, 0, 1, "The share of the radius that fades ({ and }).")
    flow: float = number(1, 0, 1, "How much one stroke paints. Strokes build up.")
    erase: bool = switch(False, "Takes paint away. Alt switches it while held.")
    mode: str = choice("heal", ("heal", "clone"), "Heal matches the copy to its surroundings.")

    @property
    def radius(self) -> float:
        return round(self.size / 200, 6)

    def with_radius(self, radius: float) -> Self:
        return replace(self, size=min(max(float(f"{200 * radius:.3g}"), _LEAST_SIZE), _MOST_SIZE))

    def after_key(self, key: Qt.Key) -> Self:
        if key in _GROWTH:
            return self.with_radius(self.size / 200 * _GROWTH[key])
        return replace(self, softness=min(max(round(self.softness + _SOFTENING[key], 2), 0), 1))

    def paint(self, tool: LocalTool, painter: QPainter, at: complex) -> None:
        tool.outline(painter, circle(at, self.radius))
        if self.softness:
            tool.outline(painter, circle(at, self.radius * (1 - self.softness)), dashed=True)


# As they were last used, on any card.
tips = {"brush": Tip(), "heal": Tip(size=2, softness=0.3)}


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
        part = replace(self.part, strokes=()) if self.is_lost else self.part
        tip, point, strokes = self.tip, self.point_at(position), part.strokes
        is_joined = strokes and self.is_held(Qt.KeyboardModifier.ShiftModifier)
        points = (strokes[-1].points[-1], stored(point)) if is_joined else (stored(point),)
        self.link.drag()
        try:
            stroke = Stroke(points, tip.radius, tip.softness, tip.flow, self.erases)
            self.put(part.with_stroke(stroke))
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
                last = replace(last, points=thinned(last.points, last.radius))
                self.put(self.part.with_last(last))
        if finished:
            self._last = None
            self.link.release()

    def paint(self, painter: QPainter) -> None:
        if self.pointer is not None:
            self.tip.paint(self, painter, at := self.point_at(self.pointer))
            words = "Erase " if self.erases else ""
            words += f"{rounded(100 * self.tip.flow, 0)}%" if self.tip.flow < 1 else ""
            for shift, colour in (13, Qt.GlobalColor.black), (12, Qt.GlobalColor.white):
                painter.setPen(colour)
                painter.drawText(self.position_of(at) + QPointF(shift, shift + 8), words)
