"""What both export dialogs ask: where to, format, depth, quality and metadata."""

import os
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from culens.edit.step import range_shown
from culens.exporting.stills import frames_written
from culens.files.formats import FORMATS, Format
from culens.files.losses import foreseen_losses
from culens.files.options import ExportOptions
from culens.model.errors import CulensError
from culens.model.image import Image
from culens.session.session import Session
from culens.ui.file_dialogs import folder_near
from culens.ui.layouts import column, row
from culens.ui.names import path_shown_as, printable
from culens.ui.settings import Settings
from culens.ui.text import label, sentence

_DEPTHS = {8: "8 bits", 16: "16 bits", 32: "32-bit float"}


def typed_path(text: str, source: Path | None) -> Path:
    """Beside the source. Quotes are stripped, because file managers copy a path with them."""
    typed: str = os.path.expanduser(text.strip().strip('"'))  # noqa: PTH111
    if source:
        typed = typed.replace(printable(source.stem), source.stem)
    return folder_near(source) / path_shown_as(typed)


class ExportForm(QDialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        settings: Settings,
        title: str,
        place: str,
        image: Image | None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.session, self._settings, self.image = session, settings, image
        self.home = folder_near(session.document.path)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.target = QLineEdit()
        self.target.setAccessibleName(place)
        self.browse_button = browse = QPushButton("&Browse…", autoDefault=False)
        browse.clicked.connect(self.browse)
        self.format, self.bits = QComboBox(), QComboBox()
        for each in FORMATS:
            self.format.addItem(each.name, each.suffixes[0])
        self.quality = QSpinBox(minimum=1, maximum=100)
        self.long_edge = QSpinBox(minimum=0, maximum=100_000, singleStep=256, suffix=" px")
        self.long_edge.setSpecialValueText("As the image")
        self.long_edge.setToolTip("Shrinks larger pictures to this, in linear light.")
        self.strip_location = QCheckBox("Leave out the &location")
        self.srgb = QCheckBox("&Convert the colours to sRGB")
        self.strip = QCheckBox("Leave out the &metadata")
        self.note = label(dim=True, wrap=True)
        self.note.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.note.setMinimumHeight(5 * self.fontMetrics().lineSpacing())
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.go = buttons.addButton(title.split()[0], QDialogButtonBox.ButtonRole.AcceptRole)
        self.go.setDefault(True)
        buttons.accepted.connect(self._try_export)
        buttons.rejected.connect(self.reject)

        self.form = QFormLayout()
        self.form.setHorizontalSpacing(14)
        self.form.addRow(place, row(self.target, browse, stretch=self.target))
        self.form.addRow("&Format", self.format)
        self.form.addRow("&Depth", self.bits)
        self.form.addRow("&Quality", self.quality)
        self.form.addRow("Long &edge", self.long_edge)
        self.form.addRow("", self.srgb)
        self.form.addRow("", self.strip_location)
        self.form.addRow("", self.strip)
        column(
            self.form, self.note, buttons, parent=self, stretch=self.note, margins=(16, 16, 16, 12)
        )
        self.setMinimumWidth(72 * self.fontMetrics().horizontalAdvance("0"))

        self.format.currentIndexChanged.connect(self.follow_format)
        self.bits.currentIndexChanged.connect(self.show_note)
        for box in (self.srgb, self.strip):
            box.toggled.connect(self.show_note)

    def browse(self) -> None:
        raise NotImplementedError

    def export(self) -> None:
        """Raises CulensError to keep the dialog open."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        raise NotImplementedError

    def chosen_format(self) -> Format | None:
        return next((each for each in FORMATS if each.name == self.format.currentText()), None)

    def typed_path(self) -> Path:
        return typed_path(self.target.text(), self.session.document.path)

    def show_path(self, path: Path) -> None:
        self.target.setText(printable(path))

    def losses(self) -> tuple[str, ...]:
        """What the open image would lose with the present choices."""
        image, chosen, options = self.image, self.chosen_format(), self.options()
        if not (image and chosen):
            return ()
        count = frames_written(image._metadata, chosen, options)
        stack = self.session.document.editor.stack
        metadata = replace(image._metadata, display_range=range_shown(image, stack))
        image, has_steps = replace(image, _metadata=metadata), any(step.enabled for step in stack)
        return foreseen_losses(image, chosen, options, count, has_steps=has_steps)

    def options(self, *, overwrite: bool = False) -> ExportOptions:
        return ExportOptions(
            format=self.format.currentData(),
            depth=self.bits.currentData(),
            quality=(self.form.isRowVisible(self.quality) and self.quality.value()) or None,
            srgb=self.srgb.isChecked(),
            strip=self.strip.isChecked(),
            strip_location=self.strip_location.isChecked(),
            long_edge=self.long_edge.value() or None,
            display_range=self.session.exporter.chosen_range(),
            overwrite=overwrite,
        )

    def follow_format(self) -> None:
        chosen = self.chosen_format()
        depths = chosen.depths if chosen else ()
        self.bits.blockSignals(True)
        self.bits.clear()
        self.bits.addItem(_DEPTHS[depths[0]] if len(depths) == 1 else "As the image")
        for depth in depths if len(depths) > 1 else ():
            self.bits.addItem(_DEPTHS[depth], depth)
        self.bits.setEnabled(len(depths) > 1)
        self.bits.blockSignals(False)
        self.form.setRowVisible(self.quality, bool(chosen and chosen.has_quality))
        if chosen and chosen.default_quality:
            last = self._settings.text(f"quality/{chosen.encoder}")[:3]
            own = self.image._metadata if self.image else None
            keeps_quality = bool(own and own.quality and own.file_format == chosen.name)
            # Qt shows this text in place of the least value.
            self.quality.setSpecialValueText("As the original" if keeps_quality else "")
            self.quality.setMinimum(0 if keeps_quality else 1)
            usual = int(last) if last.isdecimal() else chosen.default_quality
            self.quality.setValue(0 if keeps_quality else usual)
        self.show_note()

    def show_note(self) -> None:
        self.note.setStyleSheet("")
        self.note.setText("\n".join(self.notes()))

    def complain(self, text: str) -> None:
        self.note.setStyleSheet("color: #f0a584")
        self.note.setText(printable(sentence(text)))

    def accept(self) -> None:
        if (chosen := self.chosen_format()) and chosen.has_quality and self.quality.value():
            self._settings.set_text(f"quality/{chosen.encoder}", str(self.quality.value()))
        super().accept()

    def _try_export(self) -> None:
        try:
            self.export()
        except CulensError as error:
            self.complain(str(error))
