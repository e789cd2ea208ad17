"""What the export dialogs ask, and Save As."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from culens.edit.step import has_tone_map, range_shown
from culens.exporting.command import edited_name
from culens.exporting.finishing import check_delivery
from culens.exporting.originals import is_original
from culens.exporting.stills import frames_written
from culens.exporting.versions import with_version
from culens.files.atomic import check_target
from culens.files.formats import EXR, FORMATS, Format, find_format
from culens.files.losses import foreseen_losses
from culens.files.options import ExportOptions
from culens.files.reading import SUFFIXES
from culens.model.errors import CulensError, UsageError
from culens.model.image import Metadata
from culens.session.session import Session
from culens.ui.export.delivery import DeliveryForm, ProfileBox
from culens.ui.file_dialogs import Mode, choose, confirm, folder_near
from culens.ui.settings import Settings
from culens.ui.text import label, path_shown_as, printable, sentence
from culens.ui.widgets import Dialog, named, on_click, row

_DEPTHS = {8: "8 bits", 16: "16 bits", 32: "32-bit float"}


class ExportDialog(Dialog):
    """Where to, and what to leave out. A subclass adds its rows to `form`, and calls `finish`."""

    def __init__(self, parent: QWidget, session: Session, title: str, place: str) -> None:
        super().__init__(parent, title)
        self.session, self.home = session, folder_near(session.document.path)
        self.target, self.format = named(QLineEdit(), place), QComboBox()
        self.browse_button = on_click(QPushButton("&Browse…", autoDefault=False), self.browse)
        self.strip_location = QCheckBox("Leave out the &location")
        self.strip = QCheckBox("Leave out the &metadata")
        self.note = label(dim=True, wrap=True)
        self.form, self.columns = QFormLayout(), QHBoxLayout()
        self.columns.addLayout(self.form, 3)
        self.form.addRow(place, row(self.target, self.browse_button, stretch=self.target))
        self.form.addRow("&Format", self.format)

    def finish(self) -> None:
        self.form.addRow("", self.strip_location)
        self.form.addRow("", self.strip)
        verb = self.windowTitle().split()[0]
        layout = self.lay_out(self.columns, self.note, verb=verb, agreed=self._try_export)
        layout.setStretchFactor(self.note, 1)
        self.setMinimumWidth(72 * self.fontMetrics().horizontalAdvance("0"))

    def browse(self) -> None:
        choose(self, self.windowTitle(), self.typed_path(), Mode.AnyFile, self.show_path)

    def export(self) -> None:
        """Raises CulensError to keep the dialog open."""
        raise NotImplementedError

    def write(self, start: Callable[[], object], replaces: bool, question: str) -> None:
        """Starts the export and closes. Asks first if it replaces a file."""

        def agreed() -> None:
            start()
            self.accept()

        if replaces:
            confirm(self, question, "Replace", agreed)
        else:
            agreed()

    def typed_path(self) -> Path:
        """Beside the source. Quotes are stripped, because file managers copy a path with them."""
        typed: str = os.path.expanduser(self.target.text().strip().strip('"'))  # noqa: PTH111
        if source := self.session.document.path:
            typed = typed.replace(printable(source.stem), source.stem)
        return folder_near(source) / path_shown_as(typed)

    def show_path(self, path: Path) -> None:
        self.target.setText(printable(path))

    def complain(self, text: str) -> None:
        self.note.setStyleSheet("color: #f0a584")
        self.note.setText(printable(sentence(text)))

    def _try_export(self) -> None:
        try:
            self.export()
        except CulensError as error:
            self.complain(str(error))


class ExportForm(ExportDialog):
    """For pictures: also the format, depth, quality and size."""

    def __init__(
        self, parent: QWidget, session: Session, settings: Settings, title: str, place: str
    ) -> None:
        super().__init__(parent, session, title, place)
        self._settings, self.image = settings, session.document.image
        self.bits = QComboBox()
        for each in FORMATS:
            self.format.addItem(each.name, each.suffixes[0])
        self.quality = QSpinBox(minimum=1, maximum=100)
        self.long_edge = QSpinBox(minimum=0, maximum=100_000, singleStep=256, suffix=" px")
        self.long_edge.setSpecialValueText("As the image")
        self.long_edge.setToolTip("Shrinks larger pictures to this, in linear light.")
        self.profile, self.delivery = ProfileBox(self.home), DeliveryForm(self.home)
        self.columns.addWidget(self.delivery, 2)
        self.note.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.note.setMinimumHeight(5 * self.fontMetrics().lineSpacing())
        self.form.setHorizontalSpacing(14)
        self.form.addRow("&Depth", self.bits)
        self.form.addRow("&Quality", self.quality)
        self.form.addRow("Long &edge", self.long_edge)
        self.form.addRow("&Colours", self.profile)
        self.finish()

        self.format.currentIndexChanged.connect(self.follow_format)
        for box in self.bits, self.profile:
            box.currentIndexChanged.connect(self.show_note)
        self.strip.toggled.connect(self.show_note)
        self.delivery.changed.connect(self.show_note)

    def show_delivery(self) -> None:
        self.delivery.show()
        self.setMinimumWidth(self.minimumWidth() * 5 // 3)

    def notes(self) -> list[str]:
        return list(self.losses())

    def chosen_format(self) -> Format | None:
        return next((each for each in FORMATS if each.name == self.format.currentText()), None)

    def losses(self) -> tuple[str, ...]:
        """What the open image would lose with the present choices."""
        image, chosen, options = self.image, self.chosen_format(), self.options()
        if not (image and chosen):
            return ()
        count = frames_written(image._metadata, chosen, options)
        stack = self.session.document.editor.stack
        shown = range_shown(image, stack)
        metadata = replace(image._metadata, display_range=shown, is_tone_mapped=has_tone_map(stack))
        image, has_steps = replace(image, _metadata=metadata), any(step.enabled for step in stack)
        return foreseen_losses(image, chosen, options, count, has_steps=has_steps)

    def options(self, *, overwrite: bool = False) -> ExportOptions:
        return ExportOptions(
            **vars(self.delivery.chosen()) | {"profile": self.profile.currentData()},
            format=self.format.currentData(),
            depth=self.bits.currentData(),
            quality=(self.form.isRowVisible(self.quality) and self.quality.value()) or None,
            strip=self.strip.isChecked(),
            strip_location=self.strip_location.isChecked(),
            long_edge=self.long_edge.value() or None,
            display_range=self.session.exporter.chosen_range(),
            overwrite=overwrite,
        )

    def follow_format(self) -> None:
        chosen = self.chosen_format()
        depths = chosen.depths if chosen else ()
        with QSignalBlocker(self.bits):
            self.bits.clear()
            if chosen is EXR:
                self.bits.addItem(_DEPTHS[32])
                self.bits.addItem("16-bit float", 16)
            else:
                self.bits.addItem(_DEPTHS[depths[0]] if len(depths) == 1 else "As the image")
                for depth in depths if len(depths) > 1 else ():
                    self.bits.addItem(_DEPTHS[depth], depth)
        self.bits.setEnabled(len(depths) > 1)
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
        try:
            self.note.setText("\n".join(self.notes()))
        except UsageError as error:
            self.note.setText(sentence(printable(error)))

    def accept(self) -> None:
        if (chosen := self.chosen_format()) and chosen.has_quality and self.quality.value():
            self._settings.set_text(f"quality/{chosen.encoder}", str(self.quality.value()))
        super().accept()


class SaveDialog(ExportForm):
    """The name's suffix and the format follow each other."""

    def __init__(self, parent: QWidget, session: Session, settings: Settings) -> None:
        super().__init__(parent, session, settings, "Save As", "File")
        metadata = self.image._metadata if self.image else Metadata()
        self.one_frame = QCheckBox(f"&Only this {'frame' if metadata.frame_seconds else 'page'}")
        self.form.insertRow(self.form.rowCount() - 1, "", self.one_frame)
        self.form.setRowVisible(self.one_frame, metadata.frame_count > 1 and not metadata.is_video)
        self.setTabOrder(self.strip, self.one_frame)
        self.one_frame.toggled.connect(self.show_note)
        self.delivery.hide()
        self.more = QPushButton("&Watermark, Border and More", autoDefault=False)
        self.form.addRow("", on_click(self.more, self._show_more))
        path = session.document.path or Path("image.png")
        suggested = self.home / edited_name(path).name
        if version := session.versions.shown:
            suggested = with_version(suggested.with_stem(path.stem), version)
        self.target.textChanged.connect(self._follow_name)
        self.format.activated.connect(lambda: self.show_path(self._with_format()))
        self.show_path(suggested)
        self.follow_format()
        self.target.setSelection(len(str(suggested)) - len(suggested.name), len(suggested.stem))

    def options(self, *, overwrite: bool = False) -> ExportOptions:
        frame = self.image._metadata.frame if self.image and self.one_frame.isChecked() else None
        return replace(super().options(overwrite=overwrite), frame=frame)

    def export(self) -> None:
        typed = self.typed_path()
        if typed.suffix.lower() in SUFFIXES or os.path.isdir(typed):  # noqa: PTH112, never raises
            check_target(typed, overwrite=True)
            ExportOptions().format_for(typed)
        path = typed if find_format(typed.suffix) else self._with_format()
        check_target(path, overwrite=True)
        question = f"{path.name} already exists. Replace it?"
        if self.image and is_original(self.image, path):
            question = f"Replace the original, {path.name}, with the result? This cannot be undone."
        options = self.options(overwrite=path.exists())
        check_delivery(options)
        options.format_for(path)
        start = partial(self.session.exporter.export, path, options, self.image)
        self.write(start, options.overwrite, question)

    def _show_more(self) -> None:
        centre = self.geometry().center()
        self.show_delivery()
        self.move(self.pos() + centre - self.geometry().center())
        self.delivery.texts["watermark"].setFocus()
        self.form.setRowVisible(self.more, False)

    def _with_format(self) -> Path:
        path = self.typed_path()
        stem = path.stem if path.suffix.lower() in SUFFIXES else path.name
        return path.parent / f"{stem}{self.format.currentData()}"

    def _follow_name(self) -> None:
        if named := find_format(self.typed_path().suffix):
            self.format.setCurrentText(named.name)
