"""Rating, deleting and pasting onto pictures. Each is one step of undo, whatever their number."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from culens.document.browser import Browser
from culens.document.develop import or_developed
from culens.document.document import Document
from culens.document.events import Event
from culens.document.history import MOST_UNDOS, History
from culens.document.pasting import pasted
from culens.document.shoot import Shoot
from culens.document.storage.edits import Saved, read_saved, save_edits
from culens.errors import FileError
from culens.stack import Stack

Done = dict[Path, Any]  # for each picture that was changed, what it takes to change it back


class Trash(Protocol):
    """Both raise FileError."""

    def put(self, path: Path) -> Path: ...

    def take_back(self, trashed: Path, path: Path) -> None: ...


@dataclass(eq=False)
class _Change:
    """`apply` and `revert` work on one picture, in the background."""

    label: str
    paths: Sequence[Path]
    apply: Callable[[Path], Any]
    revert: Callable[[Path, Any], object]
    ended: Callable[[Done, bool], object]  # with whether it was applied, and not reverted
    done: Done


class Culling:
    """Undo takes back the later of a change made here and one to the open picture's stack."""

    def __init__(self, document: Document, browser: Browser, shoot: Shoot) -> None:
        self.changed: Event[[]] = Event()  # what undo, redo or paste would do
        self.edited: Event[[Collection[Path]]] = Event()  # their saved edits have changed
        self.copied: Stack | None = None
        self._document, self._browser, self._shoot = document, browser, shoot
        self._past: list[_Change] = []
        self._undone: list[_Change] = []
        self._later_edits: WeakKeyDictionary[History, int] = WeakKeyDictionary()
        self._step = 1  # what the next commit adds to those
        document.editor.committed.connect(self._on_committed)

    @property
    def undo_label(self) -> str | None:
        history = self._document.editor.history
        return (
            self._past[-1].label
            if self._past and not self._later_edits.get(history)
            else history.undo_label
        )

    @property
    def redo_label(self) -> str | None:
        return self._undone[-1].label if self._undone else self._document.editor.history.redo_label

    def undo(self) -> None:
        editor = self._document.editor
        editor.end_drag()
        if self._past and not self._later_edits.get(editor.history):
            self._undone.append(change := self._past.pop())
            self._run(change, is_forward=False)
            self._document.say(f"Undone: {change.label}.", "culling")
        else:
            self._step = -1
            editor.undo()
            self._step = 1

    def redo(self) -> None:
        if self._undone:
            self._past.append(change := self._undone.pop())
            self._run(change, is_forward=True)
        else:
            self._document.editor.redo()

    def rate(self, paths: Sequence[Path], rating: int) -> None:
        from culens.files.sidecars import rating_of, set_rating  # not before the first picture

        def apply(path: Path) -> int:
            before = rating_of(path)
            set_rating(path, rating)
            return before

        def ended(done: Done, is_forward: bool) -> None:
            self._shoot.confirm(dict.fromkeys(paths, rating) if is_forward else done, done)

        self._shoot.foresee(dict.fromkeys(paths, rating))
        self._start(
            f"{'Reject' if rating < 0 else 'Rate'} {_counted(paths)}",
            paths,
            apply,
            set_rating,
            ended,
        )

    def delete(self, paths: Sequence[Path], trash: Trash) -> None:
        """Their saved edits stay, for the day that they come back."""
        from culens.files.sidecars import own_sidecars

        def apply(path: Path) -> dict[Path, Path]:
            places: dict[Path, Path] = {}
            try:
                for each in path, *own_sidecars(path):
                    places[each] = trash.put(each)
            except FileError:
                revert(path, places)
                raise
            return places

        def revert(path: Path, places: dict[Path, Path]) -> None:
            for each, trashed in places.items():
                trash.take_back(trashed, each)

        def ended(done: Done, is_forward: bool) -> None:
            if is_forward:
                self._browser.leave_out(done)
            else:
                self._browser.take_in(list(done), listed)
            if done and is_forward:
                self._document.say(
                    f"Moved {_counted(list(done))} to the trash. Undo brings it back.", "culling"
                )

        listed = self._browser.playlist.listed
        self._start(f"Delete {_counted(paths)}", paths, apply, revert, ended)

    def copy(self, path: Path | None) -> None:
        """None is an image without a file."""
        document = self._document

        def keep(stack: Stack) -> None:
            self.copied = stack
            document.say(f"Copied the edit: {len(stack)} step{'s' * (len(stack) != 1)}.", "culling")
            self.changed.emit()

        if path in (None, document.path):
            keep(document.editor.stack)
        elif path:
            failed = partial(document.complain, topic="culling")
            document.tasks.run(
                "store", lambda: or_developed(read_saved(path), path).stack, keep, failed
            )

    def paste(self, paths: Sequence[Path], chosen: Collection[int] | None = None) -> None:
        """Without paths it goes onto the open image, which has no file."""
        editor, copied = self._document.editor, self.copied or ()
        editor.end_drag()
        if not paths:
            editor.set_stack(pasted(editor.stack, copied, chosen), "Paste the Edit")
            return

        def apply(path: Path) -> tuple[Saved, Saved]:
            before = read_saved(path)
            stack = pasted(or_developed(before, path).stack, copied, chosen)
            return before, save_edits(path, stack, before.records)

        def revert(path: Path, change: tuple[Saved, Saved]) -> None:
            save_edits(path, change[0].stack, change[1].records)

        def ended(done: Done, is_forward: bool) -> None:
            self._shoot.forget(done)
            self.edited.emit(done)
            if is_forward and len(done) > 1:
                self._document.say(f"Pasted the edit onto {_counted(list(done))}.", "culling")

        self._start(f"Paste onto {_counted(paths)}", paths, apply, revert, ended)

    def _start(
        self,
        label: str,
        paths: Sequence[Path],
        apply: Callable[[Path], Any],
        revert: Callable[[Path, Any], object],
        ended: Callable[[Done, bool], object],
    ) -> None:
        if paths:
            self._past = [
                *self._past[1 - MOST_UNDOS :],
                _Change(label, paths, apply, revert, ended, {}),
            ]
            self._undone = []
            self._later_edits.clear()
            self._run(self._past[-1], is_forward=True)

    def _run(self, change: _Change, is_forward: bool) -> None:
        """A picture that fails stops nothing."""
        document = self._document

        def work() -> tuple[Done, list[str]]:
            done, errors = {}, []
            for path in change.paths if is_forward else list(change.done):
                try:
                    if is_forward:
                        done[path] = change.done[path] = change.apply(path)
                    else:
                        change.revert(path, change.done[path])
                        done[path] = change.done.pop(path)
                except FileError as error:
                    errors.append(str(error))
            return done, errors

        def finished(outcome: tuple[Done, list[str]]) -> None:
            done, errors = outcome
            if is_forward and not done and change in self._past:
                self._past.remove(change)
            change.ended(done, is_forward)
            if errors:
                more = f"\nand {len(errors) - 1} more" * (len(errors) > 1)
                document.complain(errors[0] + more, "culling")
            self.changed.emit()

        document.settled.emit("culling")
        with document.edits.changing(change.paths, change.label):
            document.tasks.run("store", work, finished, lambda message: finished(({}, [message])))
        self.changed.emit()

    def _on_committed(self) -> None:
        history, document = self._document.editor.history, self._document
        self._later_edits[history] = max(self._later_edits.get(history, 0) + self._step, 0)
        self._undone = []
        self.changed.emit()
        if path := document.path:

            def saved(_: None) -> None:
                self._shoot.forget([path])
                self.edited.emit([path])

            document.tasks.run("store", lambda: None, saved)


def _counted(paths: Sequence[Path]) -> str:
    return paths[0].name if len(paths) == 1 else f"{len(paths):,} pictures"
