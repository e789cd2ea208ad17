"""What the window remembers from one run to the next."""

import os
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from platformdirs import user_config_path
from PySide6.QtCore import QByteArray, QSettings
from PySide6.QtWidgets import QMainWindow

_VERSION = 1
_MOST_RECENT = 10


class Settings:
    def __init__(self) -> None:
        self.path = user_config_path("culens", appauthor=False) / "window.ini"
        self._store = QSettings(str(self.path), QSettings.Format.IniFormat)
        self._store.allKeys()  # parsing is lazy
        self.is_damaged = self._store.status() == QSettings.Status.FormatError
        if self.is_damaged:
            self._store.clear()
        self._store.beginGroup(f"version{_VERSION}")

    def text(self, key: str) -> str:
        value = self._store.value(key)
        return value if isinstance(value, str) else ""

    def set_text(self, key: str, value: str) -> None:
        self._store.setValue(key, value)

    def recent_files(self) -> list[Path]:
        names = (self.text(f"recent/{place}") for place in range(_MOST_RECENT))
        return [Path(os.fsdecode(unquote_to_bytes(name))) for name in names if name]

    def set_recent_files(self, paths: list[Path]) -> None:
        self._store.remove("recent")
        for place, path in enumerate(list(dict.fromkeys(paths))[:_MOST_RECENT]):
            # Qt's strings cannot hold a name that is not Unicode.
            self.set_text(f"recent/{place}", quote(os.fsencode(path)))

    def restore_layout(self, window: QMainWindow) -> None:
        for key, restore in (("geometry", window.restoreGeometry), ("docks", window.restoreState)):
            value = self._store.value(key)
            if value is not None and not (isinstance(value, QByteArray) and restore(value)):
                self.is_damaged = True

    def save_layout(self, window: QMainWindow) -> None:
        self._store.setValue("geometry", window.saveGeometry())
        self._store.setValue("docks", window.saveState())
        self._store.sync()
