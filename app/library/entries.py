"""The files in `.culens/` that each hold one picture's edit, and which of them is a picture's.

docs/presets.md has the format and the rules. Looking an entry up writes nothing.
"""

import ctypes
import functools
import os
import re
import secrets
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from culens.assets import SAMPLE
from culens.edit.source import SourceSettings
from culens.files.atomic import cannot_write, clear_temporaries
from culens.files.folders import is_writable_folder
from culens.files.stamps import Stamp, is_same_file, stamp_of
from culens.library.migration import upgraded
from culens.library.pictures import Picture, cached_until_changed, folders_near, renamed_in
from culens.library.records import (
    EditRecord,
    Version,
    Versions,
    listed_versions,
    read_content,
    versions_in,
    write_record,
)
from culens.library.user_data import data_folder, file_digest, name_digest
from culens.model.errors import FileError, UsageError

HIDDEN = ".culens"
_NAME = re.compile(r"(.+)\.([0-9a-f]{12})-([0-9a-f]{24})-([0-9a-f]{6})\.json", re.DOTALL)
_LONGEST_NAME = 190  # bytes, which leaves room for the rest within 255
_WINDOWS_HIDDEN = 2


@cached_until_changed(32)  # twins look through each other's entries
def _content_of(file: Path) -> dict[str, Any]:
    content = read_content(file)
    try:
        return content | {"versions": versions_in(content.get("versions", []))}
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None


class _Listed(NamedTuple):
    file: str
    name: str  # of the picture
    key: str
    digest: str
    edit_id: str  # stays the same while the edit follows its picture


class Entry:
    """Its file's name says whose it is. The rest is read when it is first needed."""

    def __init__(self, folder: Path, store: Path, listed: _Listed) -> None:
        self.folder, self.file = folder, store / listed.file  # the picture's folder; this entry
        _, self._name, self.key, self.digest, self.edit_id = listed
        self._content: dict[str, Any] | UsageError | None = None

    @functools.cached_property
    def path(self) -> Path:
        """Where the picture was when this was written."""
        return self.folder / Path(self._fact("name", self._name)).name

    @functools.cached_property
    def stamp(self) -> Stamp:
        return tuple(stamp) if len(stamp := self._fact("stamp", [])) == 3 else None

    @property
    def saved(self) -> int:
        return self._fact("saved", 0)  # type: ignore[no-any-return]

    @property
    def sidecars(self) -> dict[str, str]:
        """The checksum of each of the picture's sidecars then, by its name."""
        return self._fact("sidecars", {})  # type: ignore[no-any-return]

    @property
    def has_edit(self) -> bool:
        content = self._read()
        keys = "steps", "source", "versions"
        return isinstance(content, UsageError) or any(map(content.__getitem__, keys))

    @property
    def ratings(self) -> dict[str, int]:
        """Of its versions, by their names."""
        return {name: each.rating for name, each in self._versions().items()}

    def versions(self, picture: Picture) -> Versions:
        """With absolute names of files. An entry that cannot be read has none."""
        return _with_files(self._versions(), functools.partial(self._found, picture))

    def record(self, picture: Picture) -> EditRecord:
        """With absolute names of files. Raises UsageError."""
        if isinstance(content := self._read(), UsageError):
            raise content
        if self.is_replaced(picture):
            left = self._fact("replacing", {}).get("steps", [])
            content = content | {"steps": left, "source": SourceSettings()}
        return upgraded(content, picture.path).with_files(functools.partial(self._found, picture))

    def _found(self, picture: Picture, name: str) -> str:
        places = self.file.parent / name, picture.place.parent / HIDDEN / name
        names = [*map(os.path.normpath, places)]
        names.append(os.path.expanduser(str(self._fact("outside", {}).get(name, ""))))  # noqa: PTH111
        return next((each for each in names if os.path.exists(each)), names[0])  # noqa: PTH110

    def _versions(self) -> Versions:
        return content["versions"] if isinstance(content := self._read(), dict) else {}

    def is_replaced(self, picture: Picture) -> bool:
        """Whether that file is an export which took the picture's place just before a kill."""
        with suppress(OSError):
            wanted = self._fact("replacing", {}).get("sha256")
            return bool(wanted) and wanted == file_digest(picture.path)
        return False

    def is_of(self, picture: Picture, is_quick: bool = False) -> bool:
        """`is_quick` trusts the name, the size and the first bytes, and so reads no more."""
        stamp, changed = self.stamp, self._fact("changed", 0)
        if changed and (picture.stamp, picture.change_time) == (stamp, changed):
            picture.known_key, picture.known_digest = self.key, self.digest
        if picture.key != self.key:
            return False
        is_alike = stamp and picture.stamp and stamp[1] == picture.stamp[1]
        is_trusted = is_quick and is_alike and picture.path.name == self._name
        return bool(is_trusted) or picture.digest == self.digest

    def is_taken(self, picture: Picture) -> bool:
        """Whether a twin of that picture, with the same content, has the better claim."""
        if self.stamp == picture.stamp:  # only a hard link is as good
            return not is_same_file(self.path, picture.place) and stamp_of(self.path) == self.stamp
        if (own := renamed_in(self.folder, self.stamp)) and not is_same_file(own, picture.place):
            return True
        if is_same_file(self.path, picture.place):
            return False
        if self._fact("replacing", {}):  # it has gone into its picture's file, or is about to
            return True
        return self.is_of(Picture(self.path), is_quick=True)

    def parked(self, is_short: bool) -> Path:
        """Where a sidecar waits once another picture has needed its name."""
        return self.file.with_suffix(".short.xmp" if is_short else ".xmp")

    @property
    def has_parked(self) -> bool:
        return any(stamp_of(self.parked(is_short)) for is_short in (False, True))

    def _fact(self, name: str, default: Any) -> Any:
        facts = content.get("picture") if isinstance(content := self._read(), dict) else None
        value = facts.get(name) if isinstance(facts, dict) else None
        return value if isinstance(value, type(default)) else default

    def _read(self) -> dict[str, Any] | UsageError:
        if self._content is None:
            try:
                self._content = _content_of(self.file)
            except UsageError as error:
                self._content = error
        return self._content


