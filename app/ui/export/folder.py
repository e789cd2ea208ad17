"""Export Folder."""

import os
from collections.abc import Sequence
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from culens.document.batch_items import BatchItem, items_for, named_items
from culens.document.naming import Template
from culens.document.session import Session
from culens.document.shoot import Arrangement
from culens.document.storage.recipes import Recipe
from culens.errors import UsageError
from culens.files.formats import find_format
from culens.files.video_kinds import is_named_video
from culens.ui.export.form import ExportForm
from culens.ui.export.recipes import RecipeRow
from culens.ui.file_dialogs import Mode, choose, confirm
from culens.ui.names import printable
from culens.ui.settings import Settings
from culens.ui.text import sentence, tooltip


class FolderDialog(ExportForm):
    def __init__(
        self, parent: QWidget, session: Session, settings: Settings, selected: Sequence[Path]
    ) -> None:
        super().__init__(
            parent, session, settings, "Export Folder", "To folder", session.document.image
        )
        self.edits = QComboBox()
        self.edits.addItems(["The current stack", "Each image's own edits"])
        is_own = (
            len(selected) > 1
            or not session.document.editor.stack
            or session.shoot.arrangement != Arrangement()
        )
        self.edits.setCurrentIndex(int(is_own))
        shown, selected = (
            [path for path in paths if not is_named_video(path)]
            for paths in (session.browser.playlist.paths, selected)
        )
        self._choices = [shown, selected] if 0 < len(selected) < len(shown) else [shown]
        self.pictures = QComboBox()
        self.pictures.addItems(
            [f"All {len(shown):,} that are shown", f"The {len(selected):,} selected"][
                : len(self._choices)
            ]
        )
        self.pictures.setCurrentIndex(len(self._choices) - 1 if len(selected) > 1 else 0)
        self.pictures.currentIndexChanged.connect(self.show_note)
        self.names = QLineEdit(placeholderText="{stem}")
        self.names.setToolTip(
            tooltip("With {stem}, {number} and {date}, as in trip_{number:03}_{stem}")
        )
        self.names.textChanged.connect(self.show_note)
        self.recipes = RecipeRow(self._recipe, self._show_recipe, self.complain)
        self.form.insertRow(0, "&Recipe", self.recipes)
        for line, (text, widget) in enumerate(
            (("&Names", self.names), ("&Pictures", self.pictures), ("&Apply", self.edits)), 2
        ):
            self.form.insertRow(line, text, widget)
        for first, second in pairwise((self.browse_button, self.names, self.pictures, self.edits)):
            self.setTabOrder(first, second)
        self.format.insertItem(0, "As each original")
        self.format.setCurrentIndex(0)
        self.show_path(self.home / "edited")
        self.target.setSelection(len(self.target.text()) - len("edited"), len("edited"))
        self.target.setFocus()
        self.recipes.fill()

    def browse(self) -> None:
        title = "Export to Folder"
        choose(self, title, self.home, Mode.Directory, lambda to: self.show_path(to[0]))

    def notes(self) -> list[str]:
        sources = self._choices[self.pictures.currentIndex()]
        notes = [f"{len(sources)} image{'s' * (len(sources) != 1)} will be exported."]
        try:
            if self.names.text().strip() and sources:
                notes[0] += f" The first is {printable(self._items(sources[:1])[0].target.name)}."
        except UsageError as error:
            notes = [sentence(printable(error))]
        if losses := self.losses():
            notes += ["For the open image:", *losses]
        return notes

    def export(self) -> None:
        items = self._items(self._choices[self.pictures.currentIndex()])
        if not items:
            raise UsageError("there are only videos here; File > Export Video writes one")
        taken = [item for item in items if os.path.lexists(item.target)]
        if not taken:
            self._write(items, overwrite=False)
            return
        question = f"{len(taken)} of the {len(items)} files already exist there. Replace them?"
        if any(item.is_in_place for item in taken):
            question += " They include the originals, and this cannot be undone."
        confirm(self, question, "Replace", lambda: self._write(items, overwrite=True))

    def _items(self, sources: Sequence[Path]) -> list[BatchItem]:
        folder, format = self.typed_path(), self.options().format
        if text := self.names.text().strip():
            return named_items(sources, folder, format, Template(text))
        return items_for(sources, folder, format)

    def _recipe(self) -> Recipe:
        """A folder inside the pictures' own is kept as relative, to suit the next shoot."""
        folder, options = self.typed_path(), vars(self.options())
        folder = folder.relative_to(self.home) if folder.is_relative_to(self.home) else folder
        shared = {
            field.name: options[field.name] for field in fields(Recipe) if field.name in options
        }
        return Recipe(folder=str(folder), name=Template(self.names.text().strip()).text, **shared)

    def _show_recipe(self, recipe: Recipe) -> None:
        self.show_path(self.home / recipe.folder)
        self.names.setText(recipe.name)
        chosen = find_format(recipe.format or "")
        self.format.setCurrentIndex(self.format.findText(chosen.name) if chosen else 0)
        self.follow_format()
        self.bits.setCurrentIndex(max(self.bits.findData(recipe.depth), 0))
        if recipe.quality:
            self.quality.setValue(recipe.quality)
        self.long_edge.setValue(recipe.long_edge or 0)
        for name in "srgb", "strip", "strip_location":
            getattr(self, name).setChecked(getattr(recipe, name))

    def _write(self, items: Sequence[BatchItem], *, overwrite: bool) -> None:
        own_edits = self.edits.currentIndex() == 1
        self.session.exporter.export_all(
            items, self.options(overwrite=overwrite), own_edits=own_edits
        )
        self.accept()
