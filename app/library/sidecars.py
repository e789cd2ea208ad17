"""Which sidecars are a picture's, when another program has renamed it and left them behind."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from culens.files import sidecars
from culens.files.atomic import cannot_write
from culens.files.marks import Marks
from culens.files.stamps import is_same_file, stamp_of
from culens.files.summary import summary_of
from culens.library.entries import Entry, entries_like, entry_of
from culens.library.pictures import Picture
from culens.library.user_data import file_digest


def rating_of(path: Path) -> int:
    """−1 to 5. Raises FileError, as `marks_of` does."""
    return marks_of(path).rating


def marks_of(path: Path) -> Marks:
    """A sidecar wins over the file. Raises FileError for a sidecar that cannot be read."""
    return marks_with(picture := Picture(path), entry_of(picture, is_quick=True))


def marks_with(picture: Picture, entry: Entry | None) -> Marks:
    found = sidecars.marks_of_sidecars(_sidecars(picture, entry))
    own = summary_of(picture.path).marks
    return own._replace(**found) if found else own


def sidecars_of(path: Path) -> list[Path]:
    """The one that counts most comes first."""
    return _sidecars(picture := Picture(path), entry_of(picture, is_quick=True))


def _sidecars(picture: Picture, entry: Entry | None) -> list[Path]:
    named = sidecars.sidecars_read(picture.path)
    return _beside(picture, entry, named) or _left_behind(picture, entry)


def own_sidecars(picture: Picture, entry: Entry | None) -> list[Path]:
    """Those beside it that belong to no other picture."""
    return _beside(picture, entry, sidecars.own_sidecars(picture.path))


def checksums(picture: Picture, entry: Entry | None, are_own: bool) -> dict[str, str]:
    """For its entry, by which it knows them again. Those just written `are_own`."""
    if not picture.is_in_place:
        return entry.sidecars if entry else {}
    found = sidecars.own_sidecars(picture.path) if are_own else own_sidecars(picture, entry)
    return {each.name: _checksum(each) for each in found}


def gather(picture: Picture, entry: Entry | None) -> None:
    """Brings the sidecars that it left behind. Call it while `locked`. Raises FileError."""
    if not entry or own_sidecars(picture, entry) or not (left := _left_behind(picture, entry)):
        return
    make_room(picture, entry)
    # A copy in another folder takes nothing from its original.
    is_owner = entry.stamp == picture.stamp or entry.folder == picture.place.parent
    for sidecar in left:
        is_short = sidecar == entry.parked(True) or sidecar.stem == entry.path.stem
        target = Path(f"{picture.path.with_suffix('') if is_short else picture.path}.xmp")
        if not os.path.lexists(target):
            _move(sidecar, target, is_copy=not is_owner)


def make_room(picture: Picture, entry: Entry | None) -> None:
    """Puts away the sidecars of the picture that had its name before. Raises FileError."""
    for sidecar in sidecars.own_sidecars(picture.path):
        if owner := _other_owner(sidecar, picture, entry):
            _move(sidecar, owner.parked(is_short=sidecar.stem == picture.path.stem))


def _beside(picture: Picture, entry: Entry | None, named: list[Path]) -> list[Path]:
    return [each for each in named if not _other_owner(each, picture, entry)]


def _other_owner(sidecar: Path, picture: Picture, entry: Entry | None) -> Entry | None:
    others = [
        each
        for each in entries_like(picture.place)
        if sidecar.name in each.sidecars and not (entry and each.edit_id == entry.edit_id)
    ]
    if not others or (checksum := _checksum(sidecar)) in (entry.sidecars.values() if entry else ()):
        return None
    # One that another program has changed since is still no newer picture's.
    is_older = not entry and (stamp_of(sidecar) or (0,)) < (picture.stamp or (0,))
    owners = (each for each in others if is_older or each.sidecars[sidecar.name] == checksum)
    return max(owners, key=lambda each: each.saved, default=None)


def _left_behind(picture: Picture, entry: Entry | None) -> list[Path]:
    if not entry:
        return []
    found = [each for each in map(entry.parked, (False, True)) if stamp_of(each)]
    if not (found or is_same_file(entry.path, picture.place)):
        former = Picture(entry.path)
        found = [
            each
            for each in sidecars.own_sidecars(entry.path)
            if _checksum(each) == entry.sidecars.get(each.name)
            or not (former.stamp or _other_owner(each, former, entry))
        ]
    return sidecars.newest_first(found)


def _checksum(sidecar: Path) -> str:
    with suppress(OSError):
        return file_digest(sidecar)[:16]
    return ""


def _move(sidecar: Path, target: Path, is_copy: bool = False) -> None:
    try:
        (shutil.copy2 if is_copy else shutil.move)(sidecar, target)
    except OSError as error:
        raise cannot_write(target, error) from error
