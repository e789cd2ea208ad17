"""Notices changes on the disk by looking.

The system's own notices stop when a file or folder is replaced, do not come from network drives,
and flood the window when another program fills a folder. Qt cannot even ask for them about a name
that is not Unicode.
"""

import os
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from culens.document.tasks import Tasks
from culens.files.stamps import stamp_of

_INTERVAL_SECONDS = 0.1
_MOST_RESTLESS_LOOKS = 10


class _Watch:
    def __init__(self, paths: Callable[[], Iterable[Path]]) -> None:
        self._paths = paths
        self._told = self._seen = {path: stamp_of(path) for path in paths()}
        self._looks = 0

    def changes(self) -> set[Path]:
        """A file counts once it has come to rest. A folder that never does counts now and then."""
        now, self._looks = {path: stamp_of(path) for path in self._paths()}, self._looks + 1
        is_overdue = self._looks % _MOST_RESTLESS_LOOKS == 0
        changed = {
            path
            for path, stamp in now.items()
            if self._told.get(path, ()) != stamp
            and (self._seen.get(path, ()) == stamp or (is_overdue and os.path.isdir(path)))  # noqa: PTH112
        }
        self._told = {path: self._told[path] for path in now.keys() & self._told.keys()}
        self._told |= {path: now[path] for path in changed}
        self._seen = now
        return changed


class Watcher:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._watches: tuple[tuple[_Watch, Callable[[set[Path]], object]], ...] = ()
        self._closed = threading.Event()

    def watch(
        self, paths: Callable[[], Iterable[Path]], changed: Callable[[set[Path]], object]
    ) -> None:
        """`paths` is asked on another thread, and `changed` told on the document's.

        A path that joins later counts as changed, since it may have before the first look.
        """
        if not self._watches:
            threading.Thread(target=self._run, name="culens-watcher", daemon=True).start()
        self._watches += ((_Watch(paths), changed),)

    def close(self) -> None:
        self._closed.set()
        self._watches = ()

    def _run(self) -> None:
        while not self._closed.wait(_INTERVAL_SECONDS):
            self._look()

    def _look(self) -> None:
        for watch, changed in self._watches:
            try:
                paths = watch.changes()
            except OSError:  # a folder went while it was listed
                continue
            if paths:
                self._tasks.post(partial(changed, paths))
