"""Each picture's saved edit, which any number of windows and commands may use at once.

An edit belongs to a picture's content: entries.py finds it. exporting/originals.py has the rules.
A picture's further versions lie in the same entry. Its main edit is the version without a name.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from culens.edit.edit import NO_EDIT, Edit
from culens.edit.step import Stack
from culens.files.marks import Marks
from culens.files.sidecars import check_folder, set_marks
from culens.files.stamps import is_same_file
from culens.files.summary import summary_of
from culens.library import migration, sidecars
from culens.library.entries import (
    Entry,
    entries_like,
    entry_of,
    has_other_entry,
    remove_entry,
    set_aside,
    write_entry,
)
from culens.library.merging import merged
from culens.library.pictures import Picture, renamed_in
from culens.library.presets import anchored, edit_of, edit_record, runnable
from culens.library.records import MOST_STEPS, EditRecord, Version, Versions
from culens.library.user_data import locked
from culens.model.errors import FileError, UsageError

LONGEST_NAME = 60


class Saved(NamedTuple):
    record: EditRecord = EditRecord()  # as `saved_form` gives it
    edit: Edit = NO_EDIT  # with a placeholder for each step that cannot run


def saved_form(edit: Edit) -> EditRecord:
    """Its record as it reads back: with the real folder of each file."""

    def real(name: str) -> str:
        return str(Path(os.path.realpath(Path(name).parent), Path(name).name))

    return edit_record(edit).with_files(real)


def read_saved(picture: Picture | Path, version: str = "") -> Saved:
    """Empty for a picture without an edit. Raises FileError where it cannot be read."""
    picture = _picture(picture)
    if version:
        return _saved(version_among(read_versions(picture), version, picture.path).record)
    return _saved(_record(picture, _entry(picture)))


def read_versions(picture: Picture | Path) -> Versions:
    """Raises FileError."""
    picture = _picture(picture)
    _record(picture, entry := _entry(picture))  # says if it cannot be read
    return entry.versions(picture) if entry else {}


def version_among(versions: Versions, name: str, path: Path) -> Version:
    """Raises FileError."""
    if name not in versions:
        others = f"; it has {', '.join(map(repr, versions))}" if versions else ""
        raise FileError(f"{path} has no version {name!r:.80}{others}")
    return versions[name]


def version_name(given: object) -> str:
    """None is the main edit. Raises UsageError."""
    if given is None:
        return ""
    if not (isinstance(given, str) and given.strip() and len(given) <= LONGEST_NAME):
        raise UsageError(
            f"a version's name is text of 1 to {LONGEST_NAME} characters, not {given!r:.80}"
        )
    return given


def at_a_glance(path: Path) -> tuple[Marks, bool, dict[str, int]]:
    """Its marks, whether it is edited, and its versions' ratings.

    For a grid, so it reads little and looks up once. A broken sidecar counts as none.
    """
    entry = _entry(picture := Picture(path), is_quick=True)
    edited = (entry.has_edit, entry.ratings) if entry else (False, {})
    with suppress(FileError):  # rating the picture says what is wrong
        return sidecars.marks_with(picture, entry), *edited
    return summary_of(path).marks, *edited


def load_edits(path: Path, version: str = "") -> Edit:
    """Raises FileError unless every step can run."""
    try:
        return runnable(read_saved(path, version).edit, path)
    except UsageError as error:
        raise FileError(f"cannot use the saved edits of {error}") from None


def edits_file(path: Path) -> Path | None:
    entry = entry_of(Picture(path), is_quick=True)
    return entry.file if entry else None


def former_edit(picture: Picture) -> Edit:
    """The edit of another picture that had this name, unless that has only been renamed."""
    entries = [
        entry
        for entry in entries_like(picture.place)
        if entry.path.name == picture.place.name and entry.has_edit
        if not entry.is_of(picture)
        and renamed_in(entry.folder, entry.stamp) in (None, picture.place)
    ]
    former = max(entries, key=lambda entry: entry.saved, default=None)
    with suppress(UsageError):
        if found := former or migration.earlier_edit_at(picture.place):
            return _saved(found.record(picture)).edit
    return NO_EDIT


def save_edits(
    picture: Picture | Path, edit: Edit, base: EditRecord | None = None, version: str = ""
) -> Saved:
    """Returns what is saved now. Raises FileError.

    `base` is the saved edit that this one started from. Others' changes since then are merged in.
    A version that is not there is made.
    """
    picture, record = _picture(picture), saved_form(edit)
    picture.read_checksums()  # a large file must not hold up the others
    with locked():
        entry = _entry(picture)
        try:
            main = _record(picture, entry)
        except FileError:
            if entry:
                set_aside(entry)  # a newer release may have written it
            entry, main, base = None, EditRecord(), None
        versions = entry.versions(picture) if entry else {}
        own = versions.get(version) if version else Version(main)
        result = record if base is None or own is None else merged(base, record, own.record)
        if len(result.steps) > MOST_STEPS:
            raise FileError(f"with another window's they are more than {MOST_STEPS} steps")
        has_moved = entry and not is_same_file(entry.path, picture.place)
        if own is None or result != own.record or has_moved:
            changed = {version: Version(result, own.rating if own else 0)} if version else {}
            _store(picture, main if version else result, entry, versions=versions | changed)
    if result == record:  # reading a long brush back would hold up the next stroke
        return Saved(result, edit.mapped(lambda step: anchored(step, Path())))
    return _saved(result)


def change_versions(picture: Picture, change: Callable[[Versions], Versions]) -> Versions:
    """Returns those that it had before. Raises FileError."""
    picture.read_checksums()
    with locked():
        main = _record(picture, entry := _entry(picture))
        before = entry.versions(picture) if entry else {}
        _store(picture, main, entry, versions=change(before))
    return before


def save_marks(picture: Picture, **marks: Any) -> None:
    """Into its sidecars, which its entry then knows. Raises FileError."""
    check_folder(picture.path)
    picture.read_checksums()
    with locked():
        sidecars.gather(picture, entry := _entry(picture))
        sidecars.make_room(picture, entry)
        set_marks(picture.path, **marks)
        with suppress(FileError):  # they then stay with the name
            _store(picture, _record(picture, entry), entry, has_rated=True)


def carry_over(old: Picture, new: Picture, keeps_old: bool) -> None:
    """Gives a rewritten file the edit that it had, unless it is a picture with one of its own."""
    new.read_checksums()
    with locked():
        entry, own = entry_of(old), _entry(new)
        if not (entry and _is_own(entry, old)):
            return
        if not own or (own.edit_id == entry.edit_id and own.saved < entry.saved):
            _store(new, _record(old, entry), entry, keeps_earlier=keeps_old)


def migrate(paths: Iterable[Path]) -> bool:
    """Brings earlier releases' edits into these pictures' folders. False if none saved any."""
    if not migration.has_earlier_edits():
        return False
    for picture in map(Picture, paths):
        if migration.earlier_edit_at(picture.place):
            _entry(picture, is_quick=True)
    return True


@contextmanager
def replacing_picture(path: Path, applied: Stack, digest: str) -> Iterator[None]:
    """Wraps the replacing of a picture by the result of `applied`, whose SHA-256 is `digest`.

    The saved edit is removed if `applied` begins with it, and else goes to the new content. The
    entry says so beforehand, in case this process is killed. Call it while `locked`.
    """
    picture, saved = Picture(path), None
    with suppress(FileError):  # what cannot be read has not been applied
        if entry := _entry(picture):
            saved = _saved(_record(picture, entry))
    if saved is None:
        yield
        return
    if entry and entry.ratings:
        raise FileError(
            f"{path} is not replaced, because its versions need the original. "
            "Export it under another name."
        )
    left, steps = saved.record, saved.edit.steps
    if saved_form(Edit(steps)) == saved_form(Edit(applied[: len(steps)])):
        pairs = zip(left.steps, steps, strict=True)
        left = EditRecord([record for record, step in pairs if not step.enabled])
    _store(picture, saved.record, entry, replacing=(digest, left))
    try:
        yield
    finally:
        with suppress(FileError):  # the entry is right as it stands
            if entry := entry_of(picture := Picture(path)):
                _store(picture, _record(picture, entry), entry)


def _picture(given: Picture | Path) -> Picture:
    return given if isinstance(given, Picture) else Picture(given)


def _entry(picture: Picture, is_quick: bool = False) -> Entry | None:
    """It first finishes what an earlier release or a killed export has left."""
    entry = entry_of(picture, is_quick)
    if not (entry.is_replaced(picture) if entry else migration.earlier_edit(picture)):
        return entry
    picture.read_checksums()
    with locked(), suppress(FileError, UsageError):  # it is then read as it is
        if (entry := entry_of(picture)) and entry.is_replaced(picture):
            _store(picture, entry.record(picture), entry)
        elif not entry and (earlier := migration.earlier_edit(picture)):
            _store(picture, earlier.record(picture), None)
            earlier.mark_migrated()
    return entry_of(picture)


def _record(picture: Picture, entry: Entry | None) -> EditRecord:
    try:
        found = entry or migration.earlier_edit(picture)
        return found.record(picture) if found else EditRecord()
    except UsageError as error:
        raise FileError(f"cannot use the saved edits of {picture.path}: {error}") from None


def _saved(record: EditRecord) -> Saved:
    return Saved(record, edit_of(record, Path()))


def _is_own(entry: Entry, picture: Picture) -> bool:
    """As opposed to one that the picture has only because it is a copy."""
    return entry.stamp == picture.stamp or is_same_file(entry.path, picture.place)


def _store(
    picture: Picture,
    record: EditRecord,
    earlier: Entry | None,
    *,
    versions: Versions | None = None,
    replacing: tuple[str, EditRecord] | None = None,
    keeps_earlier: bool = False,
    has_rated: bool = False,
) -> None:
    """By default with the versions of the `earlier` entry."""
    if versions is None:
        versions = earlier.versions(picture) if earlier else {}
    if picture.is_in_place:
        with suppress(FileError):  # the edit matters more
            sidecars.gather(picture, earlier)
    known = sidecars.checksums(picture, earlier, are_own=has_rated)
    entry = write_entry(picture, record, versions, earlier, known, replacing)
    # A copy takes nothing from its original, which may be in the trash or on an absent disk.
    is_outdated = earlier and earlier.file != entry.file and _is_own(earlier, picture)
    if earlier and is_outdated and not (keeps_earlier or earlier.has_parked):
        remove_entry(earlier)
    # An empty one stays only to keep another from coming back.
    is_empty = not (record or versions or known or replacing)
    if is_empty and not (has_other_entry(picture, entry) or migration.earlier_edit(picture)):
        remove_entry(entry)
