"""A Heal card's controls, and the tool that places, moves and removes its spots."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPainterPathStroker, QTransform

from culens.edit.masks import thinned
from culens.edit.step import Stack, Step
from culens.filters.detail.heal import Heal
from culens.filters.framework.spots import Spot
from culens.render.mask_probes import PatchFor
from culens.ui.stack.controls import control_for
from culens.ui.stack.link import StepLink, ValueLink
from culens.ui.stack.local.brush import TIP_KEYS, Tip, tips
from culens.ui.stack.local.tool import GRIP, LEAST_DRAG, LocalTool, circle, line_through, stored
from culens.ui.stack.tools import ToolControl
from culens.ui.text import Readout, plural
from culens.ui.widgets import column

_REMOVING_KEYS = Qt.Key.Key_Delete, Qt.Key.Key_Backspace
_MAGNIFIED = 10_000  # Qt's stroker is made for pixels


class HealTool(LocalTool):
    hint = "Click a spot, or drag along a wire · [ and ] change the size · Del removes · Esc ends"
    keys = (*TIP_KEYS, *_REMOVING_KEYS)

    def __init__(self, link: StepLink) -> None:
        super().__init__(link)
        self._chosen: int | None = None
        self._line: list[complex] = []  # of the stroke under way
        self._waiting: list[Spot] = []  # for their patches
        # The spot as it was, whether its patch is held, and where the drag began.
        self._grip: tuple[Spot, bool, complex] | None = None
        self._outlines: dict[Spot, QPainterPath] = {}

    @property
    def spots(self) -> tuple[Spot, ...]:
        stack = self.link.editor.stack
        filter = stack[self.index].filter if self.index < len(stack) else None
        return tuple(filter.spots) if isinstance(filter, Heal) else ()

    @property
    def chosen(self) -> Spot | None:
        is_there = self._chosen is not None and self._chosen < len(self.spots)
        return self.spots[self._chosen or 0] if is_there else None

    @property
    def tip(self) -> Tip:
        return tips["heal"]

    def set_tip(self, tip: Tip, for_chosen: bool = True) -> None:
        old, tips["heal"] = self.tip, tip
        if for_chosen and (spot := self.chosen):
            radius = spot.radius if tip.size == old.size else tip.radius
            self._put(replace(spot, radius=radius, softness=tip.softness, mode=tip.mode))
        self.canvas.update()
        self.changed()

    def follow(self, stack: Stack) -> bool:
        self._outlines = {spot: self._outlines[spot] for spot in self._outlines.keys() & self.spots}
        return super().follow(stack)

    def close(self) -> None:
        self.canvas.pipeline.watch(self._on_patch, None)

    def cursor(self, position: QPointF) -> Qt.CursorShape:
        is_on_spot = self._spot_at(self.point_at(position))
        return Qt.CursorShape.SizeAllCursor if is_on_spot else Qt.CursorShape.CrossCursor

    def hover(self) -> None:
        if not self._grip:
            self.canvas.update()

    def press_key(self, key: Qt.Key) -> None:
        if key in TIP_KEYS:
            # Sizing the cursor for the next spot must not change the last.
            found = None if self.pointer is None else self._spot_at(self.point_at(self.pointer))
            self.set_tip(self.tip.after_key(key), bool(found and found[0] == self._chosen))
        elif self.chosen and not self._grip:
            self._put()
            self._chosen = None

    def press(self, position: QPointF) -> None:
        point = self.point_at(position)
        if found := self._spot_at(point):
            self._chosen, is_patch = found
            self._grip = (spot := self.spots[found[0]]), is_patch, point
            tip = replace(self.tip.with_radius(spot.radius), softness=spot.softness, mode=spot.mode)
            self.set_tip(tip, for_chosen=False)
        else:
            self._line = [point]

    def interrupt(self) -> None:
        self._line = []
        self.canvas.update()

    def drag(self, position: QPointF, finished: bool) -> None:
        point = self.point_at(position)
        if self._grip and self.chosen:
            spot, is_patch, origin = self._grip
            if is_patch:
                moved = replace(spot, source=stored(complex(*spot.source) + point - origin))
            else:
                shifted = (complex(*each) + point - origin for each in spot.points)
                moved = replace(spot, points=tuple(map(stored, shifted)))
            self.link.drag()
            self._put(moved if point != origin else spot)
        elif self._line and self.distance(point, self._line[-1]) >= LEAST_DRAG:
            self._line.append(point)
        if finished:
            if self._line:
                self._waiting.append(self._spot_of(self._line))
                self._ask_for_patch()
            self._grip, self._line = None, []
            self.link.release()

    def paint(self, painter: QPainter) -> None:
        width, height = self.canvas.width(), self.canvas.height()
        ends = [self.point_at(QPointF(x, y)) for x in (0, width) for y in (0, height)]
        seen, others = line_through(*ends).controlPointRect(), QPainterPath()
        # With the pointer off the picture, the result can be judged without outlines.
        for each in (*self.spots, *self._waiting) if self.pointer is not None else ():
            if each not in self._outlines:
                self._outlines[each] = _outline(each)
            if each is not self.chosen and self._outlines[each].controlPointRect().intersects(seen):
                others.addPath(self._outlines[each])
        self.outline(painter, others)
        if self._line:
            self.outline(painter, _outline(self._spot_of(self._line)), marked=True)
        elif self.pointer is not None:
            if spot := self.chosen:
                centre, source = complex(*spot.centre), complex(*spot.source)
                self.outline(painter, self._outlines[spot], marked=True)
                patch = self._outlines[spot].translated(*stored(source - centre))
                self.outline(painter, patch, dashed=True, marked=True)
                if len(spot.points) == 1 and (length := abs(source - centre)) > 2 * spot.radius:
                    gap = (source - centre) / length * spot.radius
                    self.outline(painter, line_through(centre + gap, source - gap), marked=True)
            if not self._spot_at(at := self.point_at(self.pointer)):
                self.tip.paint(self, painter, at)

    def _spot_of(self, line: list[complex]) -> Spot:
        points = thinned([stored(point) for point in line], self.tip.radius)
        return Spot(points, self.tip.radius, points[0], self.tip.mode, self.tip.softness)

    def _spot_at(self, point: complex) -> tuple[int, bool] | None:
        """Its index, and whether the point is on its patch. Alt reaches past all spots."""
        if self.is_held(Qt.KeyboardModifier.AltModifier):
            return None
        least = GRIP / 2 / self.distance(point, point + 1e-3) / 1e3
        if (spot := self.chosen) and self._chosen is not None:
            on_patch = point - complex(*spot.source) + complex(*spot.centre)
            if _covers(spot, on_patch, least) and not _covers(spot, point, least):
                return self._chosen, True
        spots = reversed(list(enumerate(self.spots)))
        return next(((at, False) for at, spot in spots if _covers(spot, point, least)), None)

    def _put(self, *replacements: Spot) -> None:
        assert self._chosen is not None
        before, after = self.spots[: self._chosen], self.spots[self._chosen + 1 :]
        self.link.set(spots=(*before, *replacements, *after))

    def _ask_for_patch(self) -> None:
        probe = PatchFor(self.index, self._waiting[0]) if self._waiting else None
        self.canvas.pipeline.watch(self._on_patch, probe)

    def _on_patch(self, spot: Spot | None) -> None:
        self._waiting.pop(0)
        self.close()
        if spot:
            self._chosen = self._chosen if self._grip else len(self.spots)
            self.link.set(spots=(*self.spots, spot))
        self._ask_for_patch()


def _covers(spot: Spot, point: complex, least_radius: float) -> bool:
    radius = max(spot.radius, least_radius)
    if len(spot.points) == 1:
        return abs(point - complex(*spot.points[0])) <= radius
    line = np.array(spot.points) @ (1, 1j)
    offsets, chords = point - line[:-1], np.diff(line)
    along = (offsets * chords.conj()).real / (abs(chords) ** 2).clip(1e-20)
    return bool(abs(offsets - along.clip(0, 1) * chords).min() <= radius)


def _outline(spot: Spot) -> QPainterPath:
    if len(spot.points) == 1:
        return circle(complex(*spot.points[0]), spot.radius)
    stroker = QPainterPathStroker()
    stroker.setWidth(2 * spot.radius * _MAGNIFIED)
    stroker.setCapStyle(Qt.PenCapStyle.RoundCap)
    stroker.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    line = line_through(*(complex(*point) * _MAGNIFIED for point in spot.points))
    scale = QTransform.fromScale(1 / _MAGNIFIED, 1 / _MAGNIFIED)
    return scale.map(stroker.createStroke(line).simplified())


class HealControl(ToolControl):
    """The settings are those of the next spot, and change the chosen one too."""

    text, icon = "Retouch", "heal"
    begins = True

    def __init__(self, link: StepLink) -> None:
        super().__init__(link)
        self.count = Readout("Spots", "00000 spots", right=True)
        self.row.addWidget(self.count)
        own, tip = Tip.parameters(), ValueLink(link, lambda: tips["heal"], self._set_tip)
        self.controls = {name: control_for(own[name], tip) for name in ("mode", "size", "softness")}
        self.column.addLayout(column(*self.controls.values(), spacing=3))

    def start(self, index: int) -> None:
        self.canvas.start_tool(tool := HealTool(self.link))
        tool.changed = self.refresh
        self.refresh()

    def show_step(self, step: Step) -> None:
        count = len(step.filter.spots) if isinstance(step.filter, Heal) else 0
        self.count.set_text(f"{count} {plural('spot', count)}")
        for control in self.controls.values():
            control.show_step(step)

    def _set_tip(self, tip: Tip) -> None:
        if isinstance(tool := self.canvas.tool, HealTool) and tool.link is self.link:
            tool.set_tip(tip)
        tips["heal"] = tip
        self.refresh()
