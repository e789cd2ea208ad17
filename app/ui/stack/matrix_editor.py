"""A grid of weights."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QScrollArea, QWidget

from culens.edit.step import Step
from culens.filters.framework.parameters import Parameter, Rows
from culens.ui.number_box import NumberBox
from culens.ui.stack.controls import ChoiceBox, ParameterControl
from culens.ui.stack.link import StepLink
from culens.ui.text import label

_SIDES = range(1, 16)
_WEIGHT = Parameter("float", 0.0, "", "weight", -1e6, 1e6)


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
        self.rows, self.columns = ChoiceBox(), ChoiceBox()
        sides = QHBoxLayout()
        sides.setSpacing(6)
        for name, box in (("Rows", self.rows), ("Columns", self.columns)):
            box.setAccessibleName(name)
            box.addItems([str(side) for side in _SIDES])
            box.activated.connect(self._resize)
            sides.addWidget(label(name))
            sides.addWidget(box, 1)
        self._area = QScrollArea(widgetResizable=True)
        self._area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._area.setFrameShape(QScrollArea.Shape.NoFrame)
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
