"""Keeps each image's stack in step with its saved edit, which other windows may change too.

All reading and writing goes through the task lane `store`, and so happens in order. Each task
first looks for the picture, since another program may have renamed or rewritten its file.
"""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path

from culens.edit.step import Stack, Step
from culens.library.develop import or_developed
from culens.library.edits import (
    Saved,
    carry_over,
    former_edit,
    read_saved,
    save_edits,
    saved_form,
)
from culens.library.merging import Records
from culens.library.pictures import Picture, moved_along
from culens.library.presets import with_files, with_record_files
from culens.model.errors import FileError
from culens.session.editor import Editor
from culens.session.events import Event
from culens.session.history import Edit
from culens.session.notices import Notifier
from culens.session.pin import Pin
from culens.session.tasks import Tasks

_OFFER = "former edit"


class FileEdit(Edit):
    """The edit of a picture that has a file, as this window knows it."""

    def __init__(self, picture: Picture, saved: Saved) -> None:
        super().__init__(saved.stack)
        self.path = picture.path
        self.picture = picture  # set in the store lane, so it may be ahead of `path`
        self.is_carried = False  # to a rewritten file, and not changed since
        self.started = 0  # the number of reads and writes so far
        self.take(saved)

    def take(self, saved: Saved) -> None:
        """Only while no write is under way, since that sets `base` on another thread."""
        self.taken = saved  # the last that came from the disk
        self.base = saved.records  # the last that was read or written: the base of a merge
        self.requested: Records | None = saved_form(saved.stack)  # None after a failed write

    def follow(self, is_shown: bool) -> None:
        """In the store lane. A file that is rewritten while it is shown keeps its edit."""
        old = self.picture
        if (found := old.find()) is None and is_shown:
            found = rewritten if (rewritten := Picture(old.path)).stamp else None
            if found:
                with suppress(FileError):  # the next change says why it cannot be saved
                    # The old picture may come back. A program's every next frame does not.
                    carry_over(old, found, keeps_old=not self.is_carried)
                self.is_carried = True
        if found:
            self.move_to(found)

    def move_to(self, picture: Picture) -> None:
        """In the store lane."""
        if (folder := self.picture.path.parent) != picture.path.parent:
            moved = moved_along(folder, picture.path.parent)
            self.base = [with_record_files(record, moved) for record in self.base]
        self.picture = picture


