"""The Measure panel: the reference, the scores, the maps and a selection's values."""

import csv
import io
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPen
from PySide6.QtWidgets import QFormLayout, QGridLayout, QPushButton, QToolButton, QWidget

from culens.edit.step import Stack
from culens.filters.algorithms.colour_maps import NAMES
from culens.filters.colour.colormap import Colormap
from culens.filters.framework.parameters import Parameter
from culens.model.colour import SOURCE
from culens.model.placement import Region
from culens.render.probes import (
    MOST_LIVE_PIXELS,
    Pixel,
    Profile,
    Scores,
    Scoring,
    Selection,
    Statistics,
    Table,
)
from culens.session.events import Notifier
from culens.session.session import Session
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.view import MAP_STYLES
from culens.ui.canvas.widget import Canvas
from culens.ui.file_dialogs import choose_reference
from culens.ui.measuring.fitting import FitSection
from culens.ui.measuring.plot import Plot
from culens.ui.measuring.saving import choose_target, save_map
from culens.ui.measuring.table import TableSection
from culens.ui.measuring.viewing import ViewingSection
from culens.ui.number_box import NumberBox
from culens.ui.stack.controls import ChoiceBox, choice_label
from culens.ui.text import Readout, label, value_text
from culens.ui.theme import DIM, TEXT
from culens.ui.widgets import STYLE_MARGINS, ProbePanel, column, on_click, row, scrolling

_SCORES = {"PSNR": "{:.2f} dB", "SSIM": "{:.4f}", "FLIP": "{:.4f}"}
_LEAST_GAIN, _MOST_GAIN = 1e-6, 1e12
_GAIN = Parameter("float", 1.0, "", "gain", _LEAST_GAIN, _MOST_GAIN)
_ENDS = [Parameter("float", 0.0, "", name, -1e30, 1e30) for name in ("low", "high")]
_SHOWN = (None, *MAP_STYLES)
_COLOURS = (*NAMES, "grey")
_LINES = ("", "Count", "Mean", "Deviation", "Minimum", "Maximum")
_INKS = {"R": "#f0706a", "G": "#6fcf7a", "B": "#6aa8f7", "Y": TEXT.name(), "A": DIM.name()}
_FIRST_CHANNEL = 3


class MeasurePanel(ProbePanel):
    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._references = references = session.references
        self.against = Readout("Reference")
        self.file = on_click(QPushButton("File…"), lambda: choose_reference(self, session))
        tip = "Keeps the present result as the reference"
        self.snapshot = on_click(QPushButton("Snapshot"), lambda: references.take_snapshot(), tip)
        self.original = on_click(QPushButton("Original"), lambda: references.clear())
        self.scores = {name: Readout(name, "00.00 dB", dim=False) for name in _SCORES}
        scores = QGridLayout()
        scores.setVerticalSpacing(0)
        for place, (name, readout) in enumerate(self.scores.items()):
            font = readout.font()
            font.setPointSizeF(font.pointSizeF() * 1.3)
            readout.setFont(font)
            scores.addWidget(label(name, dim=True), 0, place)
            scores.addWidget(readout, 1, place)
        self.maps = MapSection(canvas, session)
        self.viewing = ViewingSection(canvas, session.document)
        self.region = RegionSection(canvas, session.document)
        self.table = TableSection(session, canvas, self.region.selected)
        self.fit = FitSection(session, canvas)
        choices = row(self.file, self.snapshot, self.original, spacing=4)
        parts = (
            self.against,
            choices,
            scores,
            row(self.table.button, self.fit.button, spacing=4),
            self.table,
            self.fit,
            self.maps,
            self.viewing,
            self.region,
        )
        column(
            *parts, parent=(content := QWidget()), margins=STYLE_MARGINS, spacing=12
        ).addStretch()
        column(scrolling(content), parent=self)
        canvas.drawn.connect(self.seen_changed)
        self._show(None)

    def seen_changed(self) -> None:
        canvas, probe = self._canvas, None
        if self.is_seen and canvas.report and canvas.engine:
            is_large = math.prod(canvas.report.size) > MOST_LIVE_PIXELS
            probe = Scoring(is_lazy=is_large and canvas.engine.name == "cpu")
            if probe.is_lazy:  # the numbers would be of an earlier frame
                self._show(None)
        if not self.is_seen:
            self.region.end()
        self.table.set_seen(self.is_seen)
        canvas.pipeline.watch(self._show, probe)

    def _show(self, scores: Scores | None) -> None:
        reference = self._canvas.pane and self._canvas.pane.reference
        self.against.set_text(f"Against {reference.name if reference else 'the original'}")
        self.original.setEnabled(self._references.current is not None)
        if scores:
            self.table.show_live(scores._asdict())
        for index, (name, form) in enumerate(_SCORES.items()):
            text = "–" if scores is None else form.format(scores[index])
            self.scores[name].set_text("NaN" if "nan" in text else text.replace("inf", "∞"))


