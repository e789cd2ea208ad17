"""Export Folder, with its recipes."""

import os
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QInputDialog, QLineEdit, QPushButton, QWidget
from shiboken6 import isValid

from culens.exporting.batch_plan import BatchItem, Template, items_for, named_items
from culens.exporting.finishing import check_delivery
from culens.exporting.recipes import BUILT_IN, Recipe, load_recipes, save_recipe
from culens.exporting.versions import Wanted, version_items
from culens.files.formats import find_format
from culens.files.reading import is_named_raw
from culens.files.sidecars import REJECTED
from culens.files.video_kinds import is_named_video
from culens.library.edits import at_a_glance
from culens.library.pairs import rating_of_pair
from culens.model.errors import CulensError, UsageError
from culens.session.session import Session
from culens.ui.export.form import ExportForm
from culens.ui.file_dialogs import Mode, choose
from culens.ui.settings import Settings
from culens.ui.text import plural, printable, tooltip
from culens.ui.widgets import named, on_click, row

_NAMES_HELP = "With {stem}, {number} and {date}, as in trip_{number:03}_{stem}"
Ratings = dict[str, int]  # of a picture's versions, where the main edit has no name


class FolderDialog(ExportForm):
    def __init__(
        self, parent: QWidget, session: Session, settings: Settings, selected: Sequence[Path]
    ) -> None:
        super().__init__(parent, session, settings, "Export Folder", "To folder")
        self.show_delivery()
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
        texts = [f"All {len(shown):,} that are shown", f"The {len(selected):,} selected"]
        self.pictures.addItems(texts[: len(self._choices)])
        self.pictures.setCurrentIndex(len(self._choices) - 1 if len(selected) > 1 else 0)
        self.pictures.currentIndexChanged.connect(self.show_note)
        self.with_rejected = QCheckBox("Include re&jected pictures")
        self.with_rejected.setChecked(session.shoot.arrangement.ratings[1] < 0)
        self.with_rejected.toggled.connect(self.show_note)
        self.with_versions = QCheckBox("A file for each &version too")
        self.with_versions.setChecked(True)
        self.with_versions.toggled.connect(self.show_note)
        self.edits.currentIndexChanged.connect(self.show_note)
        # In the lane that writes ratings, so that it sees the last of them.
        self._files = document.tasks.run(
            "store",
            partial(_files_for, shown, session.shoot.companions),
            lambda _: self.show_note() if isValid(self) else None,
        )
        self.names = QLineEdit(placeholderText="{stem}")
        self.names.setToolTip(tooltip(_NAMES_HELP))
        self.names.textChanged.connect(self.show_note)
        self.recipes = RecipeRow(self)
        self.form.insertRow(0, "&Recipe", self.recipes)
        rows = {"&Names": self.names, "&Pictures": self.pictures, "": self.with_rejected}
        rows |= {"&Apply": self.edits}
        for line, (text, widget) in enumerate(rows.items(), 2):
            self.form.insertRow(line, text, widget)
        self.form.insertRow(len(rows) + 2, "", self.with_versions)
        for first, second in pairwise((self.browse_button, *rows.values(), self.with_versions)):
            self.setTabOrder(first, second)
        self.format.insertItem(0, "As each original")
        self.format.setCurrentIndex(0)
        self.show_path(self.home / "edited")
        self.target.setSelection(len(self.target.text()) - len("edited"), len("edited"))
        self.target.setFocus()
        self.recipes.fill()

    def browse(self) -> None:
        choose(self, "Export to Folder", self.home, Mode.Directory, self.show_path)

    def notes(self) -> list[str]:
        has_versions = self._files.done() and any(len(each) > 1 for _, each in self._files_chosen())
        self.form.setRowVisible(self.with_versions, has_versions and not self.edits.currentIndex())
        if not self._files.done():
            return ["Reading the ratings…"]
        sources = self._sources()
        total = sum(map(len, sources.values()))
        notes = [f"{total} {plural('image', total)} will be exported."]
        if count := sum(map(len, self._chosen().values())) - total:
            notes[0] += f" {count} rejected {'stays' if count == 1 else 'stay'} out."
        if self.names.text().strip() and sources:
            first = self._items(dict([*sources.items()][:1]))[0]
            notes[0] += f" The first is {printable(first.target.name)}."
        if losses := self.losses():
            notes += ["For the open image:", *losses]
        return notes

    def export(self) -> None:
        if not self._chosen():
            raise UsageError("there are only videos here; File > Export Video writes one")
        if not (items := self._items(self._sources())):
            raise UsageError("all of these pictures are rejected, and so stay out")
        taken = [item for item in items if os.path.lexists(item.target)]
        question = f"{len(taken)} of the {len(items)} files already exist there. Replace them?"
        if any(item.is_in_place for item in taken):
            question += " They include the originals, and this cannot be undone."
        options, own = self.options(overwrite=bool(taken)), self.edits.currentIndex() == 0
        check_delivery(options)
        if options.format:
            options.format_for(Path())
        start = partial(self.session.exporter.export_all, items, options, own_edits=own)
        self.write(start, options.overwrite, question)

    def _sources(self) -> Wanted:
        takes_all = self.with_rejected.isChecked()
        kept = {
            path: {
                name: rating if name else None
                for name, rating in ratings.items()
                if takes_all or rating != REJECTED
            }
            for path, ratings in self._chosen().items()
        }
        return {path: each for path, each in kept.items() if each}

    def _chosen(self) -> dict[Path, Ratings]:
        """Of several versions, those that the grid's filter lets through."""
        low, high = self.session.shoot.arrangement.ratings
        if self.edits.currentIndex() or not self.with_versions.isChecked():
            return {path: {"": ratings[""]} for path, ratings in self._files_chosen()}
        return {
            path: {name: own for name, own in ratings.items() if low <= own <= high} or ratings
            for path, ratings in self._files_chosen()
        }

    def _files_chosen(self) -> list[tuple[Path, Ratings]]:
        files = self._files.result()
        return [
            each for path in self._choices[self.pictures.currentIndex()] for each in files[path]
        ]

    def _items(self, sources: Wanted) -> list[BatchItem]:
        folder, format = self.typed_path(), self.options().format
        if text := self.names.text().strip():
            return version_items(named_items([*sources], folder, format, Template(text)), sources)
        return version_items(items_for([*sources], folder, format), sources)

    def recipe(self) -> Recipe:
        """A folder inside the pictures' own is kept as relative, to suit the next shoot."""
        folder, options = self.typed_path(), vars(self.options())
        folder = folder.relative_to(self.home) if folder.is_relative_to(self.home) else folder
        shared = {each.name: options[each.name] for each in fields(Recipe) if each.name in options}
        return Recipe(folder=str(folder), name=Template(self.names.text().strip()).text, **shared)

    def show_recipe(self, recipe: Recipe) -> None:
        self.show_path(self.home / recipe.folder)
        self.names.setText(recipe.name)
        self.delivery.show_choices(recipe)
        chosen = find_format(recipe.format or "")
        self.format.setCurrentIndex(self.format.findText(chosen.name) if chosen else 0)
        self.follow_format()
        self.bits.setCurrentIndex(max(self.bits.findData(recipe.depth), 0))
        if recipe.quality:
            self.quality.setValue(recipe.quality)
        self.long_edge.setValue(recipe.long_edge or 0)
        self.profile.show_profile(recipe.profile or ("srgb" if recipe.srgb else None))
        for name in "strip", "strip_location":
            getattr(self, name).setChecked(getattr(recipe, name))


