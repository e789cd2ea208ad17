"""The docked editor of one custom filter."""

import re
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from culens.files.atomic import atomic_write
from culens.filters.custom.family import name_of
from culens.filters.custom.folders import custom_files, load_filter, read_text
from culens.model.errors import CulensError
from culens.session.custom import CustomFilters
from culens.session.document import Document
from culens.ui.custom.code_edit import CodeEdit
from culens.ui.layouts import column, row
from culens.ui.text import label, tooltip


class KernelPanel(QWidget):
    """Text is saved when the panel turns to another file or closes, so none is lost."""

    def __init__(self, document: Document, filters: CustomFilters) -> None:
        super().__init__(enabled=False)
        self.path: Path | None = None
        self._document, self._filters = document, filters
        self.name = QLineEdit()
        self.name.setAccessibleName("Filter name")
        self.code = CodeEdit()
        self.status = label("Choose Filters > New Custom Filter.", wrap=True)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.save_button = QPushButton("Save and Run")
        self.save_button.setEnabled(False)
        top = row(self.name, self.save_button, stretch=self.name)
        column(top, self.code, self.status, parent=self, stretch=self.code)

        self.save_button.clicked.connect(self.save)
        self.code.save_asked.connect(self.save)
        self.code.modificationChanged.connect(self.save_button.setEnabled)
        self.name.editingFinished.connect(self._rename)
        filters.checked.connect(self._on_checked)

    def sizeHint(self) -> QSize:
        return QSize(560, 400)

    def edit(self, path: Path) -> None:
        """Raises CulensError."""
        if self.save():
            self.code.setPlainText(read_text(path))
            self._turn_to(path)
            self.setEnabled(True)
            self.code.setFocus()

    def save(self) -> bool:
        if self.path and self.code.document().isModified():
            try:
                with atomic_write(self.path) as file:
                    file.write(self.code.toPlainText().encode())
            except CulensError as error:
                self.status.setText(str(error))
                return False
            self.code.document().setModified(False)
            self.status.setText("Compiling…")
            self._filters.check(self.path)
        return True

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self.save()

    def _turn_to(self, path: Path) -> None:
        self.path, self._filters.watched = path, {path}
        self.name.setText(path.stem)
        self.name.setToolTip(tooltip(str(path)))
        self._filters.check(path)

    def _rename(self) -> None:
        old, stem = self.path, re.sub(r"[^\w -]", "", self.name.text()).strip()
        if old is None or stem in ("", old.stem) or not self.save():
            return
        new = old.with_stem(stem)
        if custom_files().get(name_of(new), old) != old:
            self.status.setText(f"There is a filter named {stem} already.")
            return
        try:
            load_filter(old)
            old.rename(new)
            self._filters.replace(old, load_filter(new))
        except (OSError, CulensError) as error:
            self.status.setText(f"Cannot rename it: {error}")
        else:
            self._turn_to(new)

    def _on_checked(self, path: Path, problem: str) -> None:
        if path != self.path:
            return
        if not self.code.document().isModified():
            self._follow_outside_editor(path)
        self.code.mark_lines(
            [int(line) for line in re.findall(r"(?m)(?:^|: )line (\d+):", problem)]
        )
        self.status.setText(problem.removeprefix(f"{path.name}: ") or f"Saved as {name_of(path)}.")

    def _follow_outside_editor(self, path: Path) -> None:
        try:
            text = read_text(path)
        except CulensError:
            self.code.document().setModified(True)  # so that saving brings the file back
            return
        if text != self.code.toPlainText():
            self.code.setPlainText(text)
