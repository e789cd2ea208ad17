"""The wheels of Colour Grade: the direction is a tint's hue, and the distance its amount."""

import cmath
import math

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import (
    QColor,
    QConicalGradient,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QRadialGradient,
)

from culens.edit.step import Step
from culens.filters.colour.color_grade import ZONES, ColorGrade
from culens.ui.stack.link import Control, StepLink
from culens.ui.stack.slider import gradient_stops, pace_of
from culens.ui.text import Readout, tooltip
from culens.ui.theme import ACCENT
from culens.ui.widgets import STRONG_FOCUS, claims, column, named, row

_PARAMETERS = {each.name: each for each in ColorGrade.parameters}
_HELP = "Drag towards a colour; further out is stronger. Shift moves finely, a double click resets."
_HANDLE = 5
# In degrees of hue, and shares of the radius.
_KEYS = {
    Qt.Key.Key_Left: (5, 0),
    Qt.Key.Key_Right: (-5, 0),
    Qt.Key.Key_Up: (0, 0.05),
    Qt.Key.Key_Down: (0, -0.05),
    Qt.Key.Key_Backspace: (0, -1),
    Qt.Key.Key_Delete: (0, -1),
}


class Wheel(Control):
    """A place on it is a complex number within the unit circle."""

    def __init__(self, zone: str, link: StepLink) -> None:
        super().__init__()
        self.link, self._hue, self._amount = link, f"{zone}_hue", _PARAMETERS[f"{zone}_amount"]
        self._degrees = self._distance = 0.0
        self._grip: tuple[complex, complex] | None = None  # the pointer's place, and the handle's
        self.setFixedHeight(6 * self.fontMetrics().height())
        self.caption = Readout(f"Tint of the {zone}", centred=True)
        named(self, zone.title(), tooltip(_HELP), STRONG_FOCUS)

    def show_step(self, step: Step) -> None:
        hue, amount = (self.link.read(step, name) for name in (self._hue, self._amount.name))
        if (shown := (hue, self._amount.position_of(amount))) != (self._degrees, self._distance):
            self._degrees, self._distance = shown
            self.caption.set_text(f"{hue:.0f}° · {amount:.0%}" if amount else "No tint")
            self.update()

    def position_of(self, place: complex) -> QPointF:
        centre = QPointF(self.width(), self.height()) / 2
        return centre + QPointF(place.real, -place.imag) * self._radius()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.link.drag()
            place = self._place_at(event)
            is_on_handle = abs(place - self._handle()) * self._radius() <= _HANDLE
            self._grip = place, self._handle() if is_on_handle else place
            if not is_on_handle:
                self._drag_to(place)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip and not event.buttons() & Qt.MouseButton.LeftButton:
            self._let_go()
        elif self._grip:
            (last, handle), place = self._grip, self._place_at(event)
            self._grip = place, handle + (place - last) * pace_of(event)
            self._drag_to(self._grip[1])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._let_go()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.link.editor.resume_drag()
            self.link.drag(**self._values(_PARAMETERS[self._hue].default, 0))
            self._let_go()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._let_go()
        super().focusOutEvent(event)

    def event(self, event: QEvent) -> bool:
        return claims(event, _KEYS) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _KEYS:
            turn, outwards = _KEYS[Qt.Key(event.key())]
            self.link.set(**self._values(self._degrees + turn, self._distance + outwards))
        else:
            event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        centre, radius = self.position_of(0), self._radius()
        hues, greying = QConicalGradient(centre, 0), QRadialGradient(centre, radius)
        hues.setStops(gradient_stops(_PARAMETERS[self._hue].colours))
        greying.setStops([(0, QColor(110, 110, 110)), (1, QColor(110, 110, 110, 0))])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for brush in hues, greying:
                painter.setBrush(brush)
                painter.drawEllipse(centre, radius, radius)
            painter.setPen(QPen(ACCENT if self.hasFocus() else QColor(30, 30, 30), 1.5))
            painter.setBrush(QColor("white"))
            painter.drawEllipse(self.position_of(self._handle()), _HANDLE, _HANDLE)

    def _radius(self) -> float:
        return max(min(self.width(), self.height()) / 2 - _HANDLE - 1, 1)

    def _handle(self) -> complex:
        return cmath.rect(self._distance, math.radians(self._degrees))

    def _place_at(self, event: QMouseEvent) -> complex:
        offset = (event.position() - self.position_of(0)) / self._radius()
        return complex(offset.x(), -offset.y())

    def _values(self, degrees: float, distance: float) -> dict[str, float]:
        amount = round(self._amount.value_at(max(distance, 0)), 3)
        return {self._hue: round(degrees) % 360, self._amount.name: amount}

    def _drag_to(self, place: complex) -> None:
        self.link.drag(**self._values(math.degrees(cmath.phase(place)), abs(place)))

    def _let_go(self) -> None:
        self._grip = None
        self.link.release()


class GradeControl(Control):
    def __init__(self, link: StepLink) -> None:
        super().__init__()
        self.link, self.wheels = link, {zone: Wheel(zone, link) for zone in ZONES}
        self.inner: dict[str, Control] = {}
        wheels = row(parent=self, margins=(0, 0, 0, 4), spacing=0)
        for zone, wheel in self.wheels.items():
            self.inner |= {f"{zone}_hue": wheel, f"{zone}_amount": wheel}
            (name := Readout("Zone", dim=False, centred=True)).set_text(zone.title())
            for text in name, wheel.caption:
                text.setFixedHeight(self.fontMetrics().height())
            wheels.addLayout(column(name, wheel, wheel.caption, spacing=0), 1)
