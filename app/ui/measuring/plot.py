"""A line's profile."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from culens.render.probes import Table
from culens.ui.canvas.values import value_text
from culens.ui.theme import DIM, TEXT, WELL

_INKS = {"R": "#f0706a", "G": "#6fcf7a", "B": "#6aa8f7", "Y": TEXT.name(), "A": DIM.name()}
_FIRST_CHANNEL = 3


class ProfilePlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Profile")
        self.setMinimumHeight(10 * self.fontMetrics().height())
        self._table: Table | None = None

    def show_table(self, table: Table) -> None:
        self._table = table
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), WELL)
            if self._table and self._table.rows:
                self._paint(painter, self._table)

    def _paint(self, painter: QPainter, table: Table) -> None:
        columns = np.array(table.rows, float).T
        distances, values = columns[0], columns[_FIRST_CHANNEL:]
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (np.nan, np.nan)
        room, line = QRectF(self.rect()).adjusted(6, 3, -6, -3), self.fontMetrics().height()
        area, side = room.adjusted(0, line + 2, 0, -line - 2), Qt.AlignmentFlag
        painter.setPen(DIM)
        painter.drawText(room, side.AlignTop | side.AlignLeft, value_text(high, 6))
        painter.drawText(room, side.AlignBottom | side.AlignLeft, value_text(low, 6))
        painter.drawText(room, side.AlignBottom | side.AlignRight, f"{distances[-1]:.0f} px")
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        across = area.left() + distances / (distances[-1] or 1) * area.width()
        for name, plane in zip(table.headings[_FIRST_CHANNEL:], values, strict=True):
            down = area.bottom() - (plane - low) / (high - low or 1) * area.height()
            painter.setPen(QPen(QColor(_INKS[name]), 1))
            # A value that is not finite leaves a gap.
            for run in np.split(np.c_[across, down], np.flatnonzero(~np.isfinite(down))):
                painter.drawPolyline([QPointF(x, y) for x, y in run[np.isfinite(run[:, 1])]])
