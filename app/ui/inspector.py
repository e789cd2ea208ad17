"""The values under the cursor, and the range of values that the screen spans."""

import math

from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QGridLayout, QLabel, QLineEdit, QToolButton, QWidget

from culens.model.image import range_of
from culens.model.placement import Region
from culens.model.samples import Array, ValueRange
from culens.render.probes import Reading, Values
from culens.ui.canvas.widget import Canvas
from culens.ui.text import channel_values, figures_for, label
from culens.ui.widgets import STYLE_MARGINS, ProbePanel, column, named, on_click, row

_COLUMNS = ("Source", "Result", "Difference")
_CHANNELS = "RGBA"
_ABSENT = "–"
_WIDEST = "-1.23456e+10"


class InspectorPanel(ProbePanel):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._pixel: tuple[int, int] | None = None
        self.position = named(QLabel(), "Position")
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
        column(self.position, table, self.range, parent=self, margins=STYLE_MARGINS).addStretch()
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
    cell = named(QLabel(alignment=Qt.AlignmentFlag.AlignRight), name)
    cell.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    # Every float and 32-bit integer fits, so only a longer integer ever widens the dock.
    cell.setMinimumWidth(cell.fontMetrics().horizontalAdvance(_WIDEST))
    return cell


class DisplayRangeBoxes(QWidget):
    """In the image's own units. An empty box leaves its end to the image."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.setToolTip("The values that are shown as black and white. 8-bit exports get them too.")
        self.black, self.white = QLineEdit(), QLineEdit()
        self.reset = on_click(QToolButton(), self._clear)
        self.reset.setText("Auto")
        row(QLabel("Display"), self.black, self.white, self.reset, parent=self)
        for box, name in ((self.black, "black"), (self.white, "white")):
            box.setAccessibleName(f"Value shown as {name}")
            box.setAlignment(Qt.AlignmentFlag.AlignRight)
            box.editingFinished.connect(self._apply)
        self._units: tuple[ValueRange, ValueRange] | None = None
        canvas.drawn.connect(self._follow_image)
        self._follow_image()

    def _follow_image(self) -> None:
        image = self._canvas.pipeline.image
        if image is None:
            return
        units = range_of(image), image._metadata.display_range or (0.0, 1.0)
        if units != self._units:
            is_of_other_type = self._units and self._units[0] != units[0]
            self._units = (low, high), automatic = units
            for box, share in zip((self.black, self.white), automatic, strict=True):
                value = float(low + share * (high - low))
                box.setPlaceholderText(self._locale().toString(value, "g", figures_for(value, 6)))
            if is_of_other_type:
                self._clear()

    def _apply(self) -> None:
        if self._units is None:
            return
        (low, high), automatic = self._units
        black, white = (
            (self._number(box.text()) - low) / (high - low) if box.text().strip() else share
            for box, share in zip((self.black, self.white), automatic, strict=True)
        )
        if not -1e30 < black < white < 1e30:
            self._canvas.notice.emit("The display range needs two numbers, the lower one first.")
        else:
            self._canvas.set_display_range(None if (black, white) == automatic else (black, white))

    def _clear(self) -> None:
        self.black.clear()
        self.white.clear()
        self._canvas.set_display_range(None)

    def _number(self, text: str) -> float:
        """In the user's locale or with a point. NaN for anything else."""
        readings = (locale.toDouble(text.strip()) for locale in (self._locale(), QLocale.c()))
        return next((float(value) for value, is_valid in readings if is_valid), math.nan)

    def _locale(self) -> QLocale:
        """Without groups of digits, so that 0.125 is never read as 125."""
        locale, options = self.locale(), QLocale.NumberOption
        locale.setNumberOptions(options.OmitGroupSeparator | options.RejectGroupSeparator)
        return locale
