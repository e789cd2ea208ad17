"""A small plot of lines."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from culens.model.samples import Array
from culens.ui.text import value_text
from culens.ui.theme import DIM, WELL


class Plot(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumHeight(10 * self.fontMetrics().height())
        self.show_lines(np.empty(0), {}, "")

    def show_lines(
        self, places: Array, lines: dict[str, Array], caption: str, mark: float | None = None
    ) -> None:
        """The places and the mark run from 0 to 1. Each line is named by its colour."""
        self.places, self.lines, self._caption, self._mark = places, lines, caption, mark
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), WELL)
            if self.places.size:
                self._paint(painter)

    def _paint(self, painter: QPainter) -> None:
        values = np.array([*self.lines.values()])
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (np.nan, np.nan)
        room, line = QRectF(self.rect()).adjusted(6, 3, -6, -3), self.fontMetrics().height()
        area, side = room.adjusted(0, line + 2, 0, -line - 2), Qt.AlignmentFlag
        painter.setPen(DIM)
        painter.drawText(room, side.AlignTop | side.AlignLeft, value_text(high, 6))
        painter.drawText(room, side.AlignBottom | side.AlignLeft, value_text(low, 6))
        painter.drawText(room, side.AlignBottom | side.AlignRight, self._caption)
        if self._mark is not None:
            x = area.left() + self._mark * area.width()
            painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        across = area.left() + self.places * area.width()
        for colour, plane in self.lines.items():
            down = area.bottom() - (plane - low) / (high - low or 1) * area.height()
            painter.setPen(QPen(QColor(colour), 1))
            # A value that is not finite leaves a gap.
            for run in np.split(np.c_[across, down], np.flatnonzero(~np.isfinite(down))):
                painter.drawPolyline([QPointF(x, y) for x, y in run[np.isfinite(run[:, 1])]])
