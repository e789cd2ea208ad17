"""Notices changes on the disk by polling.

The system's own notifications stop when a file or folder is replaced, do not come from network
drives, and flood the window when another program fills a folder. Qt cannot even ask for them about
a name that is not Unicode.
"""

import os
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from culens.files.stamps import stamp_of
from culens.session.tasks import Tasks

_INTERVAL_SECONDS = 0.1
_POLLS_FOR_A_BUSY_FOLDER = 10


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
            self._poll()

    def _poll(self) -> None:
        for watch, changed in self._watches:
            try:
                paths = watch.changes()
            except OSError:  # a folder went while it was listed
                continue
            if paths:
                self._tasks.post(partial(changed, paths))
