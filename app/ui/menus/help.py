"""The Help menu."""

from importlib import metadata

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

from culens.ui.actions import add_action
from culens.ui.shortcut_sheet import ShortcutSheet

_ABOUT = """culens {}

An image viewer whose CUDA filters follow the slider at full resolution.

In a terminal, `culens doctor` tells how frames reach the screen, and what would be faster."""


class HelpMenu(QMenu):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__("&Help", window)
        self._window = window
        add_action(self, "&Keyboard Shortcuts", lambda: ShortcutSheet(window).open(), "F1", "?")
        add_action(self, "&About culens", self._about)

    def _about(self) -> None:
        text = _ABOUT.format(metadata.version("culens"))
        box = QMessageBox(QMessageBox.Icon.NoIcon, "About culens", text, parent=self._window)
        box.setIconPixmap(self._window.windowIcon().pixmap(64))
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()
