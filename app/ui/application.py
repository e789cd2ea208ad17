"""The QApplication, or the reason why there can be none."""

import ctypes
import os
import sys
from typing import Any

from PySide6.QtCore import QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from culens.model.errors import CulensError
from culens.ui.canvas.surface import configure_opengl
from culens.ui.theme import apply_theme

_CURSOR_LIBRARY = "libxcb-cursor.so.0"
_WITHOUT = "`culens apply` works without one"
_KERNEL_TURN_MILLISECONDS = 50


def application() -> QApplication:
    """The program's own, which is left as it is, or else a new one. Raises CulensError."""
    if isinstance(existing := QApplication.instance(), QApplication):
        return existing
    if sys.platform == "linux":
        _check_linux_display()
    configure_opengl()
    created = _create()
    created.setApplicationName("culens")
    created.setDesktopFileName("culens")
    apply_theme(created)
    return created


def run_between_cells(shell: Any) -> None:
    """Has IPython run Qt's events while it waits for input."""
    shell.enable_gui("qt")
    # ipykernel leaves this loop only when it sees a message arrive. Without turns of its own, a
    # cell that awaits would hang, and so would one that arrives just as the loop is entered.
    if loop := getattr(application(), "qt_event_loop", None):
        timer = QTimer(loop)
        timer.timeout.connect(loop.quit)
        timer.start(_KERNEL_TURN_MILLISECONDS)


def _check_linux_display() -> None:
    platform = os.environ.get("QT_QPA_PLATFORM") or "xcb"
    if os.environ.get("WAYLAND_DISPLAY") or platform != "xcb":
        return
    if not os.environ.get("DISPLAY"):
        raise CulensError(f"the viewer needs a display, and DISPLAY is not set; {_WITHOUT}")
    try:
        ctypes.CDLL(_CURSOR_LIBRARY)
    except OSError:
        raise CulensError(
            f"Qt needs {_CURSOR_LIBRARY}; install the package libxcb-cursor0 (Debian, Ubuntu) "
            "or xcb-util-cursor (Fedora, Arch)"
        ) from None


def _create() -> QApplication:
    warnings: list[str] = []

    def listen(kind: QtMsgType, context: object, text: str) -> None:
        # Qt aborts when this returns, and blames xcb-cursor whatever the cause.
        if kind == QtMsgType.QtFatalMsg:
            cause = next((each for each in warnings if "xcb-cursor" not in each), text)
            print(f"culens: cannot open the display ({cause}); {_WITHOUT}", file=sys.stderr)
            sys.stdout.flush()
            os._exit(1)
        warnings.append(text.strip())

    qInstallMessageHandler(listen)
    created = QApplication(["culens"])
    qInstallMessageHandler(None)
    for warning in warnings:
        print(warning, file=sys.stderr)
    return created
