"""The controls for what delivered pictures get besides their edit."""

import os
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from culens.exporting.captions import CAMERA_FIELDS
from culens.files.options import Delivery
from culens.files.profiles import NAMED
from culens.filters.stylize.overlay import Overlay
from culens.ui.file_dialogs import Mode, choose
from culens.ui.text import printable, tooltip
from culens.ui.widgets import named, on_click, row

_HDR = {"Keep a gain map": None, "Write HDR": True, "No HDR": False}
_HINTS = {
    "watermark": "None",
    "caption": "None. Text, or fields like {camera}",
    "font": "The usual one",
    "border_colour": "white",
    "pad_to": "A ratio, such as 4:5",
    "copyright": "As the original",
    "creator": "As the original",
}


class ProfileBox(QComboBox):
    """Its data is a profile's name or file. The last entry asks for a file."""

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home, self._chosen = home, 0
        self.addItem("As the original")
        for name, (title, *_) in NAMED.items():
            self.addItem(title, name)
        self.addItem("From an ICC file…")
        self.activated.connect(self._on_activated)

    def show_profile(self, profile: str | None) -> None:
        if profile:
            path = self._home / os.path.expanduser(profile)  # noqa: PTH111
            profile = profile.lower() if profile.lower() in NAMED else str(path)
            if self.findData(profile) < 0:
                self.insertItem(self.count() - 1, printable(Path(profile).name), profile)
        self._chosen = self.findData(profile) if profile else 0
        self.setCurrentIndex(self._chosen)

    def _on_activated(self, index: int) -> None:
        if index < self.count() - 1:
            self._chosen = index
            return
        self.setCurrentIndex(self._chosen)
        title, kinds = "Choose a Profile", "ICC profiles (*.icc *.icm *.ICC *.ICM)"
        choose(
            self, title, self._home, Mode.ExistingFile, lambda it: self.show_profile(str(it)), kinds
        )


class DeliveryForm(QWidget):
    changed = Signal()

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home, form = home, QFormLayout(self)
        form.setContentsMargins(14, 0, 0, 0)
        self.texts = {name: QLineEdit(placeholderText=hint) for name, hint in _HINTS.items()}
        fields = ", ".join(f"{{{each}}}" for each in ("stem", "number", "date", *CAMERA_FIELDS))
        self.texts["caption"].setToolTip(tooltip(f"With {fields}"))
        self.share = named(
            QDoubleSpinBox(decimals=1, minimum=0.1, suffix=" % wide"), "Watermark size"
        )
        self.share.setMaximum(400)
        self.anchor = named(QComboBox(), "Watermark position")
        for anchor in next(it for it in Overlay.parameters if it.name == "anchor").choices:
            self.anchor.addItem(anchor.replace("_", " ").capitalize(), anchor)
        self.border = named(QDoubleSpinBox(decimals=1, maximum=100, suffix=" %"), "Border")
        self.border.setSpecialValueText("None")
        self.hdr, self.sharpen = QComboBox(), QCheckBox("Sharpen for the output's size")
        self.hdr.addItems([*_HDR])
        form.addRow("Watermark", self._with_browse("watermark"))
        form.addRow("", row(self.anchor, self.share, stretch=self.anchor))
        form.addRow("Caption", self.texts["caption"])
        form.addRow("Font", self._with_browse("font"))
        colour = named(self.texts["border_colour"], "Border colour")
        form.addRow("Border", row(self.border, colour, stretch=colour))
        form.addRow("Pad to", self.texts["pad_to"])
        form.addRow("Cop&yright", self.texts["copyright"])
        form.addRow("Creator", self.texts["creator"])
        form.addRow("&HDR", self.hdr)
        form.addRow("", self.sharpen)
        self.show_choices(Delivery())
        self.hdr.currentTextChanged.connect(self.changed)
        for text in self.texts.values():
            text.textChanged.connect(self.changed)

    def _with_browse(self, name: str) -> QLayout:
        line = named(self.texts[name], name.title())

        def browse() -> None:
            title = f"Choose a {name.title()}"
            choose(self, title, self._home, Mode.ExistingFile, lambda it: line.setText(str(it)))

        button = on_click(QPushButton("Browse…", autoDefault=False), browse)
        return row(line, button, stretch=line)

    def chosen(self) -> Delivery:
        typed = {name: line.text().strip() for name, line in self.texts.items()}
        for name in "watermark", "font":
            # A font may be one of the system's.
            path = self._home / os.path.expanduser(typed[name].strip('"'))  # noqa: PTH111
            if typed[name] and (name == "watermark" or os.path.isfile(path)):  # noqa: PTH113
                typed[name] = str(path)
        return Delivery(
            **{name: text for name, text in typed.items() if text},
            watermark_size=round(self.share.value() / 100, 3),
            watermark_anchor=self.anchor.currentData(),
            border=round(self.border.value() / 100, 3) or None,
            sharpen=self.sharpen.isChecked(),
            hdr=_HDR[self.hdr.currentText()],
        )

    def show_choices(self, choices: Delivery) -> None:
        for name, line in self.texts.items():
            line.setText(getattr(choices, name) or "")
        self.share.setValue(100 * choices.watermark_size)
        self.anchor.setCurrentIndex(self.anchor.findData(choices.watermark_anchor))
        self.border.setValue(100 * (choices.border or 0))
        self.hdr.setCurrentIndex([*_HDR.values()].index(choices.hdr))
        self.sharpen.setChecked(choices.sharpen)
