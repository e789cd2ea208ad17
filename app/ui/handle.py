"""The window that `culens.show` opened."""

import atexit
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QEventLoop, QThread, QTimer

from culens.edit.edit import Edit
from culens.engine.choice import open_engine
from culens.library.records import MOST_STEPS
from culens.model.errors import UsageError
from culens.render.live import LiveSource, Showing
from culens.render.renderer import render_image
from culens.render.sources import Source
from culens.session.session import Session
from culens.ui.application import application
from culens.ui.window import Window

# Of the time that a program's loop takes, the window may add this share for its own events.
_WINDOW_SHARE = 0.25
# After such a pause the next update may be long in coming too, so a quick frame is shown at once.
_PAUSE_SECONDS, _FRAME_SECONDS = 0.5, 0.05
_OPENING_SECONDS = 10
_WAKE_MILLISECONDS = 50


class Handle(Showing):
    def __init__(
        self, source: LiveSource, edit: Edit, engine: str, title: str, film: Source | None = None
    ) -> None:
        """A `film` plays until the first update."""
        super().__init__(source, engine)
        self._application, self._last_edit = application(), edit
        session = Session(engine, edit)
        self._film, self._document = film, session.document
        session.browser.show(film or source, title)
        self._window = window = Window(session)
        source.arrived = partial(session.document.tasks.post, self._show_newest)
        source.take()
        self._returned_at, self._credit = -math.inf, 0.0
        window.closed.connect(self._on_closed)
        # Also keeps the window alive where the caller drops the handle.
        atexit.register(self.close)
        window.show()
        self._run_until(lambda: window.is_idle or session.playback.is_playing, _OPENING_SECONDS)

    def update(self, array: Any) -> None:
        if self._is_open:
            start, self._film = time.monotonic(), None
            self._source.push(array)
            if QThread.currentThread() is self._application.thread():
                self._run_events(is_after_pause=start - self._returned_at > _PAUSE_SECONDS)

    def result(self) -> Any:
        if not (film := self._film):
            return super().result()
        return render_image(
            open_engine(self._engine), film, self._edit().steps, time=self._document.time
        )

    def wait(self) -> None:
        self._run_until(lambda: False, math.inf, nested=True)

    def close(self) -> None:
        if self._is_open:
            self._window.leave()
            self._application.sendPostedEvents(self._window, QEvent.Type.DeferredDelete)

    def _edit(self) -> Edit:
        return self._document.editor.edit if self._is_open else self._last_edit

    def _set_edit(self, edit: Edit) -> None:
        if QThread.currentThread() is not self._application.thread():
            raise UsageError("set steps on the main thread; only update works on any")
        if len(edit.steps) > MOST_STEPS:
            raise UsageError(f"a stack holds at most {MOST_STEPS} steps, not {len(edit.steps)}")
        self._last_edit = edit
        if self._is_open:
            editor = self._document.editor
            editor.end_drag()
            editor.set_edit(edit, "Set Steps")
            self._run_events(is_after_pause=True)

    def _show_newest(self) -> None:
        item = self._document.image._metadata.frame if self._document.image else 0
        self._document.seek(self._source, self._source.take(item))

    def _run_events(self, is_after_pause: bool) -> None:
        """Lets the window handle what has happened, if its share of the time allows."""
        start = time.monotonic()
        self._credit = min(
            self._credit + (start - self._returned_at) * _WINDOW_SHARE, _FRAME_SECONDS
        )
        if self._credit > 0:
            self._run_until(lambda: True, 0)
        report = self._window.canvas.report if self._is_open else None
        if is_after_pause and report and report.seconds < _FRAME_SECONDS / 2:
            self._run_until(lambda: self._window.is_idle, _FRAME_SECONDS)
        self._returned_at = time.monotonic()
        self._credit -= self._returned_at - start

    def _on_closed(self) -> None:
        self._last_edit, self._is_open = self._edit(), False
        if self._film:
            self._film.close()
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
            self._handle_events(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        waker.stop()
        self._handle_events(QEventLoop.ProcessEventsFlag.AllEvents)

    def _handle_events(self, flag: QEventLoop.ProcessEventsFlag) -> None:
        with _interrupt_held_back():
            self._application.processEvents(flag)
            self._application.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@contextmanager
def _interrupt_held_back() -> Iterator[None]:
    """Qt drops what a slot raises, so Ctrl+C must wait until Qt has returned."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[tuple[Any, ...]] = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
