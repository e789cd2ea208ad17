"""Asks how to merge the selected pictures, and opens the merge."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QRadioButton, QWidget

from culens.engine.choice import open_engine
from culens.files.merge_recipes import Recipe, name_for, write_recipe
from culens.files.video_kinds import is_named_video
from culens.filters.merges.mode import MODES, Mode, find_mode
from culens.library.develop import usual_merge_edit
from culens.model.image import Image
from culens.render.merges import checked_merge
from culens.session.session import Session
from culens.ui.text import label
from culens.ui.widgets import Dialog, column

_TOPIC = "merge"


def ask_to_merge(
    window: QWidget, session: Session, paths: Sequence[Path], begun: Callable[[], object]
) -> None:
    document = session.document
    if len(paths) < 2 and not any(map(is_named_video, paths)):
        document.say("Select the pictures to merge in the grid.", _TOPIC)
        return

    def save(recipe: Recipe) -> tuple[Path, Image]:
        image = checked_merge(recipe, usual_merge_edit(recipe).source, open_engine(session.engine))
        write_recipe(path := name_for(recipe, paths[0].parent), recipe)
        return path, image

    def show(made: tuple[Path, Image]) -> None:
        document.settled.emit(_TOPIC)
        session.loader.cache.coming = made[1]
        session.browser.open([made[0]])
        begun()

    def merge(mode: Mode) -> None:
        document.say("Merging…", _TOPIC)
        work = partial(save, Recipe(mode, tuple(paths)))
        document.tasks.run("develop", work, show, partial(document.complain, topic=_TOPIC))

    MergeDialog(window, len(paths), merge).open()


class MergeDialog(Dialog):
    def __init__(self, parent: QWidget, count: int, merge: Callable[[Mode], object]) -> None:
        super().__init__(parent, f"Merge {count} Pictures" if count > 1 else "Merge the Frames")
        self.modes = {name: QRadioButton(find_mode(name).label) for name in MODES}
        rows = []
        for name, button in self.modes.items():
            button.setAccessibleDescription(text := find_mode(name).help)
            (note := label(text, dim=True)).setIndent(24)
            rows.append(column(button, note, spacing=0))
        self.modes[MODES[0]].setChecked(True)
        self.align = QCheckBox("Align the frames")
        self.align.setChecked(True)
        for button in self.modes.values():
            button.clicked.connect(lambda: self.align.setEnabled(hasattr(self._kind(), "align")))
        self.accepted.connect(lambda: merge(self._mode()))
        self.lay_out(*rows, self.align, verb="Merge", agreed=self.accept).setSpacing(12)

    def _kind(self) -> type[Mode]:
        return find_mode(next(name for name in MODES if self.modes[name].isChecked()))

    def _mode(self) -> Mode:
        values = {"align": self.align.isChecked()} if self.align.isEnabled() else {}
        return self._kind().from_values(values)
