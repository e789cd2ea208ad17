"""The Presets menu."""

import contextlib
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from culens.document.document import Document
from culens.document.preset_library import built_in_presets, user_folder, user_presets
from culens.ui.actions import add_action
from culens.ui.file_dialogs import Mode, choose
from culens.ui.text import menu_text

_KINDS = "Presets (*.json)"


class PresetsMenu(QMenu):
    def __init__(self, window: QWidget, document: Document) -> None:
        super().__init__("&Presets", window)
        self._window, self._document = window, document
        self.save = add_action(self, "&Save Preset…", self._save, "Ctrl+Alt+S")
        add_action(self, "&Load Preset…", self._load, "Ctrl+Alt+O")
        self._fixed = len(self.actions())
        self.aboutToShow.connect(self._list)

    def _list(self) -> None:
        for action in self.actions()[self._fixed :]:
            self.removeAction(action)
            action.deleteLater()
        for presets in (built_in_presets(), user_presets()):
            self.addSeparator()
            for name, path in presets.items():
                add_action(self, menu_text(name), partial(self._document.apply_preset, path))

    def _save(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self._document.save_preset(paths[0])

        if self._document.editor.stack:
            choose(self._window, "Save Preset", _folder(), Mode.AnyFile, chosen, _KINDS, "json")
        else:
            self._document.say("Add a filter first: a preset holds the stack.", "preset")

    def _load(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self._document.apply_preset(paths[0])

        choose(self._window, "Load Preset", _folder(), Mode.ExistingFile, chosen, _KINDS)


def _folder() -> Path:
    with contextlib.suppress(OSError):  # the dialog then starts elsewhere
        user_folder().mkdir(parents=True, exist_ok=True)
    return user_folder()
