"""Export Video."""

import os
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QSpinBox, QWidget

from culens.edit.step import range_shown
from culens.files import sequences, video_kinds
from culens.files.atomic import check_target
from culens.files.conversion import is_hdr
from culens.files.options import ExportOptions
from culens.render.sources import SequenceSource
from culens.session.session import Session
from culens.ui.export.form import ExportDialog
from culens.ui.file_dialogs import folder_near
from culens.ui.text import clock_time, label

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


class FilmDialog(ExportDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, session, "Export Video", "File")
        playback, form = session.playback, self.form
        playback.play(0)
        source = session.document.path or Path("film")
        self._span = playback.times[playback.first], playback.times[playback.last + 1]
        self.show_path(folder_near(source) / f"{source.stem}-edited.mp4")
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
        self.speed = QDoubleSpinBox(minimum=0.01, maximum=100, value=1, singleStep=0.25, suffix="×")
        self.speed.setToolTip("Below 1 is slow motion. The sound keeps its pitch.")
        self.interpolate = QCheckBox("Make &new frames along the motion")
        self.interpolate.setToolTip("Otherwise frames are repeated or left out.")
        self._has_chosen = False
        self.interpolate.clicked.connect(lambda: setattr(self, "_has_chosen", True))
        for box in self.fps, self.speed:
            box.valueChanged.connect(self._follow_timing)
        self.long_edge = QSpinBox(maximum=16384, singleStep=320, suffix=" px")
        self.long_edge.setSpecialValueText("As the film")
        self.only_range = QCheckBox("&Only from {} to {}".format(*map(clock_time, self._span)))
        self.only_range.setChecked(True)
        if isinstance(film := session.document.source, SequenceSource):
            names = f"{len(film.paths):,} files, {film.paths[0].name} to {film.paths[-1].name}"
            form.insertRow(0, "From", label(names, wrap=True))
        form.addRow("&Quality", self.quality)
        form.addRow("Frames a &second", self.fps)
        form.addRow("S&peed", self.speed)
        form.addRow("", self.interpolate)
        self._follow_timing()
        form.addRow("Long &edge", self.long_edge)
        form.addRow("", self.sdr)
        form.setRowVisible(self.sdr, has_hdr)
        form.addRow("", self.only_range)
        form.setRowVisible(self.only_range, self._span != (0, playback.times[-1]))
        self.finish()

    def _follow_timing(self) -> None:
        """A new speed makes new frames unless the user says otherwise, and a new rate does not."""
        self.interpolate.setEnabled(bool(self.fps.value()) or self.speed.value() != 1)
        if not self._has_chosen:
            self.interpolate.setChecked(self.speed.value() != 1)

    def _follow_format(self) -> None:
        path, (_, ending) = self.typed_path(), _FORMATS[self.format.currentText()]
        self.show_path(path.parent / (path.stem.removesuffix(".####") + ending))

    def export(self) -> None:
        path, (codec, _) = self.typed_path(), _FORMATS[self.format.currentText()]
        if not video_kinds.is_named_video(path):
            ExportOptions().format_for(path)
        elif (
            codec and video_kinds.CODECS[codec] not in video_kinds.container_for(path, None).codecs
        ):
            codec = None  # the typed suffix brings its own
        is_pattern = sequences.is_pattern(path, self.session.document.path)
        first = sequences.name_in(path, 1) if is_pattern else path
        if first == path:
            check_target(path, overwrite=True)
        start, end = self._span if self.only_range.isChecked() else (None, None)
        options = ExportOptions(
            codec=codec,
            quality=self.quality.value(),
            fps=self.fps.value() or None,
            speed=None if self.speed.value() == 1 else self.speed.value(),
            interpolate=self.interpolate.isEnabled() and self.interpolate.isChecked(),
            long_edge=self.long_edge.value() or None,
            srgb=self.sdr.isChecked(),
            display_range=self.session.exporter.chosen_range(),
            strip=self.strip.isChecked(),
            strip_location=self.strip_location.isChecked(),
            start=start,
            end=end,
            overwrite=os.path.lexists(first),
        )
        question = f"{first.name} already exists. Replace it?"
        export = self.session.exporter.export_film
        self.write(lambda: export(path, options), options.overwrite, question)
