"""Export Folder."""

import os
from collections.abc import Sequence

from PySide6.QtWidgets import QComboBox, QWidget

from culens.document.batch_items import BatchItem, items_for
from culens.document.session import Session
from culens.ui.export.form import ExportForm
from culens.ui.file_dialogs import Mode, choose, confirm
from culens.ui.settings import Settings


class FolderDialog(ExportForm):
    def __init__(self, parent: QWidget, session: Session, settings: Settings) -> None:
        super().__init__(
            parent, session, settings, "Export Folder", "To folder", session.document.image
        )
        self.edits = QComboBox()
        self.edits.addItems(["The current stack", "Each image's own edits"])
        self.edits.setCurrentIndex(0 if session.document.editor.stack else 1)
        self.form.insertRow(1, "&Apply", self.edits)
        self.setTabOrder(self.browse_button, self.edits)
        self.format.insertItem(0, "As each original")
        self.format.setCurrentIndex(0)
        self.show_path(self.home / "edited")
        self.target.setSelection(len(self.target.text()) - len("edited"), len("edited"))

    def browse(self) -> None:
        title = "Export to Folder"
        choose(self, title, self.home, Mode.Directory, lambda to: self.show_path(to[0]))

    def notes(self) -> list[str]:
        count = len(self.session.browser.playlist.paths)
        notes = [f"{count} image{'s' * (count != 1)} will be exported."]
        if losses := self.losses():
            notes += ["For the open image:", *losses]
        return notes

    def export(self) -> None:
        sources = self.session.browser.playlist.paths
        items = items_for(sources, self.typed_path(), self.options().format)
        taken = [item for item in items if os.path.lexists(item.target)]
        if not taken:
            self._write(items, overwrite=False)
            return
        question = f"{len(taken)} of the {len(items)} files already exist there. Replace them?"
        if any(item.is_in_place for item in taken):
            question += " They include the originals, and this cannot be undone."
        confirm(self, question, "Replace", lambda: self._write(items, overwrite=True))

    def _write(self, items: Sequence[BatchItem], *, overwrite: bool) -> None:
        own_edits = self.edits.currentIndex() == 1
        self.session.exporter.export_all(
            items, self.options(overwrite=overwrite), own_edits=own_edits
        )
        self.accept()
