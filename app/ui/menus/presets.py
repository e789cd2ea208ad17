"""The Presets menu."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from culens.document import preset_library as library
from culens.document.document import Document
from culens.ui.actions import add_action
from culens.ui.file_dialogs import Mode, choose
from culens.ui.text import menu_text

_KINDS = "Presets (*.json)"


class PresetsMenu(QMenu):
    def __init__(self, window: QWidget, document: Document) -> None:
        super().__init__("&Presets", window)
        self._window, self._document = window, document
        self.save = add_action(self, "&Save Preset…", self._save, "Ctrl+Alt+S")
        load = partial(self._choose, "Load Preset", Mode.ExistingFile, library.apply_preset)
        add_action(self, "&Load Preset…", load, "Ctrl+Alt+O")
        self._fixed = len(self.actions())
        self.aboutToShow.connect(self._list)

    def _list(self) -> None:
        for action in self.actions()[self._fixed :]:
            self.removeAction(action)
            action.deleteLater()
        for presets in (library.built_in_presets(), library.user_presets()):
            self.addSeparator()
            for name, path in presets.items():
                apply = partial(library.apply_preset, self._document, path)
                add_action(self, menu_text(name), apply)

    def _save(self) -> None:
        if self._document.editor.stack:
            self._choose("Save Preset", Mode.AnyFile, library.save_as_preset)
        else:
            self._document.say("Add a filter first: a preset holds the stack.", "preset")

    def _choose(self, title: str, mode: Mode, action: Callable[[Document, Path], None]) -> None:
        folder, use = library.user_folder(), partial(action, self._document)
        with contextlib.suppress(OSError):  # the dialog then starts elsewhere
            folder.mkdir(parents=True, exist_ok=True)
        choose(self._window, title, folder, mode, lambda to: use(to[0]), _KINDS, "json")
