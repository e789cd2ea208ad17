"""Save As."""

import os
from pathlib import Path

from PySide6.QtWidgets import QWidget

from culens.document.command import edited_name
from culens.document.session import Session
from culens.files.atomic import check_target
from culens.files.formats import find_format
from culens.files.losses import foreseen_losses
from culens.files.options import ExportOptions
from culens.files.reading import SUFFIXES
from culens.ui.export.form import ExportForm
from culens.ui.file_dialogs import Mode, choose, confirm
from culens.ui.settings import Settings


class SaveDialog(ExportForm):
    """The name's suffix and the format follow each other."""

    def __init__(self, parent: QWidget, session: Session, settings: Settings) -> None:
        super().__init__(parent, session, settings, "Save As", "File")
        suggested = self.home / edited_name(session.document.path or Path("image.png")).name
        self.target.textChanged.connect(self._follow_name)
        self.format.activated.connect(lambda: self.target.setText(str(self._with_format())))
        self.target.setText(str(suggested))
        self.follow_format()
        self.target.setSelection(len(str(suggested)) - len(suggested.name), len(suggested.stem))

    def browse(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self.target.setText(str(paths[0]))

        choose(self, "Save As", self.typed_path(), Mode.AnyFile, chosen)

    def notes(self) -> list[str]:
        image, chosen = self.session.document.image, self.chosen_format()
        return list(foreseen_losses(image, chosen, self.options())) if image and chosen else []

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
        if path == self.session.document.path:
            question = f"Replace the original, {path.name}, with the result? This cannot be undone."
        confirm(self, question, "Replace", lambda: self._write(path, overwrite=True))

    def _write(self, path: Path, *, overwrite: bool) -> None:
        self.session.exporter.export(path, self.options(overwrite=overwrite))
        self.accept()

    def _with_format(self) -> Path:
        path = self.typed_path()
        stem = path.stem if path.suffix.lower() in SUFFIXES else path.name
        return path.parent / f"{stem}{self.format.currentData()}"

    def _follow_name(self) -> None:
        if named := find_format(self.typed_path().suffix):
            self.format.setCurrentText(named.name)
