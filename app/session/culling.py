"""Marking, deleting and pasting onto pictures. Each is one step of undo, whatever their number."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from culens.edit.edit import NO_EDIT, Edit
from culens.files.marks import SomeMarks
from culens.files.reading import is_named_raw, read_frames
from culens.library.develop import with_default_edit, with_own_light
from culens.library.edits import Saved, read_saved, save_edits, save_marks
from culens.library.entries import entry_of
from culens.library.pictures import Picture
from culens.library.sidecars import marks_of, own_sidecars
from culens.model.errors import FileError
from culens.session.browser import Browser
from culens.session.document import Document
from culens.session.edit_keeper import FileEditHolder
from culens.session.events import Event, counted
from culens.session.file_change import TOPIC, Done, FileChange, for_each
from culens.session.history import Change, EditChange, Replacement
from culens.session.playback import Playback
from culens.session.presets import Choice, pasted
from culens.session.shoot import Shoot
from culens.session.versions import VersionKeeper


class Trash(Protocol):
    """Both raise FileError."""

    def put(self, path: Path) -> Path: ...

    def take_back(self, trashed: Path, path: Path) -> None: ...


class Culling:
    def __init__(
        self,
        document: Document,
        browser: Browser,
        shoot: Shoot,
        playback: Playback,
        versions: VersionKeeper,
    ) -> None:
        self.changed: Event[[]] = Event()  # what paste would do
        self.edited: Event[[Collection[Path]]] = Event()  # their saved edits have changed
        self.copied: Edit | None = None
        self._document, self._browser, self._shoot = document, browser, shoot
        self._playback, self._versions = playback, versions
        self._history = document.editor.history
        self._history.applied.connect(self._show_applied)
        document.edits.saved.connect(lambda path: self._note_edited([path]))

    def rate(self, paths: Sequence[Path], rating: int) -> None:
        self._mark(paths, "Reject" if rating < 0 else "Rate", "rating", rating)

    def label(self, paths: Sequence[Path], colour: str) -> None:
        """An empty colour takes their labels away."""
        self._mark(paths, "Label", "labels", (colour,) if colour else ())

    def change_keywords(
        self, paths: Sequence[Path], added: Collection[str], removed: Collection[str]
    ) -> None:
        """Each picture keeps its others, also those that it gets before this is undone."""

        def change(picture: Picture, added: Collection[str], removed: Collection[str]) -> Any:
            before = marks_of(picture.path).keywords
            after = [*dict.fromkeys((*(each for each in before if each not in removed), *added))]
            if after != [*before]:
                save_marks(picture, keywords=after)
            return [each for each in before if each not in after], {*after} - {*before}

        FileChange(
            self._document,
            f"Change the Keywords of {_named(paths)}",
            paths,
            partial(change, added=added, removed=removed),
            lambda find, inverse: change(find(), *inverse),
            lambda done, is_forward: self._shoot.forget(done),
        ).start(self._shoot.companions)

    def _mark(self, paths: Sequence[Path], verb: str, field: str, value: object) -> None:
        marks = {field: value}

        def make(picture: Picture) -> SomeMarks:
            before = getattr(marks_of(picture.path), field)
            save_marks(picture, **marks)
            return {field: before}

        def revert(find: Callable[[], Picture], before: SomeMarks) -> None:
            save_marks(find(), **before)

        def ended(done: Done, is_forward: bool) -> None:
            self._shoot.confirm(dict.fromkeys([*paths, *done], marks) if is_forward else done, done)

        self._shoot.show_unsaved(paths, marks)
        change = FileChange(self._document, f"{verb} {_named(paths)}", paths, make, revert, ended)
        change.start(self._shoot.companions)

    def delete(self, paths: Sequence[Path], trash: Trash) -> None:
        """Their saved edits stay, for the day that they come back."""

        def make(picture: Picture) -> dict[Path, Path]:
            places: dict[Path, Path] = {}
            try:
                for each in picture.path, *own_sidecars(picture, entry_of(picture, True)):
                    places[each] = trash.put(each)
            except FileError:
                revert(None, places)
                raise
            return places

        def revert(find: object, places: dict[Path, Path]) -> None:
            for each, trashed in places.items():
                trash.take_back(trashed, each)

        def ended(done: Done, is_forward: bool) -> None:
            if is_forward:
                self._browser.leave_out(done)
            else:
                self._browser.take_in(list(done), listed)
            if done and is_forward:
                pictures = [*filter(done.__contains__, paths)] or [*done]
                what = _named(pictures) + (", raw and JPEG," if len(done) > len(pictures) else "")
                text = f"Moved {what} to the trash. Undo brings it back."
                self._document.say(text, TOPIC)

        if self._document.path in paths:
            self._playback.release()
        listed = self._browser.playlist.listed
        change = FileChange(self._document, f"Delete {_named(paths)}", paths, make, revert, ended)
        change.start(self._shoot.companions)

    def copy(self, path: Path | None) -> None:
        """None is an image without a file."""
        document = self._document

        def keep(edit: Edit) -> None:
            self.copied = edit
            document.say(f"Copied the edit: {counted(len(edit.steps), 'step')}.", TOPIC)
            self.changed.emit()

        def read(path: Path, shown: Edit | None) -> Edit:
            edit = with_default_edit(read_saved(path), path).edit if shown is None else shown
            return with_own_light(edit, next(read_frames(path))) if is_named_raw(path) else edit

        shown = document.editor.edit if path in (None, document.path) else None
        if shown is not None and not document.is_preview:
            keep(with_own_light(shown, document.image))
        elif path:
            failed = partial(document.complain, topic=TOPIC)
            document.tasks.run("store", partial(read, path, shown), keep, failed)

    def paste(self, paths: Sequence[Path], choice: Choice | None = None) -> None:
        """Without paths it goes onto the open image, which has no file."""
        document, editor, copied = self._document, self._document.editor, self.copied or NO_EDIT
        editor.end_drag()
        if not paths:
            editor.set_edit(pasted(editor.edit, copied, choice, None), "Paste the Edit")
            return
        change = EditChange(f"Paste onto {_named(paths)}", {}, editor.put)
        others = [path for path in paths if path != document.path]
        if len(others) < len(paths):  # at once, and over a pinned stack
            document.pin.take_back()
            edit = pasted(editor.holder.edit, copied, choice, document.path)
            change.replacements[editor.holder] = Replacement(editor.holder.edit, edit)
        self._history.push(change)
        change.apply(is_forward=True)

        def paste_onto(path: Path) -> tuple[Picture, Edit, Saved]:
            before = with_default_edit(read_saved(picture := Picture(path)), path)
            edit = pasted(before.edit, copied, choice, path)
            return picture, before.edit, save_edits(picture, edit, before.record)

        def finished(done: list[tuple[Picture, Edit, Saved]]) -> None:
            for picture, before, saved in done:
                holder = document.edits.keep(picture, saved)
                change.replacements[holder] = Replacement(before, saved.edit)
                if self._history.is_undone(change):
                    editor.put(holder, before)
            self._note_edited(others)
            if not change.replacements:
                self._history.forget(change)
            elif len(change.replacements) > 1 and not self._history.is_undone(change):
                document.say(f"Pasted the edit onto {len(change.replacements):,} pictures.", TOPIC)

        for_each(document, others, paste_onto, finished)

    def _show_applied(self, change: Change, is_forward: bool) -> None:
        """Undo and redo never change a picture unseen: they name it, or turn to it."""
        document = self._document
        holders = [*change.replacements] if isinstance(change, EditChange) else []
        if holders == [document.editor.holder]:
            return
        document.say(f"{'Redone' if is_forward else 'Undone'}: {change.label}.", TOPIC)
        # A pinned stack would hide what has changed.
        holder = holders[0] if len(holders) == 1 else None
        if isinstance(holder, FileEditHolder) and not document.pin.is_on:

            def turn(is_there: bool) -> None:
                if is_there and holder is not document.editor.holder:
                    self._versions.turn_to(holder.path, holder.version)

            document.tasks.run("store", lambda: holder.picture.is_in_place, turn)

    def _note_edited(self, paths: Collection[Path]) -> None:
        self._shoot.forget(paths)
        self.edited.emit(paths)


def _named(paths: Sequence[Path]) -> str:
    return paths[0].name if len(paths) == 1 else f"{len(paths):,} pictures"
