"""What all cards have: a title, and a body that a click on the title folds away."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QLayout, QLineEdit, QWidget

from culens.edit.masks import LONGEST_NAME
from culens.ui.text import Readout
from culens.ui.theme import DIM, icon
from culens.ui.widgets import column, discard, tool_button


class FoldingFrame(QFrame):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._is_pressed = False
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
        self._is_pressed = True

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._is_pressed and self.is_on_header(event):  # a double click has no second press
            self.toggle_fold()
        self._is_pressed = False


class NamedFrame(FoldingFrame):
    """A double click on its title renames it."""

    def __init__(self, name: str, canvas: QWidget) -> None:
        super().__init__(name)
        self.name = name  # empty for one that cannot be renamed
        self._next_focus = canvas

    def take_name(self, name: str) -> None:
        raise NotImplementedError

    def rename(self) -> None:
        box = NameBox(self.name, self)
        box.setGeometry(self.title.geometry())
        box.editingFinished.connect(lambda: self._finish_renaming(box))
        box.show()
        box.selectAll()
        box.setFocus()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.is_on_header(event) and self.name:
            self.toggle_fold()  # back from the first click
            self.rename()

    def _finish_renaming(self, box: "NameBox") -> None:
        box.blockSignals(True)
        if box.hasFocus():
            self._next_focus.setFocus()
        discard(box)
        if box.isModified():
            self.take_name(box.text().strip())


class NameBox(QLineEdit):
    def __init__(self, name: str, card: QWidget) -> None:
        super().__init__(name, card, maxLength=LONGEST_NAME)
        self.setAccessibleName("Name")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.setModified(False)
            self.editingFinished.emit()
        else:
            super().keyPressEvent(event)
            if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
                event.accept()  # or the window would end the tool

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.editingFinished.emit()  # Qt does so only after a change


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
