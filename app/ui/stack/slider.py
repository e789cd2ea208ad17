"""The slider of a numeric parameter."""

import functools
import math

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QLinearGradient,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QWheelEvent,
)
from PySide6.QtWidgets import QSlider

from culens.filters.algorithms.oklab import from_oklab
from culens.filters.framework.parameters import Parameter, Rows
from culens.model.colour import SRGB
from culens.ui.stack.link import StepLink
from culens.ui.theme import ACCENT, LINE, TEXT
from culens.ui.widgets import STRONG_FOCUS, claims, named

_POSITIONS = 10_000
_KEY_STEPS = 100
_RADIUS = 6
_INSET = _RADIUS + 2
_FINE = 0.1
_TRACK, _FILLED = (QPen(colour, 3, c=Qt.PenCapStyle.RoundCap) for colour in (LINE, ACCENT))
_RING = QPen(ACCENT, 2)
_KEYS = {
    Qt.Key.Key_Left: -1,
    Qt.Key.Key_Down: -1,
    Qt.Key.Key_Right: 1,
    Qt.Key.Key_Up: 1,
    Qt.Key.Key_PageDown: -10,
    Qt.Key.Key_PageUp: 10,
    Qt.Key.Key_Home: -math.inf,
    Qt.Key.Key_End: math.inf,
}


class Slider(QSlider):
    """Jumps to a click, moves finely with Shift, and resets on a double click or Backspace."""

    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._parameter, self._link = parameter, link
        self.default: float = parameter.default
        self._number = self.default
        self._grip: tuple[float, float] | None = None  # the pointer's x, and the position there
        self._is_marked = False
        self.setRange(0, _POSITIONS)
        named(self, parameter.label, focus=STRONG_FOCUS)
        # Only assistive tools set the value; the mouse and the keys go through the link.
        self.valueChanged.connect(lambda value: self._set(self._number_at(value / _POSITIONS)))

    def show_value(self, number: float) -> None:
        self._number = number
        with QSignalBlocker(self):
            self.setValue(round(self.position * _POSITIONS))

    @property
    def is_held(self) -> bool:
        return self._grip is not None

    @property
    def position(self) -> float:
        return self._position_of(self._number)

    def drag_to(self, position: float) -> None:
        self._drag(self._number_at(position))

    def set_marked(self, is_marked: bool) -> None:
        self._is_marked = is_marked
        self.update()

    def step(self, steps: float) -> None:
        self._set(self._stepped(steps))

    def x_of(self, number: float) -> float:
        return _INSET + self._position_of(number) * self._length()

    def sizeHint(self) -> QSize:
        return QSize(80, 2 * _INSET)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            x = event.position().x()
            self._link.editor.begin_drag()
            if abs(x - self.x_of(self._number)) <= _RADIUS:
                self._grip = x, self.position
            else:
                self._grip = x, (x - _INSET) / self._length()
                self._drag(self._number_at(self._grip[1]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip and not event.buttons() & Qt.MouseButton.LeftButton:
            self._grip = None
            self._link.release()
        elif self._grip:
            x, pace = event.position().x(), pace_of(event)
            self._grip = x, self._grip[1] + (x - self._grip[0]) * pace / self._length()
            self._drag(self._number_at(self._grip[1], pace))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._grip = None
            self._link.release()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        # The release of the button or key will go elsewhere.
        self._grip = None
        self._link.release()
        super().focusOutEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._link.editor.resume_drag()
            self._drag(self.default)
            self._link.release()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # it scrolls the stack

    def event(self, event: QEvent) -> bool:
        return claims(event, _KEYS) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _KEYS:
            self._drag(self._stepped(_KEYS[Qt.Key(event.key())] * pace_of(event)))
        elif event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            self._set(self.default)
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() in _KEYS and not event.isAutoRepeat():
            self._link.release()
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        y = self.height() / 2
        handle = QPointF(self.x_of(self._number), y)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            start, end = QPointF(_INSET, y), QPointF(_INSET + self._length(), y)
            if colours := self._parameter.colours:
                track = QLinearGradient(start, end)
                track.setStops(gradient_stops(colours))
                painter.setPen(QPen(track, 5, c=Qt.PenCapStyle.RoundCap))
                painter.drawLine(start, end)
            else:
                painter.setPen(_TRACK)
                painter.drawLine(start, end)
                painter.setPen(_FILLED)
                painter.drawLine(QPointF(self.x_of(0), y), handle)
            painter.setPen(_RING if self.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(ACCENT if self._is_marked else TEXT)
            painter.drawEllipse(handle, _RADIUS, _RADIUS)

    def _stepped(self, steps: float) -> float:
        pace = min(abs(steps), 1) * 10
        number = self._number_at(self.position + steps / _KEY_STEPS, pace, is_dragged=False)
        low, high = self._parameter.slider_range(self._link.traits)
        if number == self._number and self._parameter.kind == "int":
            return min(max(number + math.copysign(1, steps), low), high)
        return number

    def _number_at(self, position: float, pace: float = 1, is_dragged: bool = True) -> float:
        """Rounded to the digits that one move of the slider can tell apart."""
        parameter, traits = self._parameter, self._link.traits
        position = min(max(position, 0), 1)
        number = parameter.value_at(position, traits)
        if parameter.kind == "int" or position in (0, 1):
            return number
        grain = abs(parameter.value_at(abs(position - pace / 1000), traits) - number)
        low, high = parameter.slider_range(traits)
        digits = min(-math.floor(math.log10(2 * grain or 1)), 9)
        if is_dragged and grain > 0.00099:  # hundredths still give a hundred places
            digits = min(digits, 2)
        return min(max(round(number, digits), low), high)

    def _position_of(self, number: float) -> float:
        return self._parameter.position_of(number, self._link.traits)

    def _length(self) -> int:
        return max(self.width() - 2 * _INSET, 1)

    def _drag(self, number: float) -> None:
        self._number = number
        self._link.drag(**{self._parameter.name: number})

    def _set(self, number: float) -> None:
        self._link.set(**{self._parameter.name: number})


@functools.cache
def gradient_stops(colours: Rows) -> list[tuple[float, QColor]]:
    lightness, chroma, hue = np.array([colours], np.float32).transpose(2, 0, 1)
    lab = np.dstack([lightness, chroma * np.cos(np.radians(hue)), chroma * np.sin(np.radians(hue))])
    values = SRGB.encode(from_oklab(lab).clip(0, 1))[0].clip(0, 1).tolist()
    return [(at / (len(values) - 1), QColor.fromRgbF(*each)) for at, each in enumerate(values)]


def pace_of(event: QMouseEvent | QKeyEvent) -> float:
    return _FINE if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1
