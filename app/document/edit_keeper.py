"""Keeps each image's stack in step with its saved edit, which other windows may change too.

All reading and writing goes through the task lane `store`, and so happens in order.
"""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

from culens.document.develop import or_developed
from culens.document.editor import Editor
from culens.document.history import History
from culens.document.notices import Notifier
from culens.document.pin import Pin
from culens.document.storage.edits import Saved, read_saved, save_edits
from culens.document.storage.merging import Records
from culens.document.storage.presets import records_of
from culens.document.tasks import Tasks
from culens.errors import FileError
from culens.stack import Stack, Step


class _Edit:
    """One image's edit as this window knows it."""

    def __init__(self, path: Path, saved: Saved) -> None:
        self.path, self.history = path, History(saved.stack)
        self.started = 0  # the number of reads and writes so far
        self.take(saved)

    def take(self, saved: Saved) -> None:
        """Only while no write is under way, since that sets `base` on another thread."""
        self.taken = saved  # the last that came from the disk
        self.base = saved.records  # the last that was read or written: the base of a merge
        self.requested: Records | None = records_of(saved.stack)  # None after a failed write


class EditKeeper:
    def __init__(self, editor: Editor, pin: Pin, tasks: Tasks, notifier: Notifier) -> None:
        self._editor, self._pin, self._tasks, self._notifier = editor, pin, tasks, notifier
        self._open: _Edit | None = None  # None for an image without a file
        self._edited: dict[Path, _Edit] = {}  # images edited in this window, kept for their undo
        self._expected: dict[Path, str] = {}  # this window's own changes to saved edits, by label
        editor.committed.connect(self._on_committed)

    def turn_to(self, path: Path | None, saved: Saved | None, pinned: Stack) -> None:
        """Gives the editor that image's history. The caller emits the editor's `changed`."""
        self._pin.take_back()
        self._open = None
        if path:
            self._open = self._edited.get(path) or _Edit(path, saved or Saved([], ()))
        self._pin.has_file = path is not None
        self._pin.lend(pinned, self._open.history if self._open else History())
        if path in self._edited:
            self.reload()

    def reload(self) -> None:
        """Takes up what another window or a command has made of the saved edit."""
        if edit := self._open:
            self._run(edit, lambda: read_saved(edit.path), lambda saved: self._take_up(edit, saved))

    @contextmanager
    def changing(self, paths: Collection[Path], label: str) -> Iterator[None]:
        """Around queueing a task that may change these saved edits, which then raises no notice."""
        known = self._edited.keys() | ({self._open.path} if self._open else set())
        self._expected |= dict.fromkeys(known.intersection(paths), label)
        yield
        if self._open and self._open.path in paths:
            self.reload()

    def save(self) -> None:
        """Writes nothing if the stack is saved already, or is a pinned one not yet changed here."""
        if not (edit := self._open) or self._pin.is_lent:
            return
        self._edited[edit.path] = edit
        stack = self._editor.history.stack
        if (records := records_of(stack)) == edit.requested:
            return

        def work() -> Saved:
            saved = save_edits(edit.path, stack, edit.base)
            edit.base = records
            return saved

        def done(saved: Saved | None) -> None:
            self._notifier.settled.emit("saving")
            self._take_up(edit, saved)

        def failed(message: str) -> None:
            edit.requested = None
            self._notifier.complain(
                f"Your edits will not be remembered: {message}. Save them as a preset.", "saving"
            )

        edit.requested = records
        self._run(edit, work, done, failed)

    def check_saved(self) -> Future[bool] | None:
        """Saves the edit. The future is False if the disk had changes that the stack lacks."""
        self.save()
        if not (edit := self._open):
            return None
        known = edit.taken

        def work() -> bool:
            with suppress(FileError):  # an export leaves an unreadable edit alone anyway
                return read_saved(edit.path).records == edit.base and known is edit.taken
            return True

        return self._tasks.run("store", work)

    def note_replaced(self, path: Path, applied: Stack) -> None:
        """The file now holds a stack's result, so neither undo nor the pin may bring that back."""
        edit = self._open if self._open and self._open.path == path else self._edited.get(path)
        if edit is None:
            return
        if edit is self._open:
            self._editor.end_drag()
            self._pin.take_back()
            self._show(edit)
            self._pin.set(False)

        def start_afresh(saved: Saved | None) -> None:
            if saved:
                edit.take(saved)
                edit.history = History(saved.stack)
            elif applied and edit.history.stack == applied:  # the edit could not be saved
                edit.history = History(tuple(step for step in applied if not step.enabled))
            if edit is self._open and not self._editor.dragging:
                self._show(edit)

        self._run(edit, lambda: read_saved(path), start_afresh)

    def all_steps(self) -> set[Step]:
        """Those of the stack, and all that undo or another image would bring back."""
        histories = (self._editor.history, *(edit.history for edit in self._edited.values()))
        return {*self._editor.stack}.union(*(history.steps() for history in histories))

    def rewrite_steps(self, change: Callable[[Step], Step]) -> None:
        before = self._editor.stack
        for edit in self._edited.values():
            edit.history.rewrite(change)
        self._editor.rewrite(change)
        if self._editor.stack != before:
            self.save()
        self._editor.report_placeholders()

    def _on_committed(self) -> None:
        was_lent, self._pin.is_lent = self._pin.is_lent, False
        own = self._open and self._open.requested
        if was_lent and own and own != records_of(self._editor.stack):
            self._notifier.say(
                "This stack has replaced the image's own edits. Undo brings them back.", "pinning"
            )
        self.save()

    def _take_up(self, edit: _Edit, saved: Saved | None) -> None:
        is_open = edit is self._open
        label = self._expected.get(edit.path)
        if saved is None or (is_open and self._editor.dragging):  # the drag's own save will merge
            return
        lent = self._pin.take_back() if is_open else ()
        edit.take(saved := or_developed(saved, edit.path))
        edit.history.push(saved.stack, label or "Change Made Elsewhere")
        if is_open:
            self._show(edit, lent)
            self._editor.report_placeholders()
        if is_open and not label:
            self._notifier.say(
                "This image's edit was changed in another window or by a command, and the stack "
                "has taken that up. Of two values for one setting, one is kept switched off.",
                "merging",
            )

    def _show(self, edit: _Edit, lent: Stack = ()) -> None:
        self._pin.lend(lent, edit.history)
        self._editor.changed.emit()

    def _run(
        self,
        edit: _Edit,
        work: Callable[[], Saved],
        done: Callable[[Saved | None], object],
        failed: Callable[[str], object] = lambda message: None,
    ) -> None:
        """`done` gets the saved edit if that has changes which this window lacks, else None."""
        number = edit.started = edit.started + 1

        def finish(saved: Saved) -> None:
            # A later read or write sees the same changes, and reports them then.
            done(saved if number == edit.started and saved.records != edit.base else None)
            if number == edit.started:
                self._expected.pop(edit.path, None)

        self._tasks.run("store", work, finish, failed)
