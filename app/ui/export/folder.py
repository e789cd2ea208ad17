"""Export Folder."""

import os
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget
from shiboken6 import isValid

from culens.exporting.batch_plan import BatchItem, Template, items_for, named_items
from culens.exporting.recipes import Recipe
from culens.files.formats import find_format
from culens.files.sidecars import REJECTED
from culens.files.video_kinds import is_named_video
from culens.library.edits import rating_and_edited
from culens.model.errors import UsageError
from culens.session.session import Session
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
        self.edits.addItems(["Each image's own edits", "The current stack, on all of them"])
        document = session.document
        self.edits.setCurrentIndex(int(document.pin.is_on and bool(document.editor.edit)))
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
        self.with_rejected = QCheckBox("Include re&jected pictures")
        self.with_rejected.setChecked(session.shoot.arrangement.ratings[1] < 0)
        self.with_rejected.toggled.connect(self.show_note)
        # In the lane that writes ratings, so that it sees the last of them.
        self._rejected = document.tasks.run(
            "store",
            partial(_rejected_among, shown),
            lambda _: self.show_note() if isValid(self) else None,
        )
        self.names = QLineEdit(placeholderText="{stem}")
        self.names.setToolTip(
            tooltip("With {stem}, {number} and {date}, as in trip_{number:03}_{stem}")
        )
        self.names.textChanged.connect(self.show_note)
        self.recipes = RecipeRow(self._recipe, self._show_recipe, self.complain)
        self.form.insertRow(0, "&Recipe", self.recipes)
        rows = {"&Names": self.names, "&Pictures": self.pictures, "": self.with_rejected}
        rows |= {"&Apply": self.edits}
        for line, (text, widget) in enumerate(rows.items(), 2):
            self.form.insertRow(line, text, widget)
        for first, second in pairwise((self.browse_button, *rows.values())):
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
        if not self._rejected.done():
            return ["Reading the ratings…"]
        sources = self._sources()
        notes = [f"{len(sources)} image{'s' * (len(sources) != 1)} will be exported."]
        if count := len(self._choices[self.pictures.currentIndex()]) - len(sources):
            notes[0] += f" {count} rejected stay{'s' * (count == 1)} out."
        try:
            if self.names.text().strip() and sources:
                notes[0] += f" The first is {printable(self._items(sources[:1])[0].target.name)}."
        except UsageError as error:
            notes = [sentence(printable(error))]
        if losses := self.losses():
            notes += ["For the open image:", *losses]
        return notes

    def export(self) -> None:
        if not self._choices[self.pictures.currentIndex()]:
            raise UsageError("there are only videos here; File > Export Video writes one")
        if not (items := self._items(self._sources())):
            raise UsageError("all of these pictures are rejected, and so stay out")
        taken = [item for item in items if os.path.lexists(item.target)]
        if not taken:
            self._write(items, overwrite=False)
            return
        question = f"{len(taken)} of the {len(items)} files already exist there. Replace them?"
        if any(item.is_in_place for item in taken):
            question += " They include the originals, and this cannot be undone."
        confirm(self, question, "Replace", lambda: self._write(items, overwrite=True))

    def _sources(self) -> list[Path]:
        left_out = set() if self.with_rejected.isChecked() else self._rejected.result()
        return [
            path for path in self._choices[self.pictures.currentIndex()] if path not in left_out
        ]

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
        own_edits = self.edits.currentIndex() == 0
        self.session.exporter.export_all(
            items, self.options(overwrite=overwrite), own_edits=own_edits
        )
        self.accept()


def _rejected_among(paths: Sequence[Path]) -> set[Path]:
    return {path for path in paths if rating_and_edited(path)[0] == REJECTED}
