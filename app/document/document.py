"""The open image and its stack."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from culens.document.editor import Editor
from culens.document.edits import Saved
from culens.document.events import Event, Notice
from culens.document.history import History
from culens.document.image_edit import ImageEdit
from culens.document.presets import read_preset, save_preset
from culens.document.tasks import Tasks
from culens.document.unusable import problems_of
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.errors import CulensError
from culens.filters.framework.traits import Traits
from culens.image import Image
from culens.stack import Stack, Step


class Document:
    """Belongs to one thread, which it never makes wait for a file.

    A pinned stack is only lent to the next image: its own saved edits stay until the user changes
    the stack there, and undo brings them back.
    """

    def __init__(self, stack: Stack = ()) -> None:
        """A given stack starts pinned."""
        self.image_changed: Event[[]] = Event()
        self.turned: Event[[]] = Event()  # to another image, after `image_changed`
        self.pin_changed: Event[[]] = Event()
        self.noticed: Event[[Notice]] = Event()
        self.settled: Event[[str]] = Event()  # notices of this topic no longer hold
        self.tasks = Tasks()
        self.editor = Editor()
        self.image: Image | None = None
        self.path: Path | None = None
        self.title = ""
        self.pinned = bool(stack)
        self._lent = False
        self._edit: ImageEdit | None = None
        self._edited: dict[Path, ImageEdit] = {}  # since the start
        self.editor.adopt(History(stack))
        self.editor.committed.connect(self._on_committed)
        self.editor.committed.connect(self._settle_steps)
        self.editor.committed.connect(lambda: self.settled.emit("editing"))
        self.editor.refused.connect(lambda message: self.say(message, "editing"))

    def show(
        self, image: Image, title: str, path: Path | None = None, saved: Saved | None = None
    ) -> None:
        """Turns to another image, which need not have a file."""
        self.editor.end_drag()
        carried = self.editor.stack if self.pinned or self.image is None else ()
        self._take_back_lent_stack()
        self._edit = None
        if path:
            self._edit = self._edited.get(path) or ImageEdit(
                path, saved or Saved([], ()), self.tasks
            )
        self.image, self.title, self.path = image, title, path
        self._adopt(self._edit.history if self._edit else History(), carried)
        if path in self._edited:
            self.follow_saved()
        self.image_changed.emit()
        self.editor.changed.emit()
        self.turned.emit()
        self._report_unusable_steps()

    def update(self, image: Image) -> None:
        """Takes new pixels of the same image, such as its next frame, and keeps the stack."""
        self.image = image
        self.image_changed.emit()

    def entering_traits(self) -> Iterator[Traits]:
        """Of each step's input and then of the result, as far as the steps can run."""
        if self.image is None:
            return
        yield (traits := traits_of(self.image))
        with contextlib.suppress(CulensError):
            for step in self.editor.stack:
                yield (traits := result_traits((step,), traits))

    def set_pinned(self, pinned: bool) -> None:
        self.pinned = pinned
        if self._lent and not pinned and self._edit:
            self.editor.undo()
            own = "own edits are back" if self.editor.stack else "stack is empty again"
            self.say(f"This image's {own}. Redo returns to the pinned stack.", "pinning")
        self.pin_changed.emit()

    def apply_preset(self, path: Path) -> None:
        def loaded(stack: Stack) -> None:
            self.settled.emit("preset")
            self.editor.end_drag()
            self.editor.set_stack(stack, "Apply Preset")
            self._report_unusable_steps()

        self.tasks.run("store", lambda: read_preset(path), loaded, self._preset_failed)

    def save_preset(self, path: Path) -> None:
        stack = self.editor.stack
        self.tasks.run(
            "store",
            lambda: save_preset(path, stack),
            lambda _: self.say(f"Saved the preset {path.stem}.", "preset"),
            self._preset_failed,
        )

    def follow_saved(self) -> None:
        """Takes up what another window or a command has made of the saved edit."""
        if edit := self._edit:
            edit.look(partial(self._take_up, edit))

    def save_edit(self) -> None:
        """Unless the stack is only lent. Nothing is written where the saved edit is the same."""
        if not (edit := self._edit) or self._lent:
            return

        def done(saved: Saved | None) -> None:
            self.settled.emit("saving")
            self._take_up(edit, saved)

        def failed(message: str) -> None:
            self.complain(
                f"Your edits will not be remembered: {message}. Save them as a preset.", "saving"
            )

        self._edited[edit.path] = edit
        edit.save(self.editor.history.stack, done, failed)

    def check_saved(self) -> Future[bool] | None:
        """Saves the edit. The future says whether this window knows all that is saved."""
        self.save_edit()
        return self._edit.is_current() if self._edit else None

    def note_replaced(self, path: Path, applied: Stack) -> None:
        """The file now holds a stack's result, so neither undo nor the pin may bring that back."""
        edit = self._edit if path == self.path else self._edited.get(path)
        if edit is None:
            return
        if edit is self._edit:
            self.editor.end_drag()
            self._take_back_lent_stack()
            self._adopt(edit.history)
            self.editor.changed.emit()
            self.set_pinned(False)

        def start_afresh(saved: Saved | None) -> None:
            if saved:
                edit.take(saved)
                edit.history = History(saved.stack)
            elif applied and edit.history.stack == applied:  # it could not be saved
                edit.history = History(tuple(step for step in applied if not step.enabled))
            if edit is self._edit and not self.editor.dragging:
                self._adopt(edit.history)
                self.editor.changed.emit()

        edit.look(start_afresh)

    def amend(self, stack: Stack, label: str) -> None:
        """A change that the program makes, which does not make a lent stack the image's own."""
        if self._lent:
            self._take_back_lent_stack()
            self._adopt(self.editor.history, stack)
            self.editor.changed.emit()
        else:
            self.editor.set_stack(stack, label)

    def stored_steps(self) -> set[Step]:
        """Of this stack, and of all that undo or another image would bring back."""
        histories = (self.editor.history, *(edit.history for edit in self._edited.values()))
        return {*self.editor.stack}.union(*(history.steps() for history in histories))

    def rewrite_steps(self, change: Callable[[Step], Step]) -> None:
        before = self.editor.stack
        for edit in self._edited.values():
            edit.history.rewrite(change)
        self.editor.rewrite(change)
        if self.editor.stack != before:
            self.save_edit()
        self._report_unusable_steps()

    def say(self, text: str, topic: str = "") -> None:
        self.noticed.emit(Notice(text, topic=topic))

    def complain(self, text: str, topic: str = "") -> None:
        self.noticed.emit(Notice(text, is_error=True, topic=topic))

    def close(self) -> None:
        """Returns when all edits and exports are on the disk."""
        self.editor.changed.disconnect_all()
        self.editor.end_drag()
        self.tasks.close()

    def _adopt(self, history: History, lent: Stack = ()) -> None:
        """The caller announces the change."""
        self._lent = bool(lent) and lent != history.stack
        if self._lent:
            history.push(lent, "Pinned Stack")
        self.editor.adopt(history)

    def _take_back_lent_stack(self) -> None:
        if self._lent:
            self._lent = False
            self.editor.history.forget_last()

    def _on_committed(self) -> None:
        was_lent, self._lent = self._lent, False
        if was_lent and self._edit and self._edit.would_replace(self.editor.stack):
            self.say(
                "This stack has replaced the image's own edits. Undo brings them back.", "pinning"
            )
        self.save_edit()

    def _take_up(self, edit: ImageEdit, saved: Saved | None) -> None:
        is_shown = edit is self._edit
        if saved is None or (is_shown and self.editor.dragging):  # the drag's own save will merge
            return
        lent = self.editor.stack if is_shown and self._lent else ()
        if is_shown:
            self._take_back_lent_stack()
        edit.take(saved)
        edit.history.push(saved.stack, "Change Made Elsewhere")
        if is_shown:
            self._adopt(edit.history, lent)
            self.editor.changed.emit()
            self._report_unusable_steps()
            self.say(
                "This image's edit was changed in another window or by a command, and the stack "
                "has taken that up. Of two values for one setting, one is kept switched off.",
                "merging",
            )

    def _preset_failed(self, message: str) -> None:
        self.complain(message, "preset")

    def _settle_steps(self) -> None:
        if not problems_of(self.editor.stack):
            self.settled.emit("steps")

    def _report_unusable_steps(self) -> None:
        if problems := problems_of(self.editor.stack):
            self.complain(f"Kept in the stack, but left out of the picture: {problems[0]}", "steps")
        self._settle_steps()
