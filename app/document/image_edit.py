"""One image's edit as a window knows it, kept in step with the saved one."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from culens.document.edits import Saved, read_saved, save_edits
from culens.document.history import History
from culens.document.merging import Records
from culens.document.presets import records_of
from culens.document.tasks import Tasks
from culens.errors import FileError
from culens.stack import Stack


class ImageEdit:
    """All reading and writing goes through the lane `store`, in order."""

    def __init__(self, path: Path, saved: Saved, tasks: Tasks) -> None:
        self.path, self.history = path, History(saved.stack)
        self._tasks = tasks
        self._base = saved.records  # what this window last took from the disk or gave to it
        self._asked: Records | None = records_of(saved.stack)  # None after a failure
        self._taken = saved  # the last that came from the disk
        self._pending = 0

    def save(
        self, stack: Stack, done: Callable[[Saved | None], object], failed: Callable[[str], object]
    ) -> None:
        """Unless it is saved already. `done` is told as by `look`."""
        records = records_of(stack)
        if records == self._asked:
            return

        def work() -> Saved:
            saved = save_edits(self.path, stack, self._base)
            self._base = records
            return saved

        def give_up(message: str) -> None:
            self._asked = None
            failed(message)

        self._asked = records
        self._run(work, done, give_up)

    def would_replace(self, stack: Stack) -> bool:
        return bool(self._asked) and self._asked != records_of(stack)

    def look(self, done: Callable[[Saved | None], object]) -> None:
        """`done` gets the saved edit if that has changes which this window lacks, else None."""
        self._run(lambda: read_saved(self.path), done, lambda message: None)

    def is_current(self) -> Future[bool]:
        known = self._taken

        def work() -> bool:
            with suppress(FileError):  # one that cannot be read is not applied or retired either
                return read_saved(self.path).records == self._base and known is self._taken
            return True

        return self._tasks.run("store", work)

    def take(self, saved: Saved) -> None:
        """Only from within `done`."""
        self._taken, self._base, self._asked = saved, saved.records, records_of(saved.stack)

    def _run(
        self,
        work: Callable[[], Saved],
        done: Callable[[Saved | None], object],
        failed: Callable[[str], object],
    ) -> None:
        def finish(saved: Saved) -> None:
            self._pending -= 1
            # A later save merges again, and tells of it then.
            done(saved if not self._pending and saved.records != self._base else None)

        def fail(message: str) -> None:
            self._pending -= 1
            failed(message)

        self._pending += 1
        self._tasks.run("store", work, finish, fail)
