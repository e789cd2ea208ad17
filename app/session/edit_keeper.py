"""Keeps each image's edit in step with its saved edit, which other windows may change too.

All reading and writing goes through the task lane `store`, and so happens in order. Each task
first looks for the picture, since another program may have renamed or rewritten its file.
"""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path

from culens.edit.edit import NO_EDIT, Edit
from culens.edit.step import Stack, Step
from culens.library.develop import with_default_edit
from culens.library.edits import (
    Saved,
    carry_over,
    former_edit,
    read_saved,
    save_edits,
    saved_form,
)
from culens.library.pictures import Picture, moved_along
from culens.library.presets import with_files
from culens.library.records import EditRecord
from culens.model.errors import FileError
from culens.session.editor import Editor, Pin
from culens.session.events import Event, Notifier, counted
from culens.session.history import EditHolder
from culens.session.tasks import Tasks

_OFFER = "former edit"


class FileEditHolder(EditHolder):
    """Holds one edit of a picture that has a file, as this window knows it."""

    def __init__(self, picture: Picture, saved: Saved, version: str = "") -> None:
        super().__init__(saved.edit)
        self.path = picture.path
        self.picture = picture  # set in the store lane, so it may be ahead of `path`
        self.version = version  # likewise; empty for the main edit
        self.is_carried = False  # to a rewritten file, and not changed since
        self.started = 0  # the number of reads and writes so far
        self.take(saved)

    def take(self, saved: Saved) -> None:
        """Only while no write is under way, since that sets `base` on another thread."""
        self.taken = saved  # the last that came from the disk
        self.base = saved.record  # the last that was read or written: the base of a merge
        self.requested: EditRecord | None = saved_form(saved.edit)  # None after a failed write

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
            self.base = self.base.with_files(moved)
        self.picture = picture