def _with_files(versions: Versions, change: Callable[[str], str]) -> Versions:
    return {
        name: Version(each.with_files(change), rating) for name, (each, rating) in versions.items()
    }


def entry_of(picture: Picture, is_quick: bool = False) -> Entry | None:
    while entry := _best_entry(picture, is_quick):
        # Another process may have put a new one in its place since the folder was listed.
        if entry.saved or os.path.lexists(entry.file):
            return entry
    return None


def _best_entry(picture: Picture, is_quick: bool) -> Entry | None:
    place = picture.place
    for entry in entries_like(place):
        if entry.path.name == place.name:
            if entry.is_replaced(picture):
                return entry
            if entry.stamp == picture.stamp:
                entry.is_of(picture, is_quick=True)  # which may spare reading the file
    free = _free_entries(picture, is_quick)
    if same_file := [entry for entry in free if entry.stamp == picture.stamp]:
        return max(same_file, key=lambda entry: entry.saved)

    def likeness(entry: Entry) -> tuple[bool, bool, int]:
        return is_same_file(entry.path, place), entry.path.name == place.name, entry.saved

    edit_id = max(free, key=likeness).edit_id if free else ""
    later = (entry for entry in free if entry.edit_id == edit_id)
    return max(later, key=lambda entry: entry.saved, default=None)


def has_other_entry(picture: Picture, entry: Entry) -> bool:
    """Whether the picture would get steps or sidecars from another entry, without this one."""
    others = (each for each in _free_entries(picture, False) if each.file != entry.file)
    return any(each.has_edit or each.sidecars for each in others)


def _free_entries(picture: Picture, is_quick: bool) -> list[Entry]:
    return [
        entry
        for entry in _entries_by_key(picture)
        if entry.is_of(picture, is_quick) and not entry.is_taken(picture)
    ]


def entries_like(place: Path) -> list[Entry]:
    """Those of pictures that had this name, whatever their content and their suffix."""
    return _entries(place.parent, _stem(_short(place.name)))


def stores_of(folder: Path) -> tuple[Path, Path]:
    """Its own, and the one in the data folder that serves where that cannot be written."""
    return folder / HIDDEN, data_folder() / "folders" / name_digest(os.path.normcase(folder))


def write_entry(
    picture: Picture,
    record: EditRecord,
    versions: Versions,
    earlier: Entry | None,
    sidecars: dict[str, str],
    replacing: tuple[str, EditRecord] | None = None,
) -> Entry:
    """`earlier` is the entry that it carries on. Call it while `locked`. Raises FileError."""
    if not (picture.key and picture.digest):
        raise FileError(f"cannot read {picture.path}: it is no longer there")
    place, edit_id = picture.place, earlier.edit_id if earlier else secrets.token_hex(3)
    file = f"{_short(place.name)}.{picture.key}-{picture.digest}-{edit_id}.json"
    listed = _Listed(file, place.name, picture.key, picture.digest, edit_id)
    facts: dict[str, Any] = {"name": place.name, "stamp": picture.stamp}
    facts["changed"] = picture.change_time
    facts["saved"] = max(time.time_ns(), earlier.saved + 1 if earlier else 0)
    facts |= {"sidecars": sidecars} if sidecars else {}
    own, spare = stores_of(place.parent)

    def write_in(store: Path) -> Entry:
        outside: dict[str, str] = {}

        def stored(name: str) -> str:
            with suppress(ValueError):  # on another drive
                if store == own and Path(name).is_absolute():
                    relative = Path(os.path.relpath(name, own)).as_posix()
                    if not Path(name).is_relative_to(place.parent):
                        outside[relative] = _from_home(Path(name))
                    return relative
            return name

        relative = record.with_files(stored)
        others = {"versions": listed_versions(_with_files(versions, stored))} if versions else {}
        more: dict[str, Any] = {"outside": outside} if outside else {}
        if replacing:
            left = replacing[1].with_files(stored).steps
            more["replacing"] = {"sha256": replacing[0], "steps": left}
        _make(store, is_hidden=store == own)
        write_record(store / file, relative, picture=facts | more, **others)
        return Entry(place.parent, store, listed)

    # The sample is part of the installation.
    is_open = is_writable_folder(place.parent) and place != Path(os.path.realpath(SAMPLE))
    try:
        entry = write_in(own if is_open else spare)
    except FileError:
        if not is_open:
            raise
        entry = write_in(spare)
    _index(picture.key, place.parent, is_there=True)
    return entry


