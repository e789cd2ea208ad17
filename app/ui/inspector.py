"""The values under the cursor, and the range of values that the screen spans."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QGridLayout, QLabel

from culens.model.placement import Region
from culens.model.samples import Array
from culens.render.probes import Reading, Values
from culens.ui.canvas.probe_panel import ProbePanel
from culens.ui.canvas.range_boxes import DisplayRangeBoxes
from culens.ui.canvas.values import channel_values
from culens.ui.canvas.widget import Canvas
from culens.ui.layouts import column
from culens.ui.text import label

_COLUMNS = ("Source", "Result", "Difference")
_CHANNELS = "RGBA"
_ABSENT = "–"
_WIDEST = "-1.23456e+10"


class InspectorPanel(ProbePanel):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._pixel: tuple[int, int] | None = None
        self.position = QLabel()
        self.position.setAccessibleName("Position")
        self.range = DisplayRangeBoxes(canvas)
        self._headings = [label(name, dim=True) for name in _CHANNELS]
        self._cells = {row: [_cell(f"{row} {name}") for name in _CHANNELS] for row in _COLUMNS}
        self._titles = {
            name: QLabel(name, alignment=Qt.AlignmentFlag.AlignRight) for name in _COLUMNS
        }

        # A line for each channel leaves room for the longest number.
        table = QGridLayout()
        table.setVerticalSpacing(2)
        for line, heading in enumerate(self._headings, 1):
            table.addWidget(heading, line, 0)
        for place, (name, cells) in enumerate(self._cells.items(), 1):
            table.addWidget(self._titles[name], 0, place)
            table.setColumnStretch(place, 1)
            for line, cell in enumerate(cells, 1):
                table.addWidget(cell, line, place)
        column(self.position, table, self.range, parent=self).addStretch()
        self._show(None)
        canvas.hovered.connect(self._on_hovered)

    def values(self, row: str) -> list[str]:
        return [cell.text() for cell in self._cells[row] if not cell.isHidden()]

    def seen_changed(self) -> None:
        probe = Values(Region(*self._pixel, 1, 1)) if self.is_seen and self._pixel else None
        self._canvas.pipeline.watch(self._show, probe)

    def _on_hovered(self, pixel: tuple[int, int] | None) -> None:
        self._pixel = pixel
        if pixel is None:
            self._show(None)
        self.seen_changed()

    def _show(self, reading: Reading | None) -> None:
        pixel = reading.region[:2] if reading else self._pixel
        self.position.setText("x {}   y {}".format(*pixel) if pixel else "Point at the image")
        rows = (reading.source, reading.result, reading.difference) if reading else (None,) * 3
        pane = self._canvas.pane
        self._titles["Source"].setText("Reference" if pane and pane.reference else "Source")
        for cells, pixels in zip(self._cells.values(), rows, strict=True):
            for cell, text in zip(cells, _texts(pixels), strict=True):
                cell.setText(text)
                cell.setMinimumWidth(max(cell.minimumWidth(), cell.sizeHint().width()))
        has_alpha = bool(reading and reading.result.shape[2] % 2 == 0)
        if reading or not self._canvas.report:
            for each in (self._headings[-1], *(cells[-1] for cells in self._cells.values())):
                each.setVisible(has_alpha)


def _texts(pixels: Array | None) -> list[str]:
    """Grey is written under each of the three colours."""
    values = {} if pixels is None else channel_values(pixels[0, 0], 6)
    return [
        values.get(name, values.get("Y", _ABSENT) if name != "A" else _ABSENT) for name in _CHANNELS
    ]


def _cell(name: str) -> QLabel:
    cell = QLabel(alignment=Qt.AlignmentFlag.AlignRight)
    cell.setAccessibleName(name)
    cell.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    # Every float and 32-bit integer fits, so only a longer integer ever widens the dock.
    room = cell.fontMetrics().horizontalAdvance(_WIDEST)
    cell.setMinimumWidth(room)
    return cell