class EditKeeper:
    def __init__(self, editor: Editor, pin: Pin, tasks: Tasks, notifier: Notifier) -> None:
        self.moved: Event[[Path, Path]] = Event()  # the open picture's file, from and to
        self.saved: Event[[Path]] = Event()
        self._editor, self._pin, self._tasks, self._notifier = editor, pin, tasks, notifier
        self.shown: FileEditHolder | None = None  # None for an image without a file
        # Those changed in this window, which undo may need and whose saving may have failed.
        self._edited: dict[object, list[FileEditHolder]] = {}
        editor.committed.connect(self._on_committed)
        editor.put_elsewhere.connect(self._save)

    def turn_to(
        self, picture: Picture | None, saved: Saved | None, pinned: Edit, version: str = ""
    ) -> None:
        """Gives the editor that image's edit. The caller emits the editor's `changed`."""
        self._pin.take_back()
        if not self.shown:  # nothing leads back to an image without a file
            self._editor.history.forget_holder(self._editor.holder)
        self._notifier.settled.emit(_OFFER)
        known = holder = self.known(picture, version) if picture else None
        if picture and not known:
            holder = FileEditHolder(picture, saved or Saved(), version)
        self.shown = holder
        self._pin.has_file = picture is not None
        self._pin.lend(pinned, holder or EditHolder())
        if known and picture:
            self._tasks.run("store", partial(known.move_to, picture))
            self._follow_path(known, picture.path)
        if holder:
            self._run(holder, partial(self._apply_saved, holder, pinned=pinned))
            find, offer = partial(self._find_former, holder), partial(self._offer, holder)
            self._tasks.run("store", find, offer)

    def known(self, picture: Picture, version: str = "") -> FileEditHolder | None:
        """The edit of that picture, if it is open or was changed in this window."""
        edited = *self._edited.get(picture.stamp, ()), *self._edited.get(picture.path, ())
        for is_same in Picture.is_same_file, Picture.is_retagged:
            for holder in self.shown, *edited:
                if holder and holder.version == version and is_same(holder.picture, picture):
                    return holder
        return None

    def rename_version(self, picture: Picture, old: str, new: str) -> None:
        """In the store lane."""
        # That of a removed version gives way, and gets its name back when this is undone.
        holders = self.known(picture, old), self.known(picture, new)
        for holder, name in zip(holders, (new, old), strict=True):
            if holder:
                holder.version = name

    def keep(self, picture: Picture, saved: Saved, version: str = "") -> FileEditHolder:
        """For a picture whose saved edit this window has just made into that."""
        if holder := self.known(picture, version):
            self._tasks.run("store", partial(holder.move_to, picture))
            if holder is self.shown:
                self._editor.end_drag()
            lent = self._pin.take_back() if holder is self.shown else NO_EDIT
            holder.started += 1  # an earlier read is out of date
            holder.take(saved)
            holder.edit = saved.edit
            if holder is self.shown:
                self._show(holder, lent)
        self._remember(holder := holder or FileEditHolder(picture, saved, version))
        return holder

    def reload(self, then: Callable[[], object] = lambda: None) -> None:
        """Follows the open picture, and takes up what others have made of its saved edit."""
        if holder := self.shown:
            self._run(holder, partial(self._apply_saved, holder))
        self._tasks.run("store", lambda: None, lambda _: then())

    def save(self) -> None:
        """Writes nothing if the stack is saved already, or is a pinned one not yet changed here."""
        if self.shown and not self._pin.loan:
            self._save(self.shown)

    def check_saved(self) -> Future[bool] | None:
        """Saves the edit. The future is False if the disk had changes that the stack lacks."""
        self.save()
        if not (holder := self.shown):
            return None
        known = holder.taken

        def work() -> bool:
            with suppress(FileError):  # an export leaves an unreadable edit alone anyway
                saved = read_saved(holder.picture, holder.version)
                return saved.record == holder.base and known is holder.taken
            return True

        return self._tasks.run("store", work)

    def note_replaced(self, path: Path, applied: Stack) -> None:
        """The file now holds a stack's result, so neither undo nor the pin may bring that back."""
        for holder in (each for each in self._edited.pop(path, ()) if each is not self.shown):
            self._editor.history.forget_holder(holder)
        if not (shown := self.shown) or shown.path != path:
            return
        self._editor.end_drag()
        self._pin.take_back()
        self._editor.history.forget_holder(shown)
        self._show(shown)
        self._pin.set(False)

        def start_afresh(saved: Saved | None) -> None:
            if saved:
                shown.take(saved)
                shown.edit = saved.edit
            elif applied and shown.edit.steps == applied:  # the edit could not be saved
                shown.edit = Edit(tuple(step for step in applied if not step.enabled))
            if shown is self.shown and not self._editor.dragging:
                self._show(shown)

        self._run(shown, start_afresh)

    def all_steps(self) -> set[Step]:
        """Those of the stack, and all that undo or another image would bring back."""
        changes = self._editor.history.edit_changes()
        edits = [edit for each in changes for pair in each.replacements.values() for edit in pair]
        edits += [self._editor.edit, *(holder.edit for holder in self._all_edited())]
        return {step for edit in edits for step in edit.steps}

    def rewrite_steps(self, change: Callable[[Step], Step]) -> None:
        before = self._editor.edit
        for holder in self._all_edited() - {self.shown}:
            holder.edit = holder.edit.mapped(change)
        self._editor.rewrite(change)
        if self._editor.edit != before:
            self.save()
        self._editor.report_placeholders()

    def _all_edited(self) -> set[FileEditHolder]:
        return {holder for holders in self._edited.values() for holder in holders}

    def _remember(self, holder: FileEditHolder) -> None:
        """By its file and by its name, since either may change."""
        for place in holder.picture.stamp, holder.path:
            if holder not in (holders := self._edited.setdefault(place, [])):
                holders.append(holder)

    def _on_committed(self) -> None:
        loan, self._pin.loan = self._pin.loan, None
        own = self.shown and self.shown.requested
        if loan and own and own != saved_form(self._editor.edit):
            self._notifier.say(
                "This stack has replaced the image's own edits. Undo brings them back.", "pinning"
            )
        self._notifier.settled.emit(_OFFER)
        self.save()

    def _save(self, holder: EditHolder) -> None:
        assert isinstance(holder, FileEditHolder)
        self._remember(holder)
        if (record := saved_form(holder.edit)) == holder.requested:
            return
        edit, folder = holder.edit, holder.path.parent

        def write() -> Saved:
            written, own = edit, record
            if folder != holder.picture.path.parent:
                moved = moved_along(folder, holder.picture.path.parent)
                own = saved_form(written := edit.mapped(partial(with_files, change=moved)))
            saved = save_edits(holder.picture, written, holder.base, holder.version)
            holder.base, holder.is_carried = own, False
            return saved

        def done(saved: Saved | None) -> None:
            self._notifier.settled.emit("saving")
            self._apply_saved(holder, saved)
            self.saved.emit(holder.path)

        def failed(message: str) -> None:
            holder.requested = None
            self._notifier.complain(
                f"Your edits will not be remembered: {message}. Save them as a preset.", "saving"
            )

        holder.requested = record
        self._run(holder, done, write, failed)

    def _find_former(self, holder: FileEditHolder) -> Edit:
        """Its checksums are read now, since by the first change the file may have gone."""
        if holder is not self.shown:
            return NO_EDIT
        holder.picture.read_checksums()
        return NO_EDIT if holder.base or holder.version else former_edit(holder.picture)

    def _offer(self, holder: FileEditHolder, former: Edit) -> None:
        def accept() -> None:
            self._editor.end_drag()
            self._editor.set_edit(former, "Apply the Former Edit")
            self._editor.report_placeholders()

        if former and holder is self.shown and not holder.base:
            self._notifier.offer(
                f"Another picture had the name {holder.path.name}, or the file was changed. "
                f"Its edit, of {counted(len(former.steps), 'step')}, is kept.",
                _OFFER,
                "Apply It Here",
                accept,
            )

    def _apply_saved(
        self, holder: FileEditHolder, saved: Saved | None, pinned: Edit = NO_EDIT
    ) -> None:
        is_open = holder is self.shown
        if saved is None or (is_open and self._editor.dragging):  # the drag's own save will merge
            return
        lent = self._pin.take_back() if is_open else NO_EDIT
        lent = lent or (pinned if pinned == holder.edit else NO_EDIT)  # it needed no loan until now
        holder.take(saved := with_default_edit(saved, holder.path))
        change = self._editor.record(holder, saved.edit, "Change Made Elsewhere")
        if is_open:
            self._show(holder, lent)
            self._editor.report_placeholders()
        if is_open and change:
            self._remember(holder)
            self._notifier.say(
                "This image's edit was changed in another window or by a command, and the stack "
                "has taken that up. Of two values for one setting, one is kept switched off.",
                "merging",
            )

    def _show(self, holder: FileEditHolder, lent: Edit = NO_EDIT) -> None:
        self._pin.lend(lent, holder)
        self._editor.changed.emit()

    def _follow_path(self, holder: FileEditHolder, path: Path) -> None:
        old, holder.path = holder.path, path
        if holder in self._edited.get(old, ()):
            if old != path:
                self._edited[old].remove(holder)
            self._remember(holder)
        if old.parent != path.parent:
            moved = moved_along(old.parent, path.parent)
            self.rewrite_steps(partial(with_files, change=moved))

    def _run(
        self,
        holder: FileEditHolder,
        done: Callable[[Saved | None], object],
        write: Callable[[], Saved] | None = None,
        failed: Callable[[str], object] = lambda message: None,
    ) -> None:
        """`done` gets the saved edit if that has changes which this window lacks, else None."""
        number = holder.started = holder.started + 1
        is_shown = holder is self.shown

        def work() -> Saved:
            holder.follow(is_shown)
            return write() if write else read_saved(holder.picture, holder.version)

        def follow() -> None:
            if number != holder.started:  # a later task knows better
                return
            old = holder.path
            self._follow_path(holder, holder.picture.path)
            if old != holder.path and holder is self.shown:
                self.moved.emit(old, holder.path)

        def finish(saved: Saved) -> None:
            follow()
            # A later read or write sees the same changes, and reports them then.
            done(saved if number == holder.started and saved.record != holder.base else None)

        def fail(message: str) -> None:
            follow()
            failed(message)

        self._tasks.run("store", work, finish, fail)
