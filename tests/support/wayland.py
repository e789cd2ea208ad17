"""What a person does by the way, and a Wayland compositor insists on."""

import os

import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support.display import xdotool

_IDLE_KEY = "92"  # the third level's shift, which neither repeats nor means anything to Qt
_TRIES = 8


def on_wayland():
    return os.environ.get("QT_QPA_PLATFORM") == "wayland"


needs_x11 = pytest.mark.skipif(
    "config.option.wayland", reason="Wayland hides the screen and positions on it"
)


def switch_to(window):
    """No program may take the keyboard, and Weston gives it to nobody when a dialog closes."""
    for count in range(1, _TRIES):
        if QTest.qWaitForWindowActive(window, 300):
            return
        xdotool("keyup", _IDLE_KEY, "keydown", "super", *["key", "Tab"] * count, "keyup", "super")


class _Listener(QObject):
    has_heard = False

    def eventFilter(self, watched, event):
        self.has_heard |= event.type() == QEvent.Type.KeyPress
        return event.type() in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease)


def hold_a_real_key(wait):
    """Popups and the clipboard need input that came through Weston, and that has not ended."""
    QApplication.instance().installEventFilter(listener := _Listener())
    xdotool("keyup", _IDLE_KEY, "keydown", _IDLE_KEY)
    wait(lambda: listener.has_heard)
    QApplication.instance().removeEventFilter(listener)
