"""The name of a step, and its time."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent

from culens.ui.text import Readout
from culens.ui.theme import DIM


class Title(Readout):
    """The time gives way to a long name."""

    def __init__(self) -> None:
        super().__init__("Filter", dim=False)
        self.time = ""
        (font := self.font()).setBold(True)
        self.setFont(font)

    def set_time(self, time: str) -> None:
        if time != self.time:
            self.time = time
            self.setAccessibleDescription(f"{self.text()} {time}".strip())
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        room = self.width() - self.fontMetrics().horizontalAdvance(self.text() + " ")
        with QPainter(self) as painter:
            (font := self.font()).setBold(False)
            painter.setFont(font)
            painter.setPen(DIM)
            if painter.fontMetrics().horizontalAdvance(self.time) <= room:
                right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                painter.drawText(self.rect(), right, self.time)
