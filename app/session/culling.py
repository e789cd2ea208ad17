"""Rating, deleting and pasting onto pictures. Each is one step of undo, whatever their number."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from culens.edit.edit import NO_EDIT, Edit
from culens.files.reading import is_named_raw, read_frames
from culens.library.develop import with_default_edit, with_own_light
from culens.library.edits import Saved, read_saved, save_edits, save_rating
from culens.library.entries import entry_of
from culens.library.pairs import rating_of_pair
from culens.library.pictures import Picture
from culens.library.sidecars import own_sidecars, rating_of
from culens.model.errors import FileError
from culens.session.browser import Browser
from culens.session.document import Document
from culens.session.edit_keeper import FileEditHolder
from culens.session.events import Event, counted
from culens.session.history import Change, EditChange, Replacement
from culens.session.playback import Playback
from culens.session.presets import Choice, pasted
from culens.session.shoot import Shoot
from culens.session.tasks import Value

Done = dict[Path, Any]  # for each picture that was changed, what it takes to change it back
_TOPIC = "culling"


class Trash(Protocol):
    """Both raise FileError."""

    def put(self, path: Path) -> Path: ...

    def take_back(self, trashed: Path, path: Path) -> None: ...


@dataclass(eq=False)
class _FileChange(Change):
    """`make` and `revert` work on one picture, in the background.

    `revert` is given a way to find the picture, and `ended` whether it was made and not reverted.
    """

    document: Document
    label: str
    paths: Sequence[Path]
    make: Callable[[Picture], Any]
    revert: Callable[[Callable[[], Picture], Any], object]
    ended: Callable[[Done, bool], object]

    def __post_init__(self) -> None:
        # The open picture may have left its path unnoticed.
        self.shown = {holder.path: holder} if (holder := self.document.edits.shown) else {}
        self.pictures: dict[Path, Picture] = {}
        self.done: Done = {}

    def start(self, companions: Mapping[Path, Path]) -> None:
        """Takes along the other file of each pair, unless the disk now says that they are two."""
        chosen = self.paths = [*self.paths]

        def take_along() -> None:
            for path in (given := dict.fromkeys(chosen)):
                if (other := companions.get(path)) and other not in given:
                    raw, jpeg = (path, other) if is_named_raw(path) else (other, path)
                    if rating_of_pair(raw, jpeg) is not None:
                        chosen.append(other)

        if chosen:
            self.document.editor.end_drag()
            self.document.editor.history.push(self)
            self.document.tasks.run("store", take_along)
            self.apply(is_forward=True)

    def apply(self, is_forward: bool) -> None:
        def finished(done: list[tuple[Path, Any]]) -> None:
            if is_forward and not done:
                self.document.editor.history.forget(self)
            self.ended(dict(done), is_forward)

        work = partial(self._apply_to, is_forward=is_forward)
        _for_each(self.document, self.paths if is_forward else self.done, work, finished)

    def _apply_to(self, path: Path, is_forward: bool) -> tuple[Path, Any]:
        """The picture that had that path at first. Gives its present path."""
        if is_forward:
            outcome = self.done[path] = self.make(self._find(path))
        else:
            self.revert(partial(self._find, path), self.done[path])
            outcome = self.done.pop(path)
        return self.pictures[path].path, outcome

    def _find(self, path: Path) -> Picture:
        if path not in self.pictures:
            if holder := self.shown.get(path):
                holder.follow(is_shown=True)
            self.pictures[path] = holder.picture if holder else Picture(path)
        elif found := self.pictures[path].find():
            self.pictures[path] = found
        else:
            raise FileError(f"{self.pictures[path].path} is no longer there")
        return self.pictures[path]


class Culling:
    def __init__(
        self, document: Document, browser: Browser, shoot: Shoot, playback: Playback
    ) -> None:
        self.changed: Event[[]] = Event()  # what paste would do
        self.edited: Event[[Collection[Path]]] = Event()  # their saved edits have changed
        self.copied: Edit | None = None
        self._document, self._browser, self._shoot = document, browser, shoot
        self._playback = playback
        self._history = document.editor.history
        self._history.applied.connect(self._show_applied)
        document.edits.saved.connect(lambda path: self._note_edited([path]))

    def rate(self, paths: Sequence[Path], rating: int) -> None:
        def make(picture: Picture) -> int:
            before = rating_of(picture.path)
            save_rating(picture, rating)
            return before

        def revert(find: Callable[[], Picture], before: int) -> None:
            save_rating(find(), before)

        def ended(done: Done, is_forward: bool) -> None:
            ratings = dict.fromkeys([*paths, *done], rating) if is_forward else done
            self._shoot.confirm(ratings, done)

        self._shoot.show_unsaved(dict.fromkeys(paths, rating))
        label = f"{'Reject' if rating < 0 else 'Rate'} {_named(paths)}"
        _FileChange(self._document, label, paths, make, revert, ended).start(self._shoot.companions)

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
                self._document.say(text, _TOPIC)

        if self._document.path in paths:
            self._playback.release()
        listed = self._browser.playlist.listed
        change = _FileChange(self._document, f"Delete {_named(paths)}", paths, make, revert, ended)
        change.start(self._shoot.companions)

    def copy(self, path: Path | None) -> None:
        """None is an image without a file."""
        document = self._document

        def keep(edit: Edit) -> None:
            self.copied = edit
            document.say(f"Copied the edit: {counted(len(edit.steps), 'step')}.", _TOPIC)
            self.changed.emit()

        def read(path: Path, shown: Edit | None) -> Edit:
            edit = with_default_edit(read_saved(path), path).edit if shown is None else shown
            return with_own_light(edit, next(read_frames(path))) if is_named_raw(path) else edit

        shown = document.editor.edit if path in (None, document.path) else None
        if shown is not None and not document.is_preview:
            keep(with_own_light(shown, document.image))
        elif path:
            failed = partial(document.complain, topic=_TOPIC)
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
                document.say(f"Pasted the edit onto {len(change.replacements):,} pictures.", _TOPIC)

        _for_each(document, others, paste_onto, finished)

    def _show_applied(self, change: Change, is_forward: bool) -> None:
        """Undo and redo never change a picture unseen: they name it, or turn to it."""
        document = self._document
        holders = [*change.replacements] if isinstance(change, EditChange) else []
        if holders == [document.editor.holder]:
            return
        document.say(f"{'Redone' if is_forward else 'Undone'}: {change.label}.", _TOPIC)
        # A pinned stack would hide what has changed.
        holder = holders[0] if len(holders) == 1 else None
        if isinstance(holder, FileEditHolder) and not document.pin.is_on:

            def turn(is_there: bool) -> None:
                if is_there and holder is not document.editor.holder:
                    self._browser.turn_to(holder.path)

            document.tasks.run("store", lambda: holder.picture.is_in_place, turn)

    def _note_edited(self, paths: Collection[Path]) -> None:
        self._shoot.forget(paths)
        self.edited.emit(paths)


def _for_each(
    document: Document,
    paths: Collection[Path],
    work: Callable[[Path], Value],
    finished: Callable[[list[Value]], object],
) -> None:
    """In the background, where earlier work may still add paths. A failure stops nothing."""
    done, errors = list[Value](), list[str]()

    def work_on_all() -> None:
        for path in [*paths]:
            try:
                done.append(work(path))
            except FileError as error:
                errors.append(str(error))

    def report(messages: list[str]) -> None:
        finished(done)
        if messages:
            more = f"\nand {len(messages) - 1} more" if len(messages) > 1 else ""
            document.complain(messages[0] + more, _TOPIC)

    document.settled.emit(_TOPIC)
    document.tasks.run("store", work_on_all, lambda _: report(errors), lambda text: report([text]))


def _named(paths: Sequence[Path]) -> str:
    return paths[0].name if len(paths) == 1 else f"{len(paths):,} pictures"
