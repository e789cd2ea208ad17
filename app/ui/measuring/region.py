"""The statistics of a rectangle, and the profile of a line."""

import csv
import io
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from culens.render.probes import Profile, Selection, Statistics, Table
from culens.session.events import Notifier
from culens.ui.canvas.values import value_text
from culens.ui.canvas.widget import Canvas
from culens.ui.layouts import column, row
from culens.ui.measuring.plot import ProfilePlot
from culens.ui.measuring.selecting import SelectionTool
from culens.ui.text import Readout, label

_LINES = ("", "Count", "Mean", "Deviation", "Minimum", "Maximum")


class RegionSection(QWidget):
    def __init__(self, canvas: Canvas, notifier: Notifier) -> None:
        super().__init__()
        self._canvas, self._notifier = canvas, notifier
        self.table: Table | None = None
        self.buttons = {Statistics: QPushButton("Rectangle"), Profile: QPushButton("Line")}
        for kind, button in self.buttons.items():
            button.setCheckable(True)
            button.clicked.connect(partial(self._toggle, kind))
        self.place = Readout("Selection")
        self.plot, self.numbers = ProfilePlot(), QWidget()
        self.copy = QPushButton("Copy as CSV")
        self.copy.clicked.connect(self._copy)
        grid = QGridLayout(self.numbers)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        self._cells = [
            [Readout(line or "Channel", "000000", dim=not line, right=True) for line in _LINES]
            for _ in "RGBA"
        ]
        for line, name in enumerate(_LINES):
            grid.addWidget(label(name, dim=True), line, 0)
            for place, cells in enumerate(self._cells, 1):
                grid.addWidget(cells[line], line, place, Qt.AlignmentFlag.AlignVCenter)
        parts = row(*self.buttons.values()), self.place, self.numbers, self.plot, self.copy
        column(*parts, parent=self, margins=(0, 0, 0, 0))
        canvas.tool_ended.connect(self._on_tool_ended)
        self._on_tool_ended()

    def end(self) -> None:
        if isinstance(self._canvas.tool, SelectionTool):
            self._canvas.end_tool()

    def _toggle(self, kind: type[Selection]) -> None:
        if isinstance(tool := self._canvas.tool, SelectionTool) and tool.kind is kind:
            self._canvas.end_tool()
        else:
            self._canvas.start_tool(SelectionTool(self._canvas, kind, self._watch))
            self.buttons[kind].setChecked(True)

    def _watch(self, selection: Selection) -> None:
        x, y, width, height = selection.region
        line = "From {}, {} to {}, {}".format(*selection.start, *selection.end)
        is_line = isinstance(selection, Profile)
        self.place.set_text(line if is_line else f"{width}×{height} at {x}, {y}")
        self._canvas.pipeline.watch(self._show, selection)

    def _on_tool_ended(self) -> None:
        self._canvas.pipeline.watch(self._show, None)
        self.table = None
        for button in self.buttons.values():
            button.setChecked(False)
        for part in self.place, self.numbers, self.plot, self.copy:
            part.hide()

    def _show(self, table: Table | None) -> None:
        self.table = table
        self.copy.setEnabled(table is not None)
        if table is None:
            for cells in self._cells:
                for cell in cells[1:]:
                    cell.set_text("–")
            return
        is_line = table.headings[0] == "distance"
        for part in self.place, self.plot if is_line else self.numbers, self.copy:
            part.show()
        if is_line:
            self.plot.show_table(table)
            return
        for index, cells in enumerate(self._cells):
            values = table.rows[index] if index < len(table.rows) else [""] * len(cells)
            for cell, value in zip(cells, values, strict=True):
                cell.set_text(value_text(value, 5) if isinstance(value, float) else str(value))
                cell.setVisible(index < len(table.rows))

    def _copy(self) -> None:
        if self.table:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([self.table.headings, *self.table.rows])
            QGuiApplication.clipboard().setText(text.getvalue())
            self._notifier.say("Copied the numbers as CSV.", "clipboard")
