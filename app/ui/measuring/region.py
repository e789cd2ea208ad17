"""The statistics of a rectangle and the profile of a line, and the tool that draws them."""

import csv
import io
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from culens.edit.step import Stack
from culens.render.probes import Pixel, Profile, Selection, Statistics, Table
from culens.session.events import Notifier
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.viewport import Viewport
from culens.ui.canvas.widget import Canvas
from culens.ui.text import Readout, label, value_text
from culens.ui.theme import DIM, TEXT, WELL
from culens.ui.widgets import column, row

_LINES = ("", "Count", "Mean", "Deviation", "Minimum", "Maximum")
_INKS = {"R": "#f0706a", "G": "#6fcf7a", "B": "#6aa8f7", "Y": TEXT.name(), "A": DIM.name()}
_FIRST_CHANNEL = 3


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
        column(*parts, parent=self)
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


class ProfilePlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Profile")
        self.setMinimumHeight(10 * self.fontMetrics().height())
        self._table: Table | None = None

    def show_table(self, table: Table) -> None:
        self._table = table
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), WELL)
            if self._table and self._table.rows:
                self._paint(painter, self._table)

    def _paint(self, painter: QPainter, table: Table) -> None:
        columns = np.array(table.rows, float).T
        distances, values = columns[0], columns[_FIRST_CHANNEL:]
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (np.nan, np.nan)
        room, line = QRectF(self.rect()).adjusted(6, 3, -6, -3), self.fontMetrics().height()
        area, side = room.adjusted(0, line + 2, 0, -line - 2), Qt.AlignmentFlag
        painter.setPen(DIM)
        painter.drawText(room, side.AlignTop | side.AlignLeft, value_text(high, 6))
        painter.drawText(room, side.AlignBottom | side.AlignLeft, value_text(low, 6))
        painter.drawText(room, side.AlignBottom | side.AlignRight, f"{distances[-1]:.0f} px")
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        across = area.left() + distances / (distances[-1] or 1) * area.width()
        for name, plane in zip(table.headings[_FIRST_CHANNEL:], values, strict=True):
            down = area.bottom() - (plane - low) / (high - low or 1) * area.height()
            painter.setPen(QPen(QColor(_INKS[name]), 1))
            # A value that is not finite leaves a gap.
            for run in np.split(np.c_[across, down], np.flatnonzero(~np.isfinite(down))):
                painter.drawPolyline([QPointF(x, y) for x, y in run[np.isfinite(run[:, 1])]])


class SelectionTool(Tool):
    """It belongs to no step, and stays on while sliders move."""

    def __init__(
        self, canvas: Viewport, kind: type[Selection], chosen: Callable[[Selection], None]
    ) -> None:
        super().__init__(canvas, 0)
        self.kind, self._chosen = kind, chosen
        self.selection: Selection | None = None
        shape = "a line · Shift keeps it level or upright" if kind is Profile else "a rectangle"
        self.hint = f"Drag {shape} · Esc ends"

    def follow(self, stack: Stack) -> bool:
        return True

    def shown(self, stack: Stack) -> Stack:
        return stack

    def press(self, position: QPointF) -> None:
        self._select(pixel := self._pixel_at(position), pixel)

    def drag(self, position: QPointF, finished: bool) -> None:
        if self.selection:
            (left, top), (x, y) = self.selection.start, self._pixel_at(position)
            if self.kind is Profile and self.modifiers & Qt.KeyboardModifier.ShiftModifier:
                x, y = (x, top) if abs(x - left) > abs(y - top) else (left, y)
            self._select((left, top), (x, y))

    def paint(self, painter: QPainter) -> None:
        if not (selection := self.selection):
            return
        to_widget, (x, y, width, height) = self.canvas.to_widget, selection.region
        ends = [to_widget((x + 0.5, y + 0.5)) for x, y in (selection.start, selection.end)]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self.kind is Profile)
        for pen in QPen(QColor(0, 0, 0, 160), 3), QPen(QColor("white"), 1):
            painter.setPen(pen)
            if self.kind is Profile:
                painter.drawLine(ends[0], ends[1])
                painter.drawEllipse(ends[0], 3, 3)
            else:
                painter.drawRect(QRectF(to_widget((x, y)), to_widget((x + width, y + height))))
        painter.restore()

    def _select(self, start: Pixel, end: Pixel) -> None:
        self.selection = self.kind(start, end)
        self._chosen(self.selection)
        self.canvas.update()

    def _pixel_at(self, position: QPointF) -> Pixel:
        sides = zip(self.image_point(position), self.canvas.view.size, strict=True)
        x, y = (min(max(math.floor(value), 0), side - 1) for value, side in sides)
        return x, y