class EditKeeper:
    def __init__(self, editor: Editor, pin: Pin, tasks: Tasks, notifier: Notifier) -> None:
        self.moved: Event[[Path, Path]] = Event()  # the open picture's file, from and to
        self.saved: Event[[Path]] = Event()
        self._editor, self._pin, self._tasks, self._notifier = editor, pin, tasks, notifier
        self._open: FileEdit | None = None  # None for an image without a file
        # Those changed in this window, which undo may need and whose saving may have failed.
        self._edited: dict[object, list[FileEdit]] = {}
        editor.committed.connect(self._on_committed)
        editor.put_elsewhere.connect(self._save)

    @property
    def shown(self) -> FileEdit | None:
        return self._open

    def turn_to(self, picture: Picture | None, saved: Saved | None, pinned: Stack) -> None:
        """Gives the editor that image's edit. The caller emits the editor's `changed`."""
        self._pin.take_back()
        if not self._open:  # nothing leads back to an image without a file
            self._editor.history.forget_edit(self._editor.edit)
        self._notifier.settled.emit(_OFFER)
        known = edit = self.known(picture) if picture else None
        if picture and not known:
            edit = FileEdit(picture, saved or Saved([], ()))
        self._open = edit
        self._pin.has_file = picture is not None
        self._pin.lend(pinned, edit or Edit())
        if known and picture:
            self._tasks.run("store", partial(known.move_to, picture))
            self._follow_path(known, picture.path)
        if edit:
            self._run(edit, partial(self._take_up, edit, pinned=pinned))
            self._tasks.run("store", partial(self._examine, edit), partial(self._offer, edit))

    def known(self, picture: Picture) -> FileEdit | None:
        """The edit of that picture, if it is open or was changed in this window."""
        places = picture.stamp, picture.path
        edits = [self._open, *(edit for place in places for edit in self._edited.get(place, ()))]
        for is_same in Picture.is_same_file, Picture.is_retagged:
            if found := next(
                (each for each in edits if each and is_same(each.picture, picture)), None
            ):
                return found
        return None

    def keep(self, picture: Picture, saved: Saved) -> FileEdit:
        """For a picture whose saved edit this window has just made into that."""
        if edit := self.known(picture):
            self._tasks.run("store", partial(edit.move_to, picture))
            if edit is self._open:
                self._editor.end_drag()
            lent = self._pin.take_back() if edit is self._open else ()
            edit.started += 1  # an earlier read is out of date
            edit.take(saved)
            edit.stack = saved.stack
            if edit is self._open:
                self._show(edit, lent)
        self._remember(edit := edit or FileEdit(picture, saved))
        return edit

    def reload(self, then: Callable[[], object] = lambda: None) -> None:
        """Follows the open picture, and takes up what others have made of its saved edit."""
        if edit := self._open:
            self._run(edit, partial(self._take_up, edit))
        self._tasks.run("store", lambda: None, lambda _: then())

    def save(self) -> None:
        """Writes nothing if the stack is saved already, or is a pinned one not yet changed here."""
        if self._open and not self._pin.loan:
            self._save(self._open)

    def check_saved(self) -> Future[bool] | None:
        """Saves the edit. The future is False if the disk had changes that the stack lacks."""
        self.save()
        if not (edit := self._open):
            return None
        known = edit.taken

        def work() -> bool:
            with suppress(FileError):  # an export leaves an unreadable edit alone anyway
                return read_saved(edit.picture).records == edit.base and known is edit.taken
            return True

        return self._tasks.run("store", work)

    def note_replaced(self, path: Path, applied: Stack) -> None:
        """The file now holds a stack's result, so neither undo nor the pin may bring that back."""
        for edit in (each for each in self._edited.pop(path, ()) if each is not self._open):
            self._editor.history.forget_edit(edit)
        if not (edit_shown := self._open) or edit_shown.path != path:
            return
        self._editor.end_drag()
        self._pin.take_back()
        self._editor.history.forget_edit(edit_shown)
        self._show(edit_shown)
        self._pin.set(False)

        def start_afresh(saved: Saved | None) -> None:
            if saved:
                edit_shown.take(saved)
                edit_shown.stack = saved.stack
            elif applied and edit_shown.stack == applied:  # the edit could not be saved
                edit_shown.stack = tuple(step for step in applied if not step.enabled)
            if edit_shown is self._open and not self._editor.dragging:
                self._show(edit_shown)

        self._run(edit_shown, start_afresh)

    def all_steps(self) -> set[Step]:
        """Those of the stack, and all that undo or another image would bring back."""
        changes = self._editor.history.stack_changes()
        stacks = [stack for each in changes for pair in each.stacks.values() for stack in pair]
        return {*self._editor.stack}.union(*stacks, *(edit.stack for edit in self._all_edited()))

    def rewrite_steps(self, change: Callable[[Step], Step]) -> None:
        before = self._editor.stack
        for edit in self._all_edited() - {self._open}:
            edit.stack = tuple(map(change, edit.stack))
        self._editor.rewrite(change)
        if self._editor.stack != before:
            self.save()
        self._editor.report_placeholders()

    def _all_edited(self) -> set[FileEdit]:
        return {edit for edits in self._edited.values() for edit in edits}

    def _remember(self, edit: FileEdit) -> None:
        """By its file and by its name, since either may change."""
        for place in edit.picture.stamp, edit.path:
            if edit not in (edits := self._edited.setdefault(place, [])):
                edits.append(edit)

    def _on_committed(self) -> None:
        loan, self._pin.loan = self._pin.loan, None
        own = self._open and self._open.requested
        if loan and own and own != saved_form(self._editor.stack):
            self._notifier.say(
                "This stack has replaced the image's own edits. Undo brings them back.", "pinning"
            )
        self._notifier.settled.emit(_OFFER)
        self.save()

    def _save(self, edit: Edit) -> None:
        assert isinstance(edit, FileEdit)
        self._remember(edit)
        if (records := saved_form(edit.stack)) == edit.requested:
            return
        stack, folder = edit.stack, edit.path.parent

        def write() -> Saved:
            steps, own = stack, records
            if folder != edit.picture.path.parent:
                moved = moved_along(folder, edit.picture.path.parent)
                own = saved_form(steps := tuple(with_files(step, moved) for step in stack))
            saved = save_edits(edit.picture, steps, edit.base)
            edit.base, edit.is_carried = own, False
            return saved

        def done(saved: Saved | None) -> None:
            self._notifier.settled.emit("saving")
            self._take_up(edit, saved)
            self.saved.emit(edit.path)

        def failed(message: str) -> None:
            edit.requested = None
            self._notifier.complain(
                f"Your edits will not be remembered: {message}. Save them as a preset.", "saving"
            )

        edit.requested = records
        self._run(edit, done, write, failed)

    def _examine(self, edit: FileEdit) -> Stack:
        """Its checksums are read now, since by the first change the file may have gone."""
        if edit is not self._open:
            return ()
        edit.picture.read_checksums()
        return () if edit.base else former_edit(edit.picture)

    def _offer(self, edit: FileEdit, former: Stack) -> None:
        def accept() -> None:
            self._editor.end_drag()
            self._editor.set_stack(former, "Apply the Former Edit")
            self._editor.report_placeholders()

        if former and edit is self._open and not edit.base:
            self._notifier.offer(
                f"Another picture had the name {edit.path.name}, or the file was changed. "
                f"Its edit, of {len(former)} step{'s' * (len(former) != 1)}, is kept.",
                _OFFER,
                "Apply It Here",
                accept,
            )

    def _take_up(self, edit: FileEdit, saved: Saved | None, pinned: Stack = ()) -> None:
        is_open = edit is self._open
        if saved is None or (is_open and self._editor.dragging):  # the drag's own save will merge
            return
        lent = self._pin.take_back() if is_open else ()
        lent = lent or (pinned if pinned == edit.stack else ())  # it needed no loan until now
        edit.take(saved := or_developed(saved, edit.path))
        change = self._editor.record(edit, saved.stack, "Change Made Elsewhere")
        if is_open:
            self._show(edit, lent)
            self._editor.report_placeholders()
        if is_open and change:
            self._remember(edit)
            self._notifier.say(
                "This image's edit was changed in another window or by a command, and the stack "
                "has taken that up. Of two values for one setting, one is kept switched off.",
                "merging",
            )

    def _show(self, edit: FileEdit, lent: Stack = ()) -> None:
        self._pin.lend(lent, edit)
        self._editor.changed.emit()

    def _follow_path(self, edit: FileEdit, path: Path) -> None:
        old, edit.path = edit.path, path
        if edit in self._edited.get(old, ()):
            if old != path:
                self._edited[old].remove(edit)
            self._remember(edit)
        if old.parent != path.parent:
            moved = moved_along(old.parent, path.parent)
            self.rewrite_steps(partial(with_files, change=moved))

    def _run(
        self,
        edit: FileEdit,
        done: Callable[[Saved | None], object],
        write: Callable[[], Saved] | None = None,
        failed: Callable[[str], object] = lambda message: None,
    ) -> None:
        """`done` gets the saved edit if that has changes which this window lacks, else None."""
        number = edit.started = edit.started + 1
        is_shown = edit is self._open

        def work() -> Saved:
            edit.follow(is_shown)
            return write() if write else read_saved(edit.picture)

        def follow() -> None:
            if number != edit.started:  # a later task knows better
                return
            old = edit.path
            self._follow_path(edit, edit.picture.path)
            if old != edit.path and edit is self._open:
                self.moved.emit(old, edit.path)

        def finish(saved: Saved) -> None:
            follow()
            # A later read or write sees the same changes, and reports them then.
            done(saved if number == edit.started and saved.records != edit.base else None)

        def fail(message: str) -> None:
            follow()
            failed(message)

        self._tasks.run("store", work, finish, fail)
