"""Keeps Python's cycle collector on the GUI thread.

Left alone it runs on any thread, and a Qt object that dies on a worker can deadlock: the worker
then holds a lock of Qt's and wants the interpreter, and the GUI thread the reverse.
"""

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QTimer

_MILLISECONDS = 250
_LONGEST_SILENCE_SECONDS = 2


class _Collector:
    def __init__(self) -> None:
        self.users = 0
        self._was_enabled, self._stopped = gc.isenabled(), threading.Event()
        self._timer = QTimer(interval=_MILLISECONDS)
        self._timer.timeout.connect(self._collect_what_is_due)
        self._timer.start()
        self._collect_what_is_due()
        self._watcher = threading.Thread(target=self._watch, name="culens-collector", daemon=True)
        self._watcher.start()

    def stop(self) -> None:
        self._timer.stop()
        self._stopped.set()
        # Otherwise it can be the last to hold the timer, and free it while Qt is doing so at exit.
        self._watcher.join()
        if self._was_enabled:
            gc.enable()

    def _collect_what_is_due(self) -> None:
        self._last_turn = time.monotonic()
        gc.disable()
        pairs = enumerate(zip(gc.get_count(), gc.get_threshold(), strict=True))
        if due := [generation for generation, (count, limit) in pairs if count > limit > 0]:
            gc.collect(max(due))

    def _watch(self) -> None:
        """A program that has left Qt's loop gets its collector back, and cannot deadlock there."""
        while not self._stopped.wait(_LONGEST_SILENCE_SECONDS / 2):
            if self._was_enabled and time.monotonic() > self._last_turn + _LONGEST_SILENCE_SECONDS:
                gc.enable()


_collector: _Collector | None = None


@contextmanager
def collecting_on_this_thread() -> Iterator[None]:
    """Any number of these may overlap."""
    global _collector
    collector = _collector = _collector or _Collector()
    collector.users += 1
    try:
        yield
    finally:
        collector.users -= 1
        if not collector.users:
            collector.stop()
            _collector = None
