"""A text box for code, with line numbers and marked lines."""

from PySide6.QtCore import QEvent, QPoint, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from culens.ui.custom.highlighter import Highlighter
from culens.ui.theme import DIM

_MARK = QColor("#5c2626")
_INDENT = "  "


class CodeEdit(QPlainTextEdit):
    save_asked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Kernel source")
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._highlighter = Highlighter(self.document())
        self._numbers = _LineNumbers(self)
        self.setViewportMargins(self._numbers.width(), 0, 0, 0)
        self.updateRequest.connect(lambda *_: self._numbers.update())

    def mark_lines(self, lines: list[int]) -> None:
        marks = [QTextEdit.ExtraSelection() for _ in lines]
        for mark, line in zip(marks, lines, strict=True):
            block = self.document().findBlockByNumber(min(line, self.blockCount()) - 1)
            mark.cursor = QTextCursor(block)
            mark.format.setBackground(_MARK)
            mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        self.setExtraSelections(marks)

    def event(self, event: QEvent) -> bool:
        # Claims Ctrl+S and Tab, which would otherwise trigger the window's shortcuts.
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and (event.matches(QKeySequence.StandardKey.Save) or event.key() == Qt.Key.Key_Tab)
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Save):
            self.save_asked.emit()
        elif event.key() == Qt.Key.Key_Tab:
            self.insertPlainText(_INDENT)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            before = self.textCursor().block().text()[: self.textCursor().positionInBlock()]
            indent = before.removesuffix(before.lstrip()) + _INDENT * before.endswith("{")
            self.insertPlainText("\n" + indent)
            self.ensureCursorVisible()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._numbers.move(self.contentsRect().topLeft())
        self._numbers.resize(self._numbers.width(), self.viewport().height())


class _LineNumbers(QWidget):
    def __init__(self, edit: CodeEdit) -> None:
        super().__init__(edit)
        self._edit = edit
        self.setFixedWidth(edit.fontMetrics().horizontalAdvance("0000"))

    def paintEvent(self, event: QPaintEvent) -> None:
        block = self._edit.cursorForPosition(QPoint()).block()
        with QPainter(self) as painter:
            painter.setFont(self._edit.font())
            painter.setPen(DIM)
            while block.isValid():
                line = self._edit.cursorRect(QTextCursor(block))
                if line.top() > self.height():
                    break
                line.setLeft(0)
                line.setWidth(self.width() - 6)
                painter.drawText(line, Qt.AlignmentFlag.AlignRight, str(block.blockNumber() + 1))
                block = block.next()
