"""What all cards have: a title, and a body that a click on the title folds away."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QLayout, QWidget

from culens.ui.text import Readout
from culens.ui.theme import DIM, icon
from culens.ui.widgets import column, tool_button


class FoldingFrame(QFrame):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.title, self.body = Title(), QWidget()
        self.title.set_text(name)
        self.fold = tool_button("Fold or unfold", "down", self.toggle_fold)
        self.fold.setIconSize(QSize(12, 12))

    def lay_out(self, header: QLayout, *notices: QWidget) -> None:
        column(header, *notices, self.body, parent=self, margins=(8, 4, 6, 4), spacing=2)

    def set_folded(self, is_folded: bool) -> None:
        self.body.setHidden(is_folded)
        self.fold.setIcon(icon("next" if is_folded else "down"))

    def toggle_fold(self) -> None:
        self.set_folded(not self.body.isHidden())

    def is_on_header(self, event: QMouseEvent) -> bool:
        is_left = event.button() == Qt.MouseButton.LeftButton
        return is_left and event.position().y() <= self.title.geometry().bottom()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()  # or the release would go elsewhere

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.is_on_header(event):
            self.toggle_fold()


class Title(Readout):
    """The name of a step, and its time, which gives way to a long name."""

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
