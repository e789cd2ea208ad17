"""The controls for numbers, switches, choices, colours, files and matrices."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPixmap, QWheelEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QComboBox,
    QGridLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from culens.edit.keys import Keys
from culens.edit.step import OPACITY, Step
from culens.files.folders import name_for_film
from culens.filters.framework.parameters import Parameter, Rows
from culens.ui.file_dialogs import Mode, choose, folder_near
from culens.ui.number_box import NumberBox
from culens.ui.stack.key_button import KeyButton
from culens.ui.stack.link import Control, StepLink
from culens.ui.stack.slider import Slider
from culens.ui.text import label, menu_text, tooltip
from culens.ui.widgets import NO_FOCUS, on_click, row, scrolling

_SIDES = range(1, 16)
_WEIGHT = Parameter("float", 0.0, "", "weight", -1e6, 1e6)


class ParameterControl(Control):
    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__()
        self.parameter, self.link = parameter, link
        self.setToolTip(tooltip(parameter.help))
        self.grid = QGridLayout(self)
        self.grid.setContentsMargins(0, 0, 0, 0)
        self.grid.setSpacing(0)

    def value_in(self, step: Step) -> Any:
        return self.link.read(step, self.parameter.name)

    def set(self, value: Any) -> None:
        self.link.set(**{self.parameter.name: value})

    def add_labelled(self, widget: QWidget) -> None:
        widget.setAccessibleName(self.parameter.label)
        self.grid.addWidget(label(self.parameter.label), 0, 0)
        self.grid.addWidget(widget, 0, 1)


class NumberControl(ParameterControl):
    def __init__(
        self, parameter: Parameter, link: StepLink, in_one_line: bool = False, text: str = ""
    ) -> None:
        super().__init__(parameter, link)
        self.slider, self.box = Slider(parameter, link), NumberBox(parameter)
        self._shown: object = None
        self.key: KeyButton | None = None  # made for the first film
        self.box.entered.connect(self.set)
        self.box.refused.connect(link.refuse)
        self.box.stepped.connect(self.slider.step)
        digit = self.fontMetrics().horizontalAdvance("0")
        if in_one_line or parameter is OPACITY:
            self.box.setFixedWidth(7 * digit)
            self.grid.setColumnMinimumWidth(0, 8 * digit)
            self.grid.setHorizontalSpacing(6)
            self.grid.addWidget(label(text or parameter.label, dim=parameter is OPACITY), 0, 0)
            self.grid.addWidget(self.slider, 0, 1)
            self.grid.addWidget(self.box, 0, 2)
        else:
            self.box.setFixedWidth(11 * digit)
            self.add_labelled(self.box)
            self.grid.addWidget(self.slider, 1, 0, 1, 2)

    def align_with(self, labels: Iterable[str]) -> None:
        """For one line, so that its slider starts and ends with those of a whole panel."""
        metrics = self.fontMetrics()
        self.grid.setColumnMinimumWidth(0, max(map(metrics.horizontalAdvance, labels)) + 2)
        self.grid.setHorizontalSpacing(2)
        self.box.setFixedWidth(metrics.horizontalAdvance("-0.00 EV") + 12)

    def show_step(self, step: Step) -> None:
        self.show_value(self.value_in(step))
        if self.link.editor.time is not None or step.keys:
            self._show_keys(self.link.keys_for(self.parameter.name))
        elif self.key:
            self._show_keys(None)

    def _show_keys(self, keys: Keys | None) -> None:
        if keys is not None and not self.key:
            self.key = KeyButton(self.link, self.parameter.name, self.parameter.label)
            self.grid.addWidget(self.key, 0, self.grid.columnCount())
            self.setTabOrder(self.box, self.key)
        if self.key:
            self.key.show_keys(keys)

    def show_value(self, value: float) -> None:
        if (value, traits := self.link.traits) != self._shown:
            self._shown = value, traits
            self.slider.show_value(value)
            # A side that defaults to the legal maximum means "all of it".
            if self.parameter.side and value == self.parameter.maximum:
                value = self.parameter.slider_range(traits)[1]
            self.box.show_value(value)


class SwitchControl(ParameterControl):
    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__(parameter, link)
        self.box = on_click(QCheckBox(menu_text(parameter.label)), lambda is_on: self.set(is_on))
        self.grid.addWidget(self.box)

    def show_step(self, step: Step) -> None:
        self.box.setChecked(self.value_in(step))


def choice_label(name: str) -> str:
    return "RGB" if name == "rgb" else name.replace("_", " ").capitalize()


class ChoiceBox(QComboBox):
    def __init__(self, texts: Iterable[str], chosen: Callable[..., object]) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.addItems([*texts])
        self.activated.connect(chosen)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # it scrolls the stack


class ChoiceControl(ParameterControl):
    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__(parameter, link)
        texts = map(choice_label, parameter.choices)
        self.box = ChoiceBox(texts, lambda index: self.set(parameter.choices[index]))
        self.add_labelled(self.box)

    def show_step(self, step: Step) -> None:
        self.box.setCurrentIndex(self.parameter.choices.index(self.value_in(step)))


class ColourControl(ParameterControl):
    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__(parameter, link)
        self.button = on_click(QPushButton(), self._choose)
        self.add_labelled(self.button)

    def show_step(self, step: Step) -> None:
        if (name := self.value_in(step)) != self.button.text():
            swatch = QPixmap(self.button.iconSize())
            swatch.fill(QColor(name))
            self.button.setText(name)
            self.button.setIcon(swatch)

    def _choose(self) -> None:
        """The picture follows the dialog, and all of that is one step of undo."""
        before = self.button.text()
        dialog = QColorDialog(QColor(before), self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        name = self.parameter.name
        dialog.currentColorChanged.connect(lambda colour: self.link.drag(**{name: colour.name()}))

        def finish(is_accepted: int) -> None:
            if not is_accepted:
                self.set(before)
            self.link.release()

        dialog.finished.connect(finish)
        dialog.open()


class TextControl(ParameterControl):
    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__(parameter, link)
        self.box = QLineEdit()
        self.box.editingFinished.connect(lambda: self.set(self.box.text()))
        self.add_labelled(self.box)
        self.grid.setHorizontalSpacing(12)

    def show_step(self, step: Step) -> None:
        self.box.setText(self.value_in(step))


class PathControl(ParameterControl):
    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__(parameter, link)
        self._name = ""
        self.button = on_click(QPushButton("Choose…"), self._choose)
        self.button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.add_labelled(self.button)
        self.grid.setColumnStretch(1, 1)
        self.grid.setHorizontalSpacing(12)

    def show_step(self, step: Step) -> None:
        if (name := self.value_in(step)) != self._name:
            self._name = name
            self.button.setText(menu_text(Path(name).name) or "Choose…")
            self.button.setToolTip(tooltip(name))

    def _choose(self) -> None:
        start = folder_near(Path(self._name) if self._name else self.link.document.path)
        choose(self, "Choose a File", start, Mode.ExistingFile, self._on_chosen)

    def _on_chosen(self, path: Path) -> None:
        self.set(file_or_sequence(path, self.link))


def file_or_sequence(path: Path, link: StepLink) -> Path:
    """A dialog picks one file, which for a film stands for all that are numbered like it."""
    image = link.document.image
    return name_for_film(path, image._metadata.frame_count if image else 1)


def control_for(parameter: Parameter, link: StepLink) -> ParameterControl:
    """In one line, for a number, a switch or a choice."""
    if parameter.is_numeric:
        return NumberControl(parameter, link, in_one_line=True)
    return (SwitchControl if parameter.kind == "bool" else ChoiceControl)(parameter, link)


def resized(rows: Rows, height: int, width: int) -> Rows:
    """Padded with zeros or cut, around the weight of the pixel itself."""
    top, left = len(rows) // 2 - height // 2, len(rows[0]) // 2 - width // 2
    weights = {(y, x): weight for y, row in enumerate(rows) for x, weight in enumerate(row)}
    return tuple(
        tuple(weights.get((top + y, left + x), 0.0) for x in range(width)) for y in range(height)
    )


class MatrixEditor(ParameterControl):
    def __init__(self, parameter: Parameter, link: StepLink) -> None:
        super().__init__(parameter, link)
        self.cells: dict[tuple[int, int], NumberBox] = {}
        self._rows: Rows = ((),)
        self.rows, self.columns = (ChoiceBox(map(str, _SIDES), self._resize) for _ in range(2))
        sides = row(spacing=6)
        for name, box in (("Rows", self.rows), ("Columns", self.columns)):
            box.setAccessibleName(name)
            sides.addWidget(label(name))
            sides.addWidget(box, 1)
        self._area = scrolling(QWidget())
        self._area.setFocusPolicy(NO_FOCUS)
        self._area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.grid.setSpacing(6)
        self.grid.addLayout(sides, 0, 0)
        self.grid.addWidget(self._area, 1, 0)

    def show_step(self, step: Step) -> None:
        rows, old = self.value_in(step), self._rows
        if rows != old:
            self._rows = rows
            if (len(rows), len(rows[0])) != (len(old), len(old[0])):
                self._build(len(rows), len(rows[0]))
            for (y, x), cell in self.cells.items():
                cell.show_value(rows[y][x])

    def _build(self, height: int, width: int) -> None:
        self.rows.setCurrentIndex(_SIDES.index(height))
        self.columns.setCurrentIndex(_SIDES.index(width))
        sheet = QWidget()
        layout = QGridLayout(sheet)
        layout.setContentsMargins(4, 4, 4, 8)
        layout.setSpacing(2)
        self.cells = {(y, x): NumberBox(_WEIGHT) for y in range(height) for x in range(width)}
        for (y, x), cell in self.cells.items():
            cell.setAccessibleName(f"Row {y + 1}, column {x + 1}")
            cell.setAlignment(Qt.AlignmentFlag.AlignCenter)
            cell.setMinimumWidth(36)
            cell.entered.connect(partial(self._set_weight, y, x))
            cell.refused.connect(self.link.refuse)
            layout.addWidget(cell, y, x)
        if old := self._area.takeWidget():
            old.setParent(self)
            old.deleteLater()  # one of its cells may be the caller
        self._area.setWidget(sheet)
        self._area.setFixedHeight(sheet.sizeHint().height())

    def _set_weight(self, y: int, x: int, weight: float) -> None:
        rows = [list(row) for row in self._rows]
        if y < len(rows) and x < len(rows[0]):
            rows[y][x] = weight
            self.set(rows)

    def _resize(self) -> None:
        self.set(resized(self._rows, int(self.rows.currentText()), int(self.columns.currentText())))
