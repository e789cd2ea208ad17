"""The window that `culens.show` opened."""

import atexit
import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEvent, QEventLoop, QThread, QTimer

from culens.document.session import Session
from culens.feed import Feed
from culens.image import Image
from culens.stack import Stack
from culens.ui.application import application
from culens.ui.collector import collecting_on_this_thread
from culens.ui.relay import Relay
from culens.ui.window import Window

# A program's loop is held up no longer than this for a slow frame.
_FRAME_SECONDS = 0.05
_OPENING_SECONDS = 10
_WAKE_MILLISECONDS = 50


class Handle:
    """Only `update` and `is_open` are for other threads."""

    def __init__(self, image: Image, stack: Stack, engine: str, title: str, feed: Feed) -> None:
        self._application, self._feed = application(), feed
        session = Session(engine, stack)
        session.browser.show(image, title)
        self._window = window = Window(session)
        self._relay = Relay(window.canvas, self._show)
        self._is_open = True
        window.closed.connect(self._on_closed)
        # Also keeps the window alive where the caller drops the handle.
        atexit.register(self.close)
        window.show()
        self._run_until(lambda: window.is_idle, _OPENING_SECONDS)

    @property
    def is_open(self) -> bool:
        return self._is_open

    def update(self, array: Any) -> None:
        """Shows a copy of the array, which may change once this returns. Keeps the window alive.

        It does nothing after the window has closed.
        """
        if self._is_open:
            self._relay.post(self._feed.image_of(array))
            if QThread.currentThread() is self._application.thread():
                self._run_until(lambda: self._relay.is_idle, _FRAME_SECONDS)

    def wait(self) -> None:
        """Returns when the window has closed."""
        with collecting_on_this_thread():
            self._run_until(lambda: False, float("inf"), nested=True)

    def close(self) -> None:
        if self._is_open:
            self._window.leave()
            self._application.sendPostedEvents(self._window, QEvent.Type.DeferredDelete)

    def _show(self, image: Image) -> None:
        if self._is_open:
            self._window.session.document.update(image)

    def _on_closed(self) -> None:
        self._is_open = False
        self._window.deleteLater()
        atexit.unregister(self.close)

    def _run_until(self, done: Callable[[], bool], seconds: float, nested: bool = False) -> None:
        """Stands in for an event loop, where the program runs none."""
        if self._application.thread().loopLevel() and not nested:
            return
        # Waking now and then also lets Python see Ctrl+C.
        waker, deadline = QTimer(), time.monotonic() + seconds
        waker.start(_WAKE_MILLISECONDS)
        while self._is_open and not done() and time.monotonic() < deadline:
            self._application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            self._application.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        waker.stop()
        self._application.processEvents()
