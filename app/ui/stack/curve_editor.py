"""Points that are dragged over the histogram of what enters a step, such as a curve's."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen

from culens.edit.step import Step
from culens.filters.framework.parameters import Parameter, Rows
from culens.filters.tone.curves import Curves
from culens.model.samples import Array
from culens.render.probes import StepHistogram
from culens.ui.stack.link import Control, StepLink
from culens.ui.text import tooltip
from culens.ui.theme import ACCENT, LINE, TEXT, WELL
from culens.ui.widgets import STRONG_FOCUS, claims, named

_GRIP = 9
_INSET = 5
_GAP = 0.004  # between the inputs of two points
_MOST_POINTS = 32
_INPUTS = np.linspace(0, 1, 65, dtype=np.float32)
_COLOURS = {"red": QColor("#f27d72"), "green": QColor("#7ccf84"), "blue": QColor("#74a9f7")}
_NUDGES = {
    Qt.Key.Key_Left: (-0.01, 0),
    Qt.Key.Key_Right: (0.01, 0),
    Qt.Key.Key_Down: (0, -0.01),
    Qt.Key.Key_Up: (0, 0.01),
}
_HELP = (
    "Click to add a point, drag to move it, right-click to remove it. "
    "Arrows move the marked point, Space marks the next, Insert adds one and Delete removes it."
)


class PointEditor(Control):
    """Space marks the next point, and the arrows in `nudges` move the marked one."""

    nudges: Mapping[Qt.Key, tuple[float, float]] = _NUDGES
    bottom_inset = _INSET

    def __init__(self, link: StepLink, name: str, help: str, height: int) -> None:
        super().__init__()
        self.link = link
        self.histogram: Array | None = None  # heights from 0 to 1
        self._marked, self._is_held = 0, False
        named(self, name, tooltip(help), STRONG_FOCUS)
        self.setFixedHeight(height)

    def corners(self) -> list[QPointF]:
        raise NotImplementedError

    def nudge(self, across: float, up: float) -> None:
        raise NotImplementedError

    def place_of(self, x: float, y: float) -> QPointF:
        area = self._area()
        return QPointF(area.left() + x * area.width(), area.bottom() - y * area.height())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._is_held = False
        self.link.release()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        # The release of the button or key will go elsewhere.
        self._is_held = False
        self.link.release()
        super().focusOutEvent(event)

    def event(self, event: QEvent) -> bool:
        return claims(event, (*self.nudges, Qt.Key.Key_Space)) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (key := Qt.Key(event.key())) in self.nudges:
            self.nudge(*self.nudges[key])
        elif key == Qt.Key.Key_Space:
            self._marked = (self._marked + 1) % len(self.corners())
            self.update()
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not (event.isAutoRepeat() or self._is_held):
            self.link.release()
        event.ignore()

    def _show_histogram(self, counts: Array | None) -> None:
        # The root keeps one tall peak from flattening the rest.
        self.histogram = None if counts is None else np.sqrt(counts / max(counts.max(), 1))
        self.update()

    def _paint_histogram(self, painter: QPainter, colour: str) -> None:
        if self.histogram is not None:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colour))
            outline = self._line(self.histogram)
            painter.drawPolygon([self.place_of(0, 0), *outline, self.place_of(1, 0)])

    def _paint_corners(self, painter: QPainter) -> None:
        for index, corner in enumerate(self.corners()):
            painter.setBrush(ACCENT if index == self._marked and self.hasFocus() else WELL)
            painter.drawEllipse(corner, 4, 4)

    def _line(self, heights: Array) -> list[QPointF]:
        area = self._area()
        xs = np.linspace(area.left(), area.right(), len(heights))
        ys = area.bottom() - heights * area.height()
        return list(map(QPointF, xs.tolist(), ys.tolist()))

    def _area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(_INSET, _INSET, -_INSET, -self.bottom_inset)


class CurveEditor(PointEditor):
    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__(link, "Curve", _HELP, 190)
        self._counts: Array | None = None
        self._followed: int | None = None
        self._curves = Curves()
        pipeline, reader = link.canvas.pipeline, self._show_counts
        self.destroyed.connect(lambda: pipeline.watch(reader, None))

    @property
    def points(self) -> Rows:
        return self._curves.points

    def show_step(self, step: Step) -> None:
        self._follow()
        if isinstance(step.filter, Curves) and step.filter is not self._curves:
            self._curves, old = step.filter, self._curves
            if self._curves.channel != old.channel:
                self._show_counts(self._counts)
            self._marked = min(self._marked, len(self.points) - 1)
            self.update()

    def corners(self) -> list[QPointF]:
        return [self.place_of(*point) for point in self.points]

    def nudge(self, across: float, up: float) -> None:
        x, y = self.points[self._marked]
        self._move(x + across, y + up)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = event.position()
        distances = [QLineF(position, corner).length() for corner in self.corners()]
        is_on_point = min(distances) <= _GRIP
        if is_on_point:
            self._marked = distances.index(min(distances))
        if event.button() == Qt.MouseButton.LeftButton:
            self._is_held = is_on_point or self._insert(*self._point_at(position))
        elif is_on_point:
            self._remove()
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_held:
            self._move(*self._point_at(event.position()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, point = Qt.Key(event.key()), self.points[self._marked]
        if key == Qt.Key.Key_Insert:
            beside = self.points[self._marked - 1 if self._marked else 1]
            self._insert((point[0] + beside[0]) / 2, (point[1] + beside[1]) / 2)
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._remove()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._followed is None:
            QTimer.singleShot(0, self, self._follow)
        with QPainter(self) as painter:
            painter.fillRect(self._area(), WELL)
            self._paint_histogram(painter, "#3a3a3a")
            painter.setPen(LINE)
            for at in (0.25, 0.5, 0.75):
                painter.drawLine(self.place_of(at, 0), self.place_of(at, 1))
                painter.drawLine(self.place_of(0, at), self.place_of(1, at))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawLine(self.place_of(0, 0), self.place_of(1, 1))
            painter.setPen(QPen(_COLOURS.get(self._curves.channel, TEXT), 1.5))
            painter.drawPolyline(self._line(self._curves.curve(_INPUTS)))
            self._paint_corners(painter)

    def _follow(self) -> None:
        """Each histogram reruns the steps before it, so one that is out of sight is not counted."""
        index = None if self.visibleRegion().isEmpty() else self.link.index
        if self._followed != index:
            self._followed, probe = index, None if index is None else StepHistogram(index)
            self.link.canvas.pipeline.watch(self._show_counts, probe)

    def _show_counts(self, counts: Array | None) -> None:
        if counts is not None:
            self._counts, channel = counts, self._curves.channel
            counts = counts[list(_COLOURS).index(channel)] if channel in _COLOURS else counts.sum(0)
            self._show_histogram(counts.reshape(-1, 4).sum(1))

    def _point_at(self, position: QPointF) -> tuple[float, float]:
        area = self._area()
        x, y = position.x() - area.left(), area.bottom() - position.y()
        return min(max(x / area.width(), 0), 1), min(max(y / area.height(), 0), 1)

    def _insert(self, x: float, y: float) -> bool:
        if len(self.points) == _MOST_POINTS or any(abs(x - at) < _GAP for at, _ in self.points):
            return False
        point = round(x, 3), round(y, 3)
        points = sorted([*map(tuple, self.points), point])
        self._marked = points.index(point)
        self._drag(tuple(points))
        return True

    def _move(self, x: float, y: float) -> None:
        before, after = self.points[: self._marked], self.points[self._marked + 1 :]
        low, high = before[-1][0] + _GAP if before else 0, after[0][0] - _GAP if after else 1
        x = round(min(max(x, low), high), 3) if low < high else self.points[self._marked][0]
        self._drag((*before, (x, round(min(max(y, 0), 1), 3)), *after))

    def _remove(self) -> None:
        if len(self.points) > 2:
            self.link.set(points=[*self.points[: self._marked], *self.points[self._marked + 1 :]])

    def _drag(self, points: Rows) -> None:
        # The next move may come before the step is shown again.
        self._curves = self._curves.changed(points=points)
        self.link.drag(points=points)
