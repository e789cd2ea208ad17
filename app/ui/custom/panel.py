"""The docked editor of one custom filter, with colours, line numbers and marked lines."""

import re
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QRegularExpression, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QHideEvent,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QPushButton, QTextEdit, QWidget

from culens.files.atomic import atomic_write
from culens.filters.custom.family import name_of
from culens.filters.custom.folders import custom_files, load_filter, read_text
from culens.model.errors import CulensError
from culens.session.custom import CustomFilters
from culens.ui.text import label, tooltip
from culens.ui.theme import ACCENT, DIM
from culens.ui.widgets import STYLE_MARGINS, claims, column, named, on_click, row

_MARK = QColor("#5c2626")
_INDENT = "  "
_KEYWORDS = (
    "auto|block|break|buffer|case|const|constexpr|continue|default|do|else|false|for|if|inline|over|parameter"
    "|pass|return|static|struct|switch|template|true|typename|using|while|__\\w+__"
)
_TYPES = (
    "Image|bool|char|choice|colou?r|double|(?:float|u?int|uchar)[234]?|long|short|unsigned|void"
)
_RULES = [
    (QRegularExpression(pattern), QColor(colour))
    for pattern, colour in (
        (r"\b\w+(?=\s*\()", "#e3d294"),
        (rf"\b(?:{_KEYWORDS})\b|^\s*#\s*\w+", "#d19fe8"),
        (rf"\b(?:{_TYPES})\b", ACCENT.name()),
        (r"(?<![\w.])\.?\d(?:[eE][-+]|[\w.])*", "#a8d79a"),
    )
]
_COMMENT = QRegularExpression(r"//.*|/\*.*?(?:\*/|($))")
_IN_COMMENT = 1


class KernelPanel(QWidget):
    """Text is saved when the panel turns to another file or closes, so none is lost."""

    def __init__(self, filters: CustomFilters) -> None:
        super().__init__(enabled=False)
        self.path: Path | None = None
        self._filters = filters
        self.name = named(QLineEdit(), "Filter name")
        self.code = CodeEdit()
        self.status = label("Choose Filters > New Custom Filter.", wrap=True)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.save_button = on_click(QPushButton("Save and Run"), self.save)
        self.save_button.setEnabled(False)
        top = row(self.name, self.save_button, stretch=self.name)
        column(top, self.code, self.status, parent=self, stretch=self.code, margins=STYLE_MARGINS)

        self.code.save_asked.connect(self.save)
        self.code.modificationChanged.connect(self.save_button.setEnabled)
        self.name.editingFinished.connect(self._rename)
        filters.checked.connect(self._on_checked)

    def sizeHint(self) -> QSize:
        return QSize(560, 400)

    def edit(self, path: Path) -> None:
        """Raises CulensError."""
        if self.save():
            self.code.setPlainText(read_text(path))
            self._turn_to(path)
            self.setEnabled(True)
            self.code.setFocus()

    def save(self) -> bool:
        if self.path and self.code.document().isModified():
            try:
                with atomic_write(self.path) as file:
                    file.write(self.code.toPlainText().encode())
            except CulensError as error:
                self.status.setText(str(error))
                return False
            self.code.document().setModified(False)
            self.status.setText("Compiling…")
            self._filters.check(self.path)
        return True

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self.save()

    def _turn_to(self, path: Path) -> None:
        self.path, self._filters.watched = path, {path}
        self.name.setText(path.stem)
        self.name.setToolTip(tooltip(str(path)))
        self._filters.check(path)

    def _rename(self) -> None:
        old, stem = self.path, re.sub(r"[^\w -]", "", self.name.text()).strip()
        if old is None or stem in ("", old.stem) or not self.save():
            return
        new = old.with_stem(stem)
        if custom_files().get(name_of(new), old) != old:
            self.status.setText(f"There is a filter named {stem} already.")
            return
        try:
            load_filter(old)
            old.rename(new)
            self._filters.replace(old, load_filter(new))
        except (OSError, CulensError) as error:
            self.status.setText(f"Cannot rename it: {error}")
        else:
            self._turn_to(new)

    def _on_checked(self, path: Path, problem: str) -> None:
        if path != self.path:
            return
        if not self.code.document().isModified():
            self._follow_outside_editor(path)
        self.code.mark_lines(
            [int(line) for line in re.findall(r"(?m)(?:^|: )line (\d+):", problem)]
        )
        self.status.setText(problem.removeprefix(f"{path.name}: ") or f"Saved as {name_of(path)}.")

    def _follow_outside_editor(self, path: Path) -> None:
        try:
            text = read_text(path)
        except CulensError:
            self.code.document().setModified(True)  # so that saving brings the file back
            return
        if text != self.code.toPlainText():
            self.code.setPlainText(text)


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
        if isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Save):
            return claims(event, (event.key(),)) or super().event(event)
        return claims(event, (Qt.Key.Key_Tab,)) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Save):
            self.save_asked.emit()
        elif event.key() == Qt.Key.Key_Tab:
            self.insertPlainText(_INDENT)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            before = self.textCursor().block().text()[: self.textCursor().positionInBlock()]
            indent = before.removesuffix(before.lstrip()) + (
                _INDENT if before.endswith("{") else ""
            )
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


class Highlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        for pattern, colour in _RULES:
            matches = pattern.globalMatch(text)
            while matches.hasNext():
                match = matches.next()
                self.setFormat(match.capturedStart(), match.capturedLength(), colour)
        self.setCurrentBlockState(0)
        opening = "/*" if self.previousBlockState() == _IN_COMMENT else ""
        comments = _COMMENT.globalMatch(opening + text)
        while comments.hasNext():
            match = comments.next()
            start, end = max(match.capturedStart() - len(opening), 0), match.capturedEnd()
            self.setFormat(start, end - len(opening) - start, DIM)
            self.setCurrentBlockState(_IN_COMMENT if match.capturedStart(1) >= 0 else 0)
