"""A mask's range: picked from the picture, or set by its four stops over a histogram."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QMouseEvent, QPainter, QPaintEvent, QPen

from culens.edit.masks import Range
from culens.edit.step import Step
from culens.engine.masks.combine import SPANS
from culens.model.placement import Region
from culens.render.mask_probes import PickedRange, RangeHistogram
from culens.ui.stack.curve_editor import PointEditor
from culens.ui.stack.local.tool import GRIP, PartTool, SpanTool, line_through
from culens.ui.theme import ACCENT, TEXT, WELL

_REACH = 2  # pixels around a click
_SCALE_HEIGHT = 6
_HEIGHTS = 0, 1, 1, 0
_NUDGES = {Qt.Key.Key_Left: (-0.01, 0), Qt.Key.Key_Right: (0.01, 0)}
_HUES = {0.0: "#e0508a", 30: "#e85a48", 70: "#d08a10", 110: "#a8a820", 145: "#48b050"}
_HUES |= {195: "#10b0b0", 260: "#5090f0", 310: "#b070e0", 360: "#e0508a"}
_SCALES = {"lightness": {0.0: "#000", 1: "#fff"}, "chroma": {0: "#888", 0.4: "#f0f"}, "hue": _HUES}
_HELP = (
    "Drag a corner, or the whole range from between them. "
    "Arrows move the marked corner, and Space marks the next."
)


class RangeTool(PartTool[Range], SpanTool):
    hint = "Click or drag over what to select · Shift adds to it · Esc ends"

    def close(self) -> None:
        self.canvas.pipeline.watch(self._on_picked, None)

    def finish(self, start: complex, end: complex) -> None:
        corners = (QPointF(*self.image_point(self.position_of(at))) for at in (start, end))
        box = QRectF(*corners).normalized()
        x, y = math.floor(box.left()) - _REACH, math.floor(box.top()) - _REACH
        sides = (math.floor(side) + 2 * _REACH + 1 for side in (box.width(), box.height()))
        adds = self.is_drawn and self.is_held(Qt.KeyboardModifier.ShiftModifier)
        kept = self.part.stops if adds else None
        probe = PickedRange(self.index, Region(x, y, *sides), self.part.channel, kept)
        self.canvas.pipeline.watch(self._on_picked, probe)

    def paint(self, painter: QPainter) -> None:
        if self.ends:
            box = QRectF(*map(self.position_of, self.ends)).normalized()
            corners = box.topLeft(), box.topRight(), box.bottomRight(), box.bottomLeft()
            self.outline(painter, line_through(*map(self.point_at, (*corners, corners[0]))))

    def _on_picked(self, stops: tuple[float, float, float, float] | str | None) -> None:
        self.close()
        if isinstance(stops, str):
            self.link.refuse(stops)
        elif stops:
            self.put(replace(self.part, stops=stops))


class RangeEditor(PointEditor):
    nudges, bottom_inset = _NUDGES, _SCALE_HEIGHT

    def __init__(self, tool: RangeTool) -> None:
        super().__init__(tool.link, "Range", _HELP, 78)
        self._tool, self._part, self._marked = tool, tool.part, 1
        # The stops that move, all four as they were, and where the drag began.
        self._grip: tuple[tuple[int, ...], tuple[float, ...], float] = (), (), 0
        pipeline, reader = tool.canvas.pipeline, self._show_histogram
        self.destroyed.connect(lambda: pipeline.watch(reader, None))

    def show_step(self, step: Step) -> None:
        tool = self._tool
        tool.canvas.pipeline.watch(
            self._show_histogram, RangeHistogram(tool.index, tool.part.channel)
        )
        if tool.part != self._part:
            self._part = tool.part
            self.update()

    def corners(self) -> list[QPointF]:
        """Hues are wrapped onto the scale."""
        span, stops = SPANS[self._part.channel], self._part.stops
        if self._part.channel == "hue":
            shares = [stop / span if 0 <= stop <= span else stop / span % 1 for stop in stops]
        else:
            shares = [min(max(stop / span, 0), 1) for stop in stops]
        return list(map(self.place_of, shares, _HEIGHTS))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        distances = [(event.position() - corner).manhattanLength() for corner in self.corners()]
        moving: tuple[int, ...] = (0, 1, 2, 3)
        if min(distances) <= 2 * GRIP:
            self._marked = distances.index(min(distances))
            moving = (self._marked,)
        self._is_held, self._grip = True, (moving, self._part.stops, event.position().x())
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_held:
            moving, stops, start = self._grip
            self._move(moving, stops, (event.position().x() - start) / self._area().width())

    def nudge(self, across: float, up: float) -> None:
        self._move((self._marked,), self._tool.part.stops, across)

    def paintEvent(self, event: QPaintEvent) -> None:
        area, (channel, stops) = self._area(), (self._part.channel, self._part.stops)
        scale = QLinearGradient(area.topLeft(), area.topRight())
        scale.setStops(
            [(at / SPANS[channel], QColor(name)) for at, name in _SCALES[channel].items()]
        )
        with QPainter(self) as painter:
            painter.fillRect(area, WELL)
            painter.fillRect(QRectF(area.left(), area.bottom(), area.width(), _SCALE_HEIGHT), scale)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipRect(area.adjusted(0, -1, 0, 0))
            self._paint_histogram(painter, "#555555")
            painter.setPen(QPen(ACCENT, 1.5))
            painter.setBrush(QColor(ACCENT.red(), ACCENT.green(), ACCENT.blue(), 60))
            for turn in (-1, 0, 1) if channel == "hue" else (0,):
                shares = [stop / SPANS[channel] + turn for stop in stops]
                painter.drawPolygon(list(map(self.place_of, shares, _HEIGHTS)))
            painter.setClipping(False)
            painter.setPen(QPen(TEXT, 1.5))
            self._paint_corners(painter)

    def _move(self, moving: tuple[int, ...], stops: tuple[float, ...], share: float) -> None:
        """A corner pushes those that it meets."""
        span, wraps = SPANS[self._part.channel], self._part.channel == "hue"
        low, high = (stops[3] - span, stops[0] + span) if wraps else (0, span)
        moved = np.array(stops)
        if len(moving) == 1:
            (index,) = moving
            value = min(max(stops[index] + share * span, low), high)
            moved[:index] = moved[:index].clip(None, value)
            moved[index:] = moved[index:].clip(value)
            moved[index] = value
        elif wraps:
            moved += (stops[0] + share * span) % span - stops[0]
        else:
            moved = (moved + share * span).clip(low, high)
        a, b, c, d = moved.clip(-360, 720).round(0 if wraps else 3).tolist()
        self.link.drag()
        self._tool.put(replace(self._tool.part, stops=(a, b, c, d)))
