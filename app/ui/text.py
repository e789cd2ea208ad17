"""Names, numbers and labels as they are shown. Qt must never take them for markup."""

import contextlib
import html
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote_to_bytes

from PySide6.QtCore import QLocale, QObject, QSize, Qt, QTimer, QUrl
from PySide6.QtGui import QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from culens.model.samples import Array
from culens.render.probes import CHANNEL_NAMES
from culens.ui.theme import DIM, TEXT

_UNKNOWN = "\ufffd"
_MOST_WHOLE_DIGITS = 8  # enough for every integer that float32 holds exactly
_SECONDS = 0.2


def printable(text: object) -> str:
    """With a mark for each byte of a file name that is not Unicode. Qt would drop those."""
    return re.sub("[\ud800-\udfff]", _UNKNOWN, str(text))


def path_shown_as(text: str) -> Path:
    """The inverse of `printable`, as far as the files and folders exist."""
    path = Path()
    for part in Path(text).parts:
        alike = []
        with contextlib.suppress(OSError):
            names = os.listdir(path) if _UNKNOWN in part else ()  # noqa: PTH208
            alike = [name for name in names if printable(name) == part]
        path /= alike[0] if len(alike) == 1 else part
    return path


def path_of(url: QUrl) -> Path:
    if _UNKNOWN not in (name := url.toLocalFile()):
        return Path(name)
    encoded = url.path(QUrl.ComponentFormattingOption.FullyEncoded)
    return Path(os.fsdecode(unquote_to_bytes(encoded)))


def figures_for(value: float, digits: int) -> int:
    """So many, or more if that spells out a count."""
    whole = len(f"{abs(value):.0f}")
    return whole if digits < whole <= _MOST_WHOLE_DIGITS else digits


def value_text(value: float, digits: int) -> str:
    return f"{value:.{figures_for(value, digits)}g}"


def channel_values(pixel: Array, digits: int) -> dict[str, str]:
    """By the channel's letter. Integers are written in full, and floats to `digits` figures."""
    is_float = pixel.dtype.kind == "f"
    texts = (value_text(float(value), digits) if is_float else str(int(value)) for value in pixel)
    return dict(zip(CHANNEL_NAMES[len(pixel)], texts, strict=True))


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


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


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
        self,
        name: str,
        sample: str = "",
        *,
        dim: bool = True,
        right: bool = False,
        centred: bool = False,
    ) -> None:
        """As wide as `sample`."""
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Minimum)
        self._text, self._sample, self._colour = "", sample, DIM if dim else TEXT
        side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        side = Qt.AlignmentFlag.AlignHCenter if centred else side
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


class Throttle(QTimer):
    """Runs a call at most once in so many seconds, and once more after the last request.

    While requests keep coming, the call runs inside `request`, not from the timer. Each repaint
    composes the whole window, so a label that changes with a frame is free, and one that changes
    between two frames delays the second.
    """

    def __init__(
        self, parent: QObject, call: Callable[[], object], seconds: float = _SECONDS
    ) -> None:
        super().__init__(parent, singleShot=True, interval=round(seconds * 1000))
        self._call, self._due, self._seconds = call, 0.0, seconds
        self.timeout.connect(self._run)

    def request(self) -> None:
        if time.monotonic() < self._due:
            self.start()
        else:
            self._run()

    def _run(self) -> None:
        self.stop()
        self._due = time.monotonic() + self._seconds
        self._call()
