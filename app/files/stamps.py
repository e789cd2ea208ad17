"""Telling whether a file has changed."""

import os
from pathlib import Path

Stamp = tuple[int, int, int] | None  # changes when a file does; None where there is no file


def stamp_of(file: Path | int) -> Stamp:
    """Takes a path or an open descriptor."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def is_same_file(first: Path, second: Path) -> bool:
    """Whether replacing one replaces the other. A hard link is a file of its own."""
    is_linked = os.path.islink(first) or os.path.islink(second)  # noqa: PTH114, never raises
    if not is_linked and first.name.casefold() != second.name.casefold():
        return False
    first, second = (Path(os.path.realpath(path)) for path in (first, second))
    # Some file systems ignore case, and only they know.
    is_alike = str(first).casefold() == str(second).casefold()
    return first == second or (is_alike and stamp_of(first) == stamp_of(second) is not None)
