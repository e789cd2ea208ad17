"""Number boxes for the range of values that the screen spans."""

import math

from PySide6.QtCore import QLocale, Qt
from PySide6.QtWidgets import QLabel, QLineEdit, QToolButton, QWidget

from culens.model.image import range_of
from culens.model.samples import ValueRange
from culens.ui.canvas.values import figures_for
from culens.ui.canvas.widget import Canvas
from culens.ui.layouts import row


class DisplayRangeBoxes(QWidget):
    """In the image's own units. An empty box leaves its end to the image."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.setToolTip("The values that are shown as black and white. 8-bit exports get them too.")
        self.black, self.white = QLineEdit(), QLineEdit()
        self.reset = QToolButton()
        self.reset.setText("Auto")
        row(
            QLabel("Display"), self.black, self.white, self.reset, parent=self, margins=(0, 0, 0, 0)
        )
        for box, name in ((self.black, "black"), (self.white, "white")):
            box.setAccessibleName(f"Value shown as {name}")
            box.setAlignment(Qt.AlignmentFlag.AlignRight)
            box.editingFinished.connect(self._apply)
        self.reset.clicked.connect(self._clear)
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
        ((low, high), automatic), ends = self._units, []
        for box, share in zip((self.black, self.white), automatic, strict=True):
            ends.append(
                (self._number(box.text()) - low) / (high - low) if box.text().strip() else share
            )
        if not -1e30 < ends[0] < ends[1] < 1e30:
            self._canvas.notice.emit("The display range needs two numbers, the lower one first.")
        else:
            self._canvas.set_display_range(None if tuple(ends) == automatic else (ends[0], ends[1]))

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
