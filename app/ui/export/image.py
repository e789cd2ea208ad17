"""Save As."""

import os
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QWidget

from culens.exporting.command import edited_name
from culens.exporting.originals import is_original
from culens.files.atomic import check_target
from culens.files.formats import find_format
from culens.files.options import ExportOptions
from culens.files.reading import SUFFIXES
from culens.model.image import Metadata
from culens.session.session import Session
from culens.ui.export.form import ExportForm
from culens.ui.file_dialogs import Mode, choose, confirm
from culens.ui.settings import Settings


class SaveDialog(ExportForm):
    """The name's suffix and the format follow each other."""

    def __init__(self, parent: QWidget, session: Session, settings: Settings) -> None:
        image = session.document.image
        super().__init__(parent, session, settings, "Save As", "File", image)
        metadata = image._metadata if image else Metadata()
        self.one_frame = QCheckBox(f"&Only this {'frame' if metadata.frame_seconds else 'page'}")
        self.form.insertRow(self.form.rowCount() - 1, "", self.one_frame)
        self.form.setRowVisible(self.one_frame, metadata.frame_count > 1 and not metadata.is_video)
        self.setTabOrder(self.strip, self.one_frame)
        self.one_frame.toggled.connect(self.show_note)
        suggested = self.home / edited_name(session.document.path or Path("image.png")).name
        self.target.textChanged.connect(self._follow_name)
        self.format.activated.connect(lambda: self.show_path(self._with_format()))
        self.show_path(suggested)
        self.follow_format()
        self.target.setSelection(len(str(suggested)) - len(suggested.name), len(suggested.stem))

    def browse(self) -> None:
        choose(self, "Save As", self.typed_path(), Mode.AnyFile, lambda to: self.show_path(to[0]))

    def notes(self) -> list[str]:
        return list(self.losses())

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
        if not path.exists():
            self._write(path, overwrite=False)
            return
        question = f"{path.name} already exists. Replace it?"
        if self.image and is_original(self.image, path):
            question = f"Replace the original, {path.name}, with the result? This cannot be undone."
        confirm(self, question, "Replace", lambda: self._write(path, overwrite=True))

    def _write(self, path: Path, *, overwrite: bool) -> None:
        self.session.exporter.export(path, self.options(overwrite=overwrite), self.image)
        self.accept()

    def _with_format(self) -> Path:
        path = self.typed_path()
        stem = path.stem if path.suffix.lower() in SUFFIXES else path.name
        return path.parent / f"{stem}{self.format.currentData()}"

    def _follow_name(self) -> None:
        if named := find_format(self.typed_path().suffix):
            self.format.setCurrentText(named.name)
