"""Export Video."""

import os
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from culens.edit.step import range_shown
from culens.files import sequences, video_kinds
from culens.files.atomic import check_target
from culens.files.conversion import is_hdr
from culens.files.options import ExportOptions
from culens.model.errors import CulensError
from culens.render.films import SequenceSource
from culens.session.session import Session
from culens.ui.export.form import typed_path
from culens.ui.file_dialogs import Mode, choose, confirm, folder_near
from culens.ui.layouts import column, row
from culens.ui.names import printable
from culens.ui.text import clock_time, label, sentence

# A codec, and the end of the name that suits it.
_FORMATS = {
    "H.264": ("h264", ".mp4"),
    "HEVC": ("hevc", ".mp4"),
    "AV1": ("av1", ".mp4"),
    "VP9": ("vp9", ".webm"),
    "ProRes": ("prores", ".mov"),
    "FFV1, lossless": ("ffv1", ".mkv"),
    "GIF": (None, ".gif"),
    "Numbered PNG files": (None, ".####.png"),
    "Numbered EXR files": (None, ".####.exr"),
}


class FilmDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export Video")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session, playback = session, session.playback
        playback.play(0)
        source = session.document.path or Path("film")
        self._span = playback.times[playback.first], playback.times[playback.last + 1]
        self.target = QLineEdit(printable(folder_near(source) / f"{source.stem}-edited.mp4"))
        self.target.setAccessibleName("File")
        browse = QPushButton("&Browse…", autoDefault=False)
        browse.clicked.connect(
            lambda: choose(self, "Export Video", self._path(), Mode.AnyFile, self._show_paths)
        )
        self.format = QComboBox()
        self.format.addItems([*_FORMATS])
        image, stack = session.document.image, session.document.editor.stack
        has_hdr = bool(image and is_hdr(image) and range_shown(image, stack))
        self.format.setCurrentText("HEVC" if has_hdr else "H.264")
        self.sdr = QCheckBox("S&DR, tone mapped as in the window")
        self.sdr.setToolTip("H.264, VP9 and GIF are always SDR.")
        self.format.activated.connect(self._follow_format)
        self.quality = QSpinBox(minimum=1, maximum=100, value=video_kinds.DEFAULT_QUALITY)
        self.fps = QDoubleSpinBox(decimals=3, maximum=1000)
        self.fps.setSpecialValueText("As the film")
        self.long_edge = QSpinBox(maximum=16384, singleStep=320, suffix=" px")
        self.long_edge.setSpecialValueText("As the film")
        self.only_range = QCheckBox("&Only from {} to {}".format(*map(clock_time, self._span)))
        self.only_range.setChecked(True)
        self.strip_location = QCheckBox("Leave out the &location")
        self.strip = QCheckBox("Leave out the &metadata")
        self.note = label(wrap=True)
        self.note.setObjectName("problem")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Export", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self._try_export)
        buttons.rejected.connect(self.reject)
        form = QFormLayout()
        if isinstance(film := session.document.source, SequenceSource):
            names = f"{len(film.paths):,} files, {film.paths[0].name} to {film.paths[-1].name}"
            form.addRow("From", label(printable(names), wrap=True))
        form.addRow("File", row(self.target, browse, stretch=self.target))
        form.addRow("&Format", self.format)
        form.addRow("&Quality", self.quality)
        form.addRow("Frames a &second", self.fps)
        form.addRow("Long &edge", self.long_edge)
        form.addRow("", self.sdr)
        form.setRowVisible(self.sdr, has_hdr)
        form.addRow("", self.only_range)
        form.addRow("", self.strip_location)
        form.addRow("", self.strip)
        form.setRowVisible(self.only_range, self._span != (0, playback.times[-1]))
        column(form, self.note, buttons, parent=self, margins=(16, 16, 16, 12))
        self.setMinimumWidth(72 * self.fontMetrics().horizontalAdvance("0"))

    def _path(self) -> Path:
        return typed_path(self.target.text(), self._session.document.path)

    def _show_paths(self, paths: list[Path]) -> None:
        self.target.setText(printable(paths[0]))

    def _follow_format(self) -> None:
        path, (_, ending) = self._path(), _FORMATS[self.format.currentText()]
        self._show_paths([path.parent / (path.stem.removesuffix(".####") + ending)])

    def _try_export(self) -> None:
        path, (codec, _) = self._path(), _FORMATS[self.format.currentText()]
        source = self._session.document.path
        try:
            if video_kinds.is_named_video(path):
                # A typed suffix that the chosen codec does not suit brings its own.
                suits = (
                    codec
                    and video_kinds.CODECS[codec] in video_kinds.container_for(path, None).codecs
                )
                codec = codec if suits else None
            else:
                ExportOptions().format_for(path)
            first = sequences.name_in(path, 1) if sequences.is_pattern(path, source) else path
            if first == path:
                check_target(path, overwrite=True)
        except CulensError as error:
            self.note.setText(printable(sentence(str(error))))
            return
        if os.path.lexists(first):
            confirm(
                self,
                f"{first.name} already exists. Replace it?",
                "Replace",
                lambda: self._export(path, codec, True),
            )
        else:
            self._export(path, codec, False)

    def _export(self, path: Path, codec: str | None, overwrite: bool) -> None:
        start, end = self._span if self.only_range.isChecked() else (None, None)
        options = ExportOptions(
            codec=codec,
            quality=self.quality.value(),
            fps=self.fps.value() or None,
            long_edge=self.long_edge.value() or None,
            srgb=self.sdr.isChecked(),
            display_range=self._session.exporter.chosen_range(),
            strip=self.strip.isChecked(),
            strip_location=self.strip_location.isChecked(),
            start=start,
            end=end,
            overwrite=overwrite,
        )
        self._session.exporter.export_film(path, options)
        self.accept()