def _files_for(
    paths: Sequence[Path], companions: dict[Path, Path]
) -> dict[Path, list[tuple[Path, Ratings]]]:
    """What to export for each, with its ratings. The grid may not know yet that a pair is two."""

    def rated(path: Path, joint: int | None = None) -> tuple[Path, Ratings]:
        marks, _, versions = at_a_glance(path)
        return path, {"": marks.rating if joint is None else joint, **versions}

    found = {}
    for path in paths:
        files = sorted({path, companions.get(path, path)}, key=is_named_raw, reverse=True)
        if len(files) == 2 and (joint := rating_of_pair(*files)) is not None:
            found[path] = [rated(files[0], joint)]
        else:
            found[path] = [*map(rated, files)]
    return found


class RecipeRow(QWidget):
    def __init__(self, dialog: FolderDialog) -> None:
        super().__init__()
        self._dialog, show = dialog, dialog.show_recipe
        self._own: dict[str, Recipe] = {}
        self.box = named(QComboBox(placeholderText="None"), "Recipe")
        self.save = on_click(QPushButton("&Save…", autoDefault=False), self._ask_for_name)
        self.remove = QPushButton("Remove", autoDefault=False)
        row(self.box, self.save, self.remove, parent=self, stretch=self.box)
        self.setFocusProxy(self.box)
        self.box.currentIndexChanged.connect(self._enable)
        self.box.activated.connect(lambda: show((BUILT_IN | self._own)[self.box.currentData()]))
        self.remove.clicked.connect(lambda: self._store(self.box.currentData(), keeps=False))

    def fill(self, chosen: str = "") -> None:
        try:
            self._own = load_recipes()
        except CulensError as error:
            self._dialog.complain(str(error))
        self.box.clear()
        for name in BUILT_IN | self._own:
            self.box.addItem(printable(name), name)
        self.box.setCurrentIndex(self.box.findData(chosen))
        self._enable()

    def _enable(self) -> None:
        self.remove.setEnabled(self.box.currentData() in self._own)

    def _ask_for_name(self) -> None:
        dialog = QInputDialog(self)
        dialog.setWindowTitle("Save the Recipe")
        dialog.setLabelText("Name")
        dialog.setTextValue(self.box.currentText())
        dialog.textValueSelected.connect(lambda name: self._store(name.strip(), keeps=True))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _store(self, name: str, keeps: bool) -> None:
        try:
            if name:
                save_recipe(name, self._dialog.recipe() if keeps else None)
                self.fill(name if keeps else "")
        except CulensError as error:
            self._dialog.complain(str(error))
