"""Showing text that Qt must never take for markup."""

import html

from PySide6.QtCore import QLocale, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QLabel, QWidget

from culens.ui.names import printable
from culens.ui.theme import DIM, TEXT


def label(text: str = "", *, dim: bool = False, wrap: bool = False) -> QLabel:
    made = QLabel(printable(text), textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    if dim:
        made.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    return made


def tooltip(text: str) -> str:
    return f"<p>{html.escape(printable(text))}</p>" if text else ""


def menu_text(text: str) -> str:
    return printable(text).replace("&", "&&").replace("\t", " ")


def sentence(text: str) -> str:
    """Errors are worded to follow `culens:`. One that starts with a name keeps its case."""
    is_prose = text.startswith(("cannot ", "there ", "the ", "this ", "a ", "something "))
    return text[:1].upper() + text[1:] if is_prose else text


def rounded(value: float, decimals: int) -> str:
    """In the user's locale. Qt refuses an int here, and type checkers let one pass."""
    return QLocale().toString(float(value), "f", decimals)


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{rounded(seconds, 1)} s"
    decimals = 2 if seconds < 0.001 else 1 if seconds < 0.01 else 0
    return f"{rounded(seconds * 1000, decimals)} ms"


def clock_time(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


class Readout(QWidget):
    """One elided line. Unlike a QLabel, it changes without laying the window out again."""

    def __init__(
        self, name: str, sample: str = "", *, dim: bool = True, right: bool = False
    ) -> None:
        """As wide as `sample`."""
        super().__init__()
        self.setAccessibleName(name)
        self._text, self._sample, self._colour = "", sample, DIM if dim else TEXT
        side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        self._alignment = side | Qt.AlignmentFlag.AlignVCenter

    def text(self) -> str:
        return self._text

    def set_text(self, text: str) -> None:
        if (text := printable(text)) != self._text:
            self._text = text
            self.setAccessibleDescription(text)
            self.update()

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        return QSize(metrics.horizontalAdvance(self._sample) + 2, metrics.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self._text, Qt.TextElideMode.ElideMiddle, self.width())
        with QPainter(self) as painter:
            painter.setPen(self._colour)
            painter.drawText(self.rect(), self._alignment, text)