class MapSection(QWidget):
    def __init__(self, canvas: Canvas, session: Session) -> None:
        super().__init__()
        editor = session.document.editor
        self._canvas, self._editor = canvas, editor
        labels = "Picture", *(style.label for style in MAP_STYLES.values())
        self.shown = ChoiceBox(labels, lambda index: canvas.show_map(_SHOWN[index]))
        colours = map(choice_label, _COLOURS)
        self.colours = ChoiceBox(colours, lambda index: canvas.set_look(colours=_COLOURS[index]))
        self.gain, self.ends = NumberBox(_GAIN), [*map(NumberBox, _ENDS)]
        self.gain.entered.connect(lambda gain: canvas.set_look(gain=gain))
        self.gain.stepped.connect(self._step_gain)
        for index, box in enumerate(self.ends):
            box.entered.connect(partial(self._set_end, index))
        for box in self.gain, *self.ends:
            box.refused.connect(editor.refused.emit)
        self.automatic = QToolButton()
        self.automatic.setText("Auto")
        self.automatic.setCheckable(True)
        self.automatic.clicked.connect(
            lambda is_on: canvas.set_look(ends=None if is_on else canvas.pipeline.painted_ends)
        )
        tip = "Puts this look into the stack, so that it can be exported"
        self.add = on_click(QPushButton("Add as a Step"), self._add, tip)
        save = partial(save_map, session, canvas)
        self.save = on_click(
            QPushButton("Save Map…"), lambda: choose_target(self, session, "errors", save)
        )
        self._range = row(*self.ends, self.automatic, spacing=4)
        self._form = form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Show", self.shown)
        form.addRow("Colours", self.colours)
        form.addRow("Gain", self.gain)
        form.addRow("Range", self._range)
        form.addRow("", self.add)
        form.addRow("", self.save)
        canvas.look_changed.connect(self._show_look)
        canvas.pipeline.picture_changed.connect(self._show_ends)
        self._show_look()

    def _show_look(self) -> None:
        look, form = self._canvas.look, self._form
        self.shown.setCurrentIndex(_SHOWN.index(look.map))
        self.colours.setCurrentIndex(_COLOURS.index(look.colours))
        self.gain.show_value(look.gain)
        self.automatic.setChecked(look.ends is None)
        self.add.setEnabled(look.colours in NAMES)
        form.setRowVisible(self.colours, look.map is not None)
        form.setRowVisible(self.gain, look.shows_errors)
        form.setRowVisible(self.save, look.shows_errors)
        form.setRowVisible(self._range, look.map == "values")
        form.setRowVisible(self.add, look.map == "values")
        self._show_ends()

    def _show_ends(self) -> None:
        if self._canvas.look.map == "values":
            for box, value in zip(self.ends, self._canvas.legend_ends(), strict=True):
                box.show_value(float(value_text(value, 6)))

    def _step_gain(self, direction: int) -> None:
        gain = self._canvas.look.gain * 2**direction
        self._canvas.set_look(gain=min(max(gain, _LEAST_GAIN), _MOST_GAIN))

    def _set_end(self, index: int, value: float) -> None:
        canvas = self._canvas
        black, white = canvas.units()
        low, high = canvas.look.ends or canvas.pipeline.painted_ends
        share = (value - black) / (white - black)
        canvas.set_look(ends=(low, share) if index else (share, high))

    def _add(self) -> None:
        look = self._canvas.look
        low, high = look.ends or self._canvas.pipeline.painted_ends
        self._canvas.show_map(None)
        self._editor.add(Colormap(name=look.colours, low=low, high=high), SOURCE)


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
        self.plot, self.numbers = Plot("Profile"), QWidget()
        self.copy = on_click(QPushButton("Copy as CSV"), self._copy)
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

    def selected(self) -> Region | None:
        tool = self._canvas.tool
        selection = tool.selection if isinstance(tool, SelectionTool) else None
        return selection.region if isinstance(selection, Statistics) else None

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
            columns = np.array(table.rows, float).reshape(-1, len(table.headings)).T
            lines = dict(
                zip(
                    map(_INKS.__getitem__, table.headings[_FIRST_CHANNEL:]),
                    columns[_FIRST_CHANNEL:],
                    strict=True,
                )
            )
            length = columns[0].max(initial=0)
            self.plot.show_lines(columns[0] / (length or 1), lines, f"{length:.0f} px")
            return
        for index, cells in enumerate(self._cells):
            values = table.rows[index] if index < len(table.rows) else [""] * len(cells)
            for cell, value in zip(cells, values, strict=True):
                cell.set_text(value_text(value, 5) if isinstance(value, float) else str(value))
                cell.setVisible(index < len(table.rows))

    def _copy(self) -> None:
        if table := self.table:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([table.headings, *table.rows])
            QGuiApplication.clipboard().setText(text.getvalue())
            self._notifier.say("Copied the numbers as CSV.", "clipboard")


class SelectionTool(Tool):
    """It belongs to no step, and stays on while sliders move."""

    def __init__(
        self, canvas: Canvas, kind: type[Selection], chosen: Callable[[Selection], None]
    ) -> None:
        super().__init__(canvas, 0)
        self.kind, self._chosen = kind, chosen
        self.selection: Selection | None = None
        shape = "a line · Shift keeps it level or upright" if kind is Profile else "a rectangle"
        self.hint = f"Drag {shape} · Esc ends"

    def follow(self, stack: Stack) -> bool:
        return True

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
