"""Each image's saved edits: a preset in the user's data folder, named after the image's path.

Any number of windows and commands may use them at once. originals.py has the rules.
"""

import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from culens.document.storage.identities import RETIRING, Identity
from culens.document.storage.merging import Records, merged
from culens.document.storage.presets import (
    MOST_STEPS,
    anchored,
    read_records,
    records_of,
    runnable,
    save_records,
    stack_of,
)
from culens.errors import FileError, UsageError
from culens.files.atomic import atomic_write, cannot_write
from culens.stack import Stack

_in_this_process = threading.Lock()


class Saved(NamedTuple):
    records: Records  # as they stand in the file
    stack: Stack  # with a placeholder for each step that cannot run


def data_folder() -> Path:
    return user_data_path("culens", appauthor=False)


def edits_path(image_path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(image_path))))
    return data_folder() / "edits" / f"{name.hexdigest()[:32]}.json"


def read_saved(image_path: Path) -> Saved:
    """Empty for an image without edits. Raises FileError where they cannot be read."""
    _follow(image_path)
    if os.path.exists(_note_path(image_path)):  # noqa: PTH110, never raises
        with locked():
            _finish_retiring(image_path)
    return _saved(image_path, _records(image_path))


def has_edits(image_path: Path) -> bool:
    _follow(image_path)
    return os.path.exists(edits_path(image_path))  # noqa: PTH110, never raises


def load_edits(image_path: Path) -> Stack:
    """Raises FileError unless every step can run."""
    try:
        return runnable(read_saved(image_path).stack, edits_path(image_path))
    except UsageError as error:
        raise _unreadable(image_path, error) from None


def save_edits(image_path: Path, stack: Stack, base: Records | None = None) -> Saved:
    """Returns what is saved now. Raises FileError.

    `base` is the saved edit that the stack started from. Others' changes since then are merged in.
    """
    records = records_of(stack)
    with locked():
        _finish_retiring(image_path)
        try:
            current = _records(image_path)
        except FileError:
            _set_aside(edits_path(image_path))  # a newer release may have written it
            current, base = [], None
        result = records if base is None else merged(base, records, current)
        if len(result) > MOST_STEPS:
            raise FileError(f"with another window's they are more than {MOST_STEPS} steps")
        if result != current:
            _write(image_path, result)
    if result == records:  # reading a long brush back would hold up the next stroke
        return Saved(result, tuple(anchored(step, Path()) for step in stack))
    return _saved(image_path, result)


@contextmanager
def retiring(image_path: Path, applied: Stack, digest: str) -> Iterator[None]:
    """Wraps the replacing of an image by the result of `applied`, whose SHA-256 is `digest`.

    The saved edit is removed if `applied` begins with it. A note is written first, so that the next
    reader of the edit can finish the removal if this process is killed. Call it while `locked`.
    """
    _finish_retiring(image_path)
    saved = Saved([], ())
    with suppress(FileError):  # what cannot be read has not been applied
        saved = _saved(image_path, _records(image_path))
    steps = records_of(saved.stack)
    if steps and steps == records_of(applied[: len(steps)]):
        unused = [each for each, step in zip(*saved, strict=True) if not step.enabled]
        with atomic_write(_note_path(image_path)) as file:
            file.write(json.dumps([digest, saved.records, unused]).encode())
    # Before and after, so that the new content is never taken for another picture.
    Identity(image_path, edits_path(image_path)).settle()
    try:
        yield
    finally:
        Identity(image_path, edits_path(image_path)).settle()
        with suppress(FileError):  # the note stays for the next try
            _finish_retiring(image_path)


@contextmanager
def locked() -> Iterator[None]:
    """Keeps other threads and processes from the saved edits. Hold it only for small writes."""
    from filelock import FileLock  # slow to load, and starting does without it

    with _in_this_process, ExitStack() as held:
        # Where no lock can be made, no edit can be saved either, and that write says so.
        with suppress(OSError):
            data_folder().mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(data_folder() / "edits.lock"))
        yield


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _follow(image_path: Path) -> None:
    """Brings the edit of a file that was renamed or moved. A note of retiring comes first."""
    edit = edits_path(image_path)
    if os.path.isdir(edit.parent) and not Identity(image_path, edit).is_settled:  # noqa: PTH112
        with locked(), suppress(FileError):
            _finish_retiring(image_path)
            if not (identity := Identity(image_path, edit)).is_settled:
                identity.follow()


def _note_path(image_path: Path) -> Path:
    return edits_path(image_path).with_suffix(RETIRING)


def _finish_retiring(image_path: Path) -> None:
    if not os.path.exists(note := _note_path(image_path)):  # noqa: PTH110, never raises
        return
    try:
        digest, applied, unused = json.loads(note.read_bytes())
        if digest_of(image_path) == digest:
            _write(image_path, merged(applied, _records(image_path), unused))
        note.unlink()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"{note} is damaged"
        raise FileError(f"cannot tell whether {image_path} holds its edits: {cause}") from error


def _records(image_path: Path) -> Records:
    path = edits_path(image_path)
    try:
        return read_records(path)
    except UsageError as error:
        if not os.path.exists(path):  # noqa: PTH110, never raises
            return []
        raise _unreadable(image_path, error) from None


def _saved(image_path: Path, records: Records) -> Saved:
    return Saved(records, stack_of(records, edits_path(image_path).parent))


def _write(image_path: Path, records: Records) -> None:
    path = edits_path(image_path)
    try:
        if records:
            path.parent.mkdir(parents=True, exist_ok=True)
            save_records(path, records, image=str(image_path))
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error
    Identity(image_path, path).settle()


def _set_aside(path: Path) -> None:
    names = (path.with_suffix(f".unreadable-{number}") for number in count(1))
    try:
        path.rename(next(name for name in names if not name.exists()))
    except OSError as error:
        raise cannot_write(path, error) from error


def _unreadable(image_path: Path, error: Exception) -> FileError:
    return FileError(f"cannot use the saved edits of {image_path}: {error}")
