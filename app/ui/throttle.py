"""Keeps labels from costing frames."""

import time
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_SECONDS = 0.2


class Throttle(QTimer):
    """Runs a call five times a second at most, and once more after the last request.

    While requests keep coming, the call runs inside `request`, not from the timer. Each repaint
    composes the whole window, so a label that changes with a frame is free, and one that changes
    between two frames delays the second.
    """

    def __init__(self, parent: QObject, call: Callable[[], object]) -> None:
        super().__init__(parent, singleShot=True, interval=round(_SECONDS * 1000))
        self._call, self._due = call, 0.0
        self.timeout.connect(self._run)

    def request(self) -> None:
        if time.monotonic() < self._due:
            self.start()
        else:
            self._run()

    def _run(self) -> None:
        self.stop()
        self._due = time.monotonic() + _SECONDS
        self._call()