def remove_entry(entry: Entry) -> None:
    """One that stays, as in a folder that cannot be written, yields to a newer one."""
    if not is_writable_folder(entry.folder) and entry.file.parent.name == HIDDEN:
        return
    with suppress(OSError):
        entry.file.unlink()
        if not _entries(entry.folder, entry.key):
            _index(entry.key, entry.folder, is_there=False)
        if not _listing(store := entry.file.parent):
            clear_temporaries(store)
            store.rmdir()


def set_aside(entry: Entry) -> None:
    names = (entry.file.with_suffix(f".unreadable-{number}") for number in count(1))
    try:
        entry.file.rename(next(name for name in names if not name.exists()))
    except OSError as error:
        raise cannot_write(entry.file, error) from error


def _entries_by_key(picture: Picture) -> Iterator[Entry]:
    """Without any entry that could be its, the picture's file is not read."""
    own = picture.place.parent
    folders, has_index = [own, own.parent], stamp_of(data_folder() / "contents")
    if not (has_index or any(stamp_of(each / HIDDEN) for each in folders)):
        return
    for folder in set(_indexed(picture.key)) - {own}:
        near = [folder] if stamp_of(folder) else [folder, *folders_near(folder)]
        folders += [Path(os.path.realpath(each)) for each in near]
    for folder in dict.fromkeys(folders):
        yield from _entries(folder, picture.key)


def _entries(folder: Path, stem_or_key: str) -> list[Entry]:
    stores = stores_of(folder)
    return [Entry(folder, at, each) for at in stores for each in _listing(at).get(stem_or_key, ())]


@cached_until_changed(32)
def _listing(store: Path) -> dict[str, list[_Listed]]:
    with suppress(OSError, ValueError):
        return _indexed_files(tuple(os.listdir(store)))  # noqa: PTH208, Paths are slow
    return {}


@functools.lru_cache(8)
def _indexed_files(files: tuple[str, ...]) -> dict[str, list[_Listed]]:
    """Each entry under its picture's stem and under its key."""
    found = defaultdict(list)
    for listed in filter(None, map(_parsed, files)):
        found[_stem(listed.name)].append(listed)
        found[listed.key].append(listed)
    return found


@functools.lru_cache(2**15)
def _parsed(file: str) -> _Listed | None:
    return _Listed(file, *name.groups()) if (name := _NAME.fullmatch(file)) else None


def _stem(name: str) -> str:
    """With its dot, which no key has."""
    return f"{name.rpartition('.')[0] or name}."


def _short(name: str) -> str:
    return name if len(os.fsencode(name)) <= _LONGEST_NAME else name_digest(name)


def _from_home(path: Path) -> str:
    """The folder may be passed on, and a user's name need not go with it."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111, never raises
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def _make(store: Path, is_hidden: bool) -> None:
    try:
        store.mkdir(parents=not is_hidden, exist_ok=True)
    except OSError as error:
        raise cannot_write(store, error) from error
    if is_hidden and sys.platform == "win32":
        ctypes.windll.kernel32.SetFileAttributesW(str(store), _WINDOWS_HIDDEN)


def _indexed(key: str) -> list[Path]:
    """The folders in which this user has saved something for that content."""
    with suppress(OSError):
        names = (data_folder() / "contents" / key).read_bytes().split(b"\0")
        return [Path(os.fsdecode(name)) for name in names if name]
    return []


def _index(key: str, folder: Path, is_there: bool) -> None:
    """Where this cannot be written, an edit only fails to follow a move to a far folder."""
    if (folder in (folders := _indexed(key))) != is_there:
        folders = [*folders, folder] if is_there else [each for each in folders if each != folder]
        with suppress(OSError):
            (file := data_folder() / "contents" / key).parent.mkdir(parents=True, exist_ok=True)
            if folders:
                file.write_bytes(b"\0".join(map(os.fsencode, folders)))
            else:
                file.unlink()
