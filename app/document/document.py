"""The open image and its stack."""

from collections.abc import Callable
from pathlib import Path

from culens.document.editor import Editor
from culens.document.edits import save_edits
from culens.document.events import Event, Notice
from culens.document.history import History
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
        self._histories: dict[Path, History] = {}  # of the images edited since the start
        self.editor.adopt(History(stack))
        self.editor.committed.connect(self._save_edits)
        self.editor.committed.connect(self._settle_steps)
        self.editor.committed.connect(lambda: self.settled.emit("editing"))
        self.editor.refused.connect(lambda message: self.say(message, "editing"))

    def show(self, image: Image, title: str, path: Path | None = None, saved: Stack = ()) -> None:
        """Turns to another image, which need not have a file."""
        self.editor.end_drag()
        carried = self.editor.stack if self.pinned or self.image is None else ()
        self._take_back_lent_stack()
        history = self._histories.get(path, History(saved)) if path else History()
        self._lent = bool(carried) and carried != history.stack
        if self._lent:
            history.push(carried, "Pinned Stack")
        self.image, self.title, self.path = image, title, path
        self.editor.adopt(history)
        self.image_changed.emit()
        self.editor.changed.emit()
        self.turned.emit()
        self._report_unusable_steps()

    def update(self, image: Image) -> None:
        """Takes new pixels of the same image, such as its next frame, and keeps the stack."""
        self.image = image
        self.image_changed.emit()

    def traits_before(self, index: int) -> Traits | None:
        """Of a step's input, unless there is no image or an earlier step fails."""
        if self.image is None:
            return None
        try:
            return result_traits(self.editor.stack[:index], traits_of(self.image))
        except CulensError:
            return None

    def set_pinned(self, pinned: bool) -> None:
        self.pinned = pinned
        if self._lent and not pinned:
            self.editor.undo()
            if self.editor.stack:
                self.say("This image's own edits are back. Redo returns to the pinned stack.")
            else:
                self.editor.redo()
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

    def forget_edits(self, path: Path) -> None:
        """For a file that now holds their result, to which they must not apply again."""
        self._histories[path] = History()
        self._store(path, ())
        if path == self.path:
            self._lent = False
            self.editor.adopt(self._histories[path])
            self.editor.changed.emit()
            self.set_pinned(False)

    def stored_steps(self) -> set[Step]:
        """Of this stack, and of all that undo or another image would bring back."""
        return {*self.editor.stack}.union(
            *(history.steps() for history in (self.editor.history, *self._histories.values()))
        )

    def rewrite_steps(self, change: Callable[[Step], Step]) -> None:
        for history in self._histories.values():
            history.rewrite(change)
        self.editor.rewrite(change)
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

    def _take_back_lent_stack(self) -> None:
        if self._lent:
            self.editor.history.forget_last()

    def _save_edits(self) -> None:
        self._lent = False
        if self.path:
            self._histories[self.path] = self.editor.history
            self._store(self.path, self.editor.stack)

    def _store(self, path: Path, stack: Stack) -> None:
        self.tasks.run(
            "store",
            lambda: save_edits(path, stack),
            lambda _: self.settled.emit("saving"),
            lambda message: self.complain(
                f"Your edits will not be remembered: {message}. Save them as a preset.", "saving"
            ),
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
