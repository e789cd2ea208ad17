"""Work in the background whose results come back on the document's thread."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, TypeVar, get_args

from culens.files.stamps import stamp_of
from culens.filters.framework.strips import is_cancelled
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
    "select",
    "score",
    "fit",
]

THUMBNAILS_AT_ONCE = min(4, os.cpu_count() or 1)
# A slow image must not hold up the next one. The other lanes keep their order.
_THREADS = {"open": 2, "thumbnails": THUMBNAILS_AT_ONCE}
_FINISHED_ON_CLOSE = ("store", "export", "record")
_INTERVAL_SECONDS = 0.1
_POLLS_FOR_A_BUSY_FOLDER = 10


class Tasks:
    """Results wait until `deliver`, so work can start before any event loop exists."""

    def __init__(self) -> None:
        self.wake: Callable[[], object] = lambda: None  # asks for `deliver`, from any thread
        self._lanes = {
            lane: ThreadPoolExecutor(_THREADS.get(lane, 1), f"culens-{lane}")
            for lane in get_args(Lane)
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
        is_given_up: Callable[[], bool] | None = None,
    ) -> Future[Value]:
        """`done` or `failed` runs on the document's thread. Other lanes may await the future.

        With `is_given_up`, work in strips fails early once that is true, or the tasks are closed.
        """
        if self._closed:
            return Future()
        if is_given_up:
            context = copy_context()
            context.run(is_cancelled.set, lambda: self._closed or is_given_up())
            work = partial(context.run, work)

        def finish(future: Future[Value]) -> None:
            self._under_way -= 1
            if (error := future.exception()) is None:
                done(future.result())
            else:
                failed(message_of(error))

        self._under_way += 1
        future = self._lanes[lane].submit(work)
        future.add_done_callback(lambda ended: self.post(partial(finish, ended)))
        return future

    def start(self, lane: Lane, work: Callable[[], object]) -> None:
        """For work that only fills a cache. Safe to use from any thread."""
        with suppress(RuntimeError):  # it has closed
            self._lanes[lane].submit(work)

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


class _Watch:
    def __init__(self, paths: Callable[[], Iterable[Path]]) -> None:
        self._paths = paths
        self._reported = self._seen = {path: stamp_of(path) for path in paths()}
        self._polls = 0

    def changes(self) -> set[Path]:
        """Changed paths, once stable for two polls. An unstable folder counts every second."""
        now, self._polls = {path: stamp_of(path) for path in self._paths()}, self._polls + 1
        is_overdue = self._polls % _POLLS_FOR_A_BUSY_FOLDER == 0
        changed = {
            path
            for path, stamp in now.items()
            if self._reported.get(path, ()) != stamp
            and (self._seen.get(path, ()) == stamp or (is_overdue and os.path.isdir(path)))  # noqa: PTH112
        }
        self._reported = {path: self._reported[path] for path in now.keys() & self._reported.keys()}
        self._reported |= {path: now[path] for path in changed}
        self._seen = now
        return changed


class Poller:
    """Notices changes on the disk by polling.

    The system's own notifications stop when a file or folder is replaced, do not come from network
    drives, and flood the window when another program fills a folder. Qt cannot even ask for them
    about a name that is not Unicode.
    """

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._watches: tuple[tuple[_Watch, Callable[[set[Path]], object]], ...] = ()
        self._closed = threading.Event()

    def watch(
        self, paths: Callable[[], Iterable[Path]], changed: Callable[[set[Path]], object]
    ) -> None:
        """`paths` is called on the poller's thread, and `changed` on the document's.

        A path that joins later counts as changed, since it may have changed before its first poll.
        """
        if not self._watches:
            threading.Thread(target=self._run, name="culens-poller", daemon=True).start()
        self._watches += ((_Watch(paths), changed),)

    def close(self) -> None:
        self._closed.set()
        self._watches = ()

    def _run(self) -> None:
        while not self._closed.wait(_INTERVAL_SECONDS):
            for watch, changed in self._watches:
                with suppress(OSError):  # a folder went while it was listed
                    if paths := watch.changes():
                        self._tasks.post(partial(changed, paths))
