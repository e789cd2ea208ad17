"""The picture alone."""

import ctypes
import sys

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDockWidget, QMainWindow, QToolBar, QWidget

from culens.ui.actions import Key, configure_action
from culens.ui.library.filmstrip import Filmstrip

_GWL_STYLE, _WS_BORDER = -16, 0x800000


def _keep_a_border(window: QWidget) -> None:
    """Without one, Windows gives OpenGL the whole screen, and menus and dialogs stay hidden."""
    if sys.platform == "win32":
        system, handle = ctypes.windll.user32, ctypes.c_void_p(int(window.winId()))
        system.SetWindowLongW(
            handle, _GWL_STYLE, system.GetWindowLongW(handle, _GWL_STYLE) | _WS_BORDER
        )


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
        _keep_a_border(window)

    def _return(self) -> None:
        if self._before:
            (docks, state, bars), self._before = self._before, None
            self._window.setWindowState(state)
            self._window.restoreState(docks)
            for bar in bars:
                bar.show()
            for strip in self._window.findChildren(Filmstrip):
                strip.set_suppressed(False)
