"""The picture alone."""

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDockWidget, QMainWindow, QToolBar, QWidget

from culens.ui.actions import Key, configure_action
from culens.ui.library.filmstrip import Filmstrip


class FullScreen(QAction):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__("F&ull Screen", window, checkable=True)
        self._window = window
        self._before: tuple[QByteArray, Qt.WindowState, list[QWidget]] | None = None
        configure_action(self, "F", "F11", Key.FullScreen)
        self.toggled.connect(lambda is_on: self._enter() if is_on else self._return())

    def leave(self) -> None:
        self.setChecked(False)

    def _enter(self) -> None:
        window = self._window
        bars: list[QWidget] = [window.menuBar(), window.statusBar()]
        self._before = window.saveState(), window.windowState(), bars
        for part in (*bars, *window.findChildren(QToolBar), *window.findChildren(QDockWidget)):
            part.hide()
        for strip in window.findChildren(Filmstrip):
            strip.set_suppressed(True)
        window.showFullScreen()

    def _return(self) -> None:
        if self._before:
            (docks, state, bars), self._before = self._before, None
            self._window.setWindowState(state)
            self._window.restoreState(docks)
            for bar in bars:
                bar.show()
            for strip in self._window.findChildren(Filmstrip):
                strip.set_suppressed(False)
