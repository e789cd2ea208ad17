"""A range's four stops, over the histogram of what enters its step."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QLinearGradient,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
)

from culens.edit.step import Step
from culens.engine.masks.combine import SPANS
from culens.model.samples import Array
from culens.render.mask_probes import RangeHistogram
from culens.ui.actions import claims
from culens.ui.stack.link import Control
from culens.ui.stack.local.range_tool import RangeTool
from culens.ui.stack.local.tool import GRIP
from culens.ui.text import tooltip
from culens.ui.theme import ACCENT, TEXT, WELL

_INSET, _SCALE_HEIGHT = 5, 6
_HEIGHTS = 0, 1, 1, 0
_NUDGES = {Qt.Key.Key_Left: -0.01, Qt.Key.Key_Right: 0.01}
_HUES = {0.0: "#e0508a", 30: "#e85a48", 70: "#d08a10", 110: "#a8a820", 145: "#48b050"}
_HUES |= {195: "#10b0b0", 260: "#5090f0", 310: "#b070e0", 360: "#e0508a"}
_SCALES = {"lightness": {0.0: "#000", 1: "#fff"}, "chroma": {0: "#888", 0.4: "#f0f"}, "hue": _HUES}
_HELP = (
    "Drag a corner, or the whole range from between them. "
    "Arrows move the marked corner, and Space marks the next."
)


class RangeEditor(Control):
    def __init__(self, tool: RangeTool) -> None:
        super().__init__()
        self.histogram: Array | None = None  # heights from 0 to 1
        self._tool, self._part, self._marked = tool, tool.part, 1
        # The stops that move, all four as they were, and where the drag began.
        self._grip: tuple[tuple[int, ...], tuple[float, ...], float] | None = None
        self.setAccessibleName("Range")
        self.setToolTip(tooltip(_HELP))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFixedHeight(78)
        pipeline, reader = tool.canvas.pipeline, self._show_counts
        self.destroyed.connect(lambda: pipeline.watch(reader, None))

    def show_step(self, step: Step) -> None:
        tool = self._tool
        tool.canvas.pipeline.watch(self._show_counts, RangeHistogram(tool.index, tool.part.channel))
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
        return list(map(self._place, shares, _HEIGHTS))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        distances = [(event.position() - corner).manhattanLength() for corner in self.corners()]
        moving: tuple[int, ...] = (0, 1, 2, 3)
        if min(distances) <= 2 * GRIP:
            self._marked = distances.index(min(distances))
            moving = (self._marked,)
        self._grip = moving, self._part.stops, event.position().x()
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip:
            moving, stops, start = self._grip
            self._move(moving, stops, (event.position().x() - start) / self._area().width())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._grip = None
        self._tool.link.release()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._grip = None
        self._tool.link.release()
        super().focusOutEvent(event)

    def event(self, event: QEvent) -> bool:
        return claims(event, (*_NUDGES, Qt.Key.Key_Space)) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (key := Qt.Key(event.key())) in _NUDGES:
            self._move((self._marked,), self._tool.part.stops, _NUDGES[key])
        elif key == Qt.Key.Key_Space:
            self._marked = (self._marked + 1) % 4
            self.update()
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not (event.isAutoRepeat() or self._grip):
            self._tool.link.release()
        event.ignore()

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
            if self.histogram is not None:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor("#555555"))
                tops = map(self._place, np.linspace(0, 1, len(self.histogram)), self.histogram)
                painter.drawPolygon([self._place(0, 0), *tops, self._place(1, 0)])
            painter.setPen(QPen(ACCENT, 1.5))
            painter.setBrush(QColor(ACCENT.red(), ACCENT.green(), ACCENT.blue(), 60))
            for turn in (-1, 0, 1) if channel == "hue" else (0,):
                shares = [stop / SPANS[channel] + turn for stop in stops]
                painter.drawPolygon(list(map(self._place, shares, _HEIGHTS)))
            painter.setClipping(False)
            painter.setPen(QPen(TEXT, 1.5))
            for index, corner in enumerate(self.corners()):
                painter.setBrush(ACCENT if index == self._marked and self.hasFocus() else WELL)
                painter.drawEllipse(corner, 4, 4)

    def _move(self, moving: tuple[int, ...], stops: tuple[float, ...], share: float) -> None:
        """A corner pushes those that it meets."""
        span, wraps = SPANS[self._part.channel], self._part.channel == "hue"
        low, high = (stops[3] - span, stops[0] + span) if wraps else (0, span)
        moved = np.array(stops)
        if len(moving) == 1:
            (index,) = moving
            value = min(max(stops[index] + share * span, low), high)
            moved[:index], moved[index:] = (
                moved[:index].clip(None, value),
                moved[index:].clip(value),
            )
            moved[index] = value
        elif wraps:
            moved += (stops[0] + share * span) % span - stops[0]
        else:
            moved = (moved + share * span).clip(low, high)
        a, b, c, d = moved.clip(-360, 720).round(0 if wraps else 3).tolist()
        self._tool.link.drag()
        self._tool.put(replace(self._tool.part, stops=(a, b, c, d)))

    def _show_counts(self, counts: Array | None) -> None:
        # The root keeps one tall peak from flattening the rest.
        self.histogram = None if counts is None else np.sqrt(counts / max(counts.max(), 1))
        self.update()

    def _area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(_INSET, _INSET, -_INSET, -_SCALE_HEIGHT)

    def _place(self, share: float, height: float) -> QPointF:
        area = self._area()
        return QPointF(area.left() + share * area.width(), area.bottom() - height * area.height())
