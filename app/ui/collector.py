"""Keeps Python's cycle collector on the GUI thread."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QTimer

_MILLISECONDS = 250


@contextmanager
def collecting_on_this_thread() -> Iterator[None]:
    """Left alone it runs on any thread, and a Qt object that dies on a worker can deadlock.

    The worker then holds a lock of Qt's and wants the interpreter, and the GUI thread the reverse.
    """
    was_enabled = gc.isenabled()
    timer = QTimer(interval=_MILLISECONDS)
    timer.timeout.connect(_collect_what_is_due)
    timer.start()
    gc.disable()
    try:
        yield
    finally:
        timer.stop()
        if was_enabled:
            gc.enable()


def _collect_what_is_due() -> None:
    pairs = enumerate(zip(gc.get_count(), gc.get_threshold(), strict=True))
    if due := [generation for generation, (count, limit) in pairs if count > limit > 0]:
        gc.collect(max(due))
