"""A box for a number in the user's locale."""

import contextlib

from PySide6.QtCore import QEvent, QLocale, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QLineEdit

from culens.filters.framework.parameters import Parameter
from culens.ui.widgets import claims

_STEPS = {Qt.Key.Key_Up: 1, Qt.Key.Key_Down: -1}


def number_text(value: float) -> str:
    locale = QLocale()
    locale.setNumberOptions(QLocale.NumberOption.OmitGroupSeparator)
    return locale.toString(float(value) + 0.0, "g", 9)


def typed_number(text: str, parameter: Parameter) -> float:
    """Takes a point or a comma for the decimal mark in any locale. Raises ValueError."""
    text = text.strip().removesuffix(parameter.unit).strip()
    readings: list[float | str] = [text.replace(",", ".")]
    value, is_local = QLocale().toDouble(text)
    # No one groups the digits of a number that starts with 0.
    if is_local and not (text.lstrip("+-−").startswith("0") and abs(value) >= 1):
        readings.append(value)
    legal = set()
    for reading in readings:
        with contextlib.suppress(ValueError):
            legal.add(parameter.checked(reading))
    if len(legal) > 1:
        raise ValueError(f"{text} could mean {' or '.join(map(number_text, sorted(legal)))}.")
    if not legal:
        raise ValueError(f"{parameter.label} must be {parameter.legal}, not {text!r:.40}.")
    return float(legal.pop())


class NumberBox(QLineEdit):
    """A spin box would swallow a wrong key in silence, and turn 1.5 into 15."""

    entered = Signal(float)
    refused = Signal(str)
    stepped = Signal(int)

    def __init__(self, parameter: Parameter) -> None:
        super().__init__()
        self._parameter = parameter
        self._value: float | None = None
        self.setAccessibleName(parameter.label)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.editingFinished.connect(self._finish)

    def show_value(self, value: float) -> None:
        if value != self._value:
            self._value = value
            self._revert()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            keys = QKeySequence.StandardKey
            # Once a number is entered, undo is the document's.
            if not self.isModified() and (event.matches(keys.Undo) or event.matches(keys.Redo)):
                return False
        return (self.isModified() and claims(event, (Qt.Key.Key_Escape,))) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _STEPS:
            self._finish()
            self.stepped.emit(_STEPS[Qt.Key(event.key())])
        elif event.key() == Qt.Key.Key_Escape and self.isModified():
            self._revert()
        else:
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        QTimer.singleShot(0, self, self._select_unless_typing)

    def _select_unless_typing(self) -> None:
        if self.hasFocus() and not self.isModified():
            self.selectAll()

    def _finish(self) -> None:
        if not self.isModified():
            return
        typed = self.text()
        self._revert()
        try:
            value = typed_number(typed, self._parameter)
        except ValueError as error:
            self.refused.emit(str(error))
        else:
            self.entered.emit(value)
        self._select_unless_typing()

    def _revert(self) -> None:
        if self._value is not None:
            unit = self._parameter.unit
            space = "" if unit in ("", "°", "%") else " "
            self.setText(number_text(self._value) + space + unit)
