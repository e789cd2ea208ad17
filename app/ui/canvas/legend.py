"""The colour bar of a map."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from culens.filters.algorithms.colour_maps import table_of
from culens.model.samples import UINT8, from_unit
from culens.ui.canvas.values import value_text

_WIDTH, _HEIGHT, _PADDING = 220, 10, 8
_ABOVE_LABELS = 44


def paint_legend(painter: QPainter, room: QRectF, colours: str, ends: tuple[float, float]) -> None:
    line = painter.fontMetrics().height()
    bar = QRectF(0, 0, min(_WIDTH, room.width() - 4 * _PADDING), _HEIGHT)
    bar.moveTo(room.center().x() - bar.width() / 2, room.bottom() - _ABOVE_LABELS - line - _HEIGHT)
    numbers = QRectF(bar.left(), bar.bottom() + 2, bar.width(), line)
    painter.fillRect(
        (bar | numbers).adjusted(-_PADDING, -_PADDING, _PADDING, 3), QColor(12, 12, 12)
    )
    levels = np.ascontiguousarray(from_unit(table_of(colours), UINT8))
    painter.drawImage(bar, QImage(levels.data, len(levels), 1, QImage.Format.Format_RGB888))
    painter.setPen(QColor(235, 235, 235))
    sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight
    for side, value in zip(sides, (ends[0], sum(ends) / 2, ends[1]), strict=True):
        painter.drawText(numbers, side, value_text(value, 5))
