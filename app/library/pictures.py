"""A picture as its content, and finding it again after another program has renamed or moved it."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from culens.files.content import content_digest, content_key
from culens.files.folders import image_names_in, subfolders_of
from culens.files.stamps import Stamp, stamp_of
from culens.model.errors import FileError

Value = TypeVar("Value")

# A file system's clock is coarse, so a file that has just changed may change again unnoticed.
_TICK_NANOSECONDS = 20_000_000
_COARSEST_TICK_NANOSECONDS = 2_000_000_000


def change_time_of(path: Path) -> int:
    """When anything about the file last changed. 0 while it could change without this changing."""
    with suppress(OSError, ValueError):
        status = path.stat()
        changed = max(status.st_ctime_ns, status.st_mtime_ns)
        tick = _TICK_NANOSECONDS if changed % 10**7 else _COARSEST_TICK_NANOSECONDS
        return status.st_ctime_ns if abs(time.time_ns() - changed) > tick else 0
    return 0


def cached_until_changed(most: int) -> Callable[[Callable[[Path], Value]], Callable[[Path], Value]]:
    """Keeps a function's results for that many files or folders, each until it changes."""

    def decorate(read: Callable[[Path], Value]) -> Callable[[Path], Value]:
        kept = functools.lru_cache(most)(lambda path, *state: read(path))
        return lambda path: (
            kept(path, mark, stamp_of(path)) if (mark := change_time_of(path)) else read(path)
        )

    return decorate


_key_of, _digest_of = map(cached_until_changed(2**15), (content_key, content_digest))


class Picture:
    """What a file held when this was made. Its checksums are read when they are first needed."""

    def __init__(self, path: Path) -> None:
        self.path, self.stamp, self.change_time = path, stamp_of(path), change_time_of(path)
        self.seen = time.time_ns()
        self.known_key = self.known_digest = ""

    @functools.cached_property
    def place(self) -> Path:
        """A file and a link to it are one picture."""
        return Path(os.path.realpath(self.path))

    @property
    def key(self) -> str:
        """Empty if the file went before it was read, like `digest`."""
        self.known_key = self.known_key or self._read(_key_of)
        return self.known_key

    @property
    def digest(self) -> str:
        self.known_digest = self.known_digest or self._read(_digest_of)
        return self.known_digest

    @property
    def is_in_place(self) -> bool:
        return self.stamp is not None and stamp_of(self.path) == self.stamp

    def read_checksums(self) -> None:
        _ = self.key, self.digest

    def is_same_file(self, later: "Picture") -> bool:
        """A hard link is a picture of its own."""
        return self.stamp == later.stamp and (self.path == later.path or not self.is_in_place)

    def is_retagged(self, later: "Picture") -> bool:
        """As far as is known without reading."""
        return self.path == later.path and self.known_digest == later.known_digest != ""

    def has_content_of(self, other: "Picture") -> bool:
        return bool(self.key) and self.key == other.key and self.digest == other.digest != ""

    def find(self) -> "Picture | None":
        """As it is now. A copy that was made since stands in for a file that has gone."""
        if self.is_in_place:
            return self
        if (path := self._same_file()) is not None:
            found = Picture(path)
            found.known_key, found.known_digest = self.known_key, self.known_digest
            return found
        if (now := Picture(self.path)).stamp:
            return now if now.has_content_of(self) else None
        # Retagging makes a new file, so one that was also renamed is known only by its content.
        paths = [self.path.with_name(name) for name in _names_by_inode(self.path.parent).values()]
        copies = (Picture(each) for each in (*paths, *self._nearby()) if self._is_newer(each))
        return next((each for each in copies if each.has_content_of(self)), None)

    def _is_newer(self, path: Path) -> bool:
        with suppress(OSError):
            return path.stat().st_ctime_ns > self.seen - _TICK_NANOSECONDS
        return False

    def _same_file(self) -> Path | None:
        if self.stamp and (renamed := renamed_in(self.path.parent, self.stamp)):
            return renamed
        return next((each for each in self._nearby() if stamp_of(each) == self.stamp), None)

    def _nearby(self) -> Iterator[Path]:
        if self.stamp:
            yield from (folder / self.path.name for folder in folders_near(self.path.parent))

    def _read(self, checksum: Callable[[Path], str]) -> str:
        with suppress(OSError, ValueError):
            if (path := self.path if self.is_in_place else self._same_file()) and path.is_file():
                found = checksum(path)
                return found if stamp_of(path) == self.stamp else ""
        return ""


def renamed_in(folder: Path, stamp: Stamp) -> Path | None:
    """The picture in that folder which is this very file."""
    name = _names_by_inode(folder).get(stamp[2]) if stamp else None
    return folder / name if name and stamp_of(folder / name) == stamp else None


def folders_near(folder: Path) -> Iterator[Path]:
    """Where people move pictures to, and what the folder or one above it may be called now."""
    yield from _subfolders(folder)
    yield folder.parent
    for sibling in _subfolders(folder.parent):
        yield from (sibling, sibling / folder.name) if sibling != folder else ()
    if missing := [each for each in folder.parents if not stamp_of(each)]:
        rest = folder.relative_to(missing[-1])
        yield from (each / rest for each in _subfolders(missing[-1].parent))


def _subfolders(folder: Path) -> list[Path]:
    with suppress(FileError):
        return subfolders_of(folder)
    return []


@cached_until_changed(8)
def _names_by_inode(folder: Path) -> dict[int, str]:
    """A backup such as a.jpg~ is no picture, and is left out."""
    with suppress(OSError, FileError):
        names = set(image_names_in(folder, with_videos=True))
        with os.scandir(folder) as entries:
            return {each.inode(): each.name for each in entries if each.name in names}
    return {}


def moved_along(old: Path, new: Path) -> Callable[[str], str]:
    """Finds a step's file that has gone, where it has moved with the picture's folder."""

    def found(name: str) -> str:
        with suppress(ValueError):  # on another drive
            if old != new and not stamp_of(Path(name)):
                moved = os.path.normpath(new / os.path.relpath(name, old))
                return moved if stamp_of(Path(moved)) else name
        return name

    return found
