"""Work in the background whose results come back on the document's thread."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Literal, TypeVar, get_args

from culens.model.errors import CulensError

Value = TypeVar("Value")
Lane = Literal[
    "open",
    "develop",
    "preload",
    "frames",
    "timeline",
    "thumbnails",
    "facts",
    "store",
    "export",
    "record",
    "compile",
]

THUMBNAILS_AT_ONCE = min(4, os.cpu_count() or 1)
# A slow image must not hold up the next one. The other lanes keep their order.
_THREADS: dict[Lane, int] = dict.fromkeys(get_args(Lane), 1) | {
    "open": 2,
    "thumbnails": THUMBNAILS_AT_ONCE,
}
_FINISHED_ON_CLOSE = ("store", "export", "record")


class Tasks:
    """Results wait until `deliver`, so work can start before any event loop exists."""

    def __init__(self) -> None:
        self.wake: Callable[[], object] = lambda: None  # asks for `deliver`, from any thread
        self._lanes = {
            lane: ThreadPoolExecutor(count, f"culens-{lane}") for lane, count in _THREADS.items()
        }
        self._mail: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._under_way = 0
        self._closed = False

    @property
    def is_idle(self) -> bool:
        return not self._under_way

    def run(
        self,
        lane: Lane,
        work: Callable[[], Value],
        done: Callable[[Value], object] = lambda result: None,
        failed: Callable[[str], object] = lambda message: None,
    ) -> Future[Value]:
        """`done` or `failed` runs on the document's thread. Other lanes may await the future."""
        if self._closed:
            return Future()

        def finish(future: Future[Value]) -> None:
            self._under_way -= 1
            if (error := future.exception()) is None:
                done(future.result())
            else:
                failed(message_of(error))

        self._under_way += 1
        future = self._lanes[lane].submit(work)
        future.add_done_callback(lambda ended: self.post(functools.partial(finish, ended)))
        return future

    def post(self, call: Callable[[], object]) -> None:
        """Runs the call on the document's thread. Safe to use from any other."""
        if not self._closed:
            self._mail.put(call)
            self.wake()

    def deliver(self) -> None:
        while not (self._closed or self._mail.empty()):
            self._mail.get()()

    def close(self) -> None:
        """Drops what only served the screen, and waits for what the user asked to be written."""
        self._closed = True
        for lane, pool in self._lanes.items():
            finish = lane in _FINISHED_ON_CLOSE
            pool.shutdown(wait=finish, cancel_futures=not finish)


def message_of(error: BaseException) -> str:
    if isinstance(error, CulensError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory; close other programs and try again"
    return f"something unexpected went wrong: {error!r}"
