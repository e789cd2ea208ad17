"""The rules by which no work is lost. docs/formats.md states them for users.

1. An original is replaced only on request, only once, and only by a file that holds all of it.
   Every export of the command and the window ends in `store`, which holds to that.
   Beside the inputs, nothing else is replaced but an earlier export.
2. A saved edit changes only when its user changes that picture's edit, or when it has gone into
   the file. `EditKeeper` saves nothing else, and `edits.save_edits` merges what two windows save.

A database in the data folder, which holds digests only, tells an earlier export from anything else.
It knows a file by its content, so an export may be moved, and one that has been changed no longer
counts. A record that cannot be kept is no error: an unknown file is treated as the user's own.
"""

import functools
import hashlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from culens.edit.step import Stack
from culens.files.atomic import atomic_write
from culens.files.formats import MinorLoss
from culens.files.metadata.record import RAW, FileMetadata
from culens.files.options import ExportOptions
from culens.files.reading import reading
from culens.files.stamps import Stamp, is_same_file, stamp_of
from culens.library import edits
from culens.library.presets import record_of
from culens.library.user_data import data_folder, file_digest, locked
from culens.model.errors import FileError
from culens.model.image import Image, Origin

_MOST_ROWS = 200_000
# A longer source is known by samples, so that cutting a short piece from a film stays quick.
_SAMPLES, _SAMPLE_BYTES = 512, 2**17
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    place BLOB,  -- of its path
    content BLOB,
    source BLOB,  -- of the input's content and frame; null for an original
    stamps BLOB,  -- of both files then, which spares reading them
    steps BLOB,  -- of the batch that replaced an original
    ended REAL  -- when such a batch completed
);
CREATE INDEX IF NOT EXISTS by_place ON files (place);
CREATE INDEX IF NOT EXISTS by_content ON files (content);
"""
_in_this_process = threading.Lock()  # SQLite itself would wait by sleeping


class Journal:
    """The originals that batches with the same steps have replaced, so that none is done twice.

    A batch counts if it was interrupted, or if it was still running when this one was `started`.
    """

    def __init__(self, shared: Stack, options: ExportOptions, started: float) -> None:
        records = [record_of(step) for step in shared if step.enabled]
        self.steps, self._started = json.dumps(records or repr(options)), started

    def has_replaced(self, path: Path) -> bool:
        """Whether the file is as such a batch left it."""
        contents = [
            row["content"]
            for row in _rows("place", _place(path))
            if row["steps"] == _key(self.steps)
            if not row["ended"] or self._started < row["ended"] <= time.time()
        ]
        with suppress(OSError):
            return bool(contents) and _key(file_digest(path)) in contents
        return False

    def finish(self, paths: Iterable[Path]) -> None:
        with _database(is_durable=True) as database:
            database.executemany(
                "UPDATE files SET ended = ? WHERE place = ? AND steps = ? AND ended IS NULL",
                [(time.time(), _place(path), _key(self.steps)) for path in paths],
            )


def is_original(image: Image, path: Path) -> bool:
    """Whether writing there would replace the file that the image came from."""
    origin = image._metadata.origin
    return origin is not None and is_same_file(origin.path, path) and stamp_of(path) is not None


def check_replaceable(image: Image, path: Path, losses: Iterable[str], frames: int) -> None:
    """Raises FileError unless an export of `frames` frames with these losses loses no work."""
    metadata = image._metadata
    if metadata.origin is None or stamp_of(path) != metadata.origin.stamp:
        raise FileError(f"{path} is not replaced, because it has changed since it was read")
    grave = [loss for loss in losses if not isinstance(loss, MinorLoss)]
    if metadata.file_format == RAW:
        grave = ["It is a camera's raw file."]
    elif frames < metadata.frame_count:
        grave = [f"Only {frames} of its {metadata.frame_count} frames would remain."]
    elif FileMetadata.of(metadata).layer is not None:
        grave = ["Only one layer would remain."]
    if grave:
        raise FileError(
            f"{path} is not replaced, because the new file would not hold all of it. "
            f"{' '.join(grave)} Export it under another name."
        )


def check_not_among_inputs(path: Path, folders: set[tuple[int, int]]) -> None:
    """Raises FileError for a file in one of `folders_of` the inputs that is no earlier export."""
    if os.path.isfile(path) and folders & folders_of([path]) and not is_export(path):  # noqa: PTH113, never raises
        raise FileError(
            f"{path} is not replaced, because it lies in an input's folder and is no earlier "
            "export; choose another name or folder"
        )


def folders_of(paths: Collection[Path]) -> set[tuple[int, int]]:
    """As device and inode, since a folder has many names. A link also lies where its file does."""
    folders = {path.parent for path in paths}
    folders |= {Path(os.path.realpath(path)).parent for path in paths if os.path.islink(path)}  # noqa: PTH114, never raises
    found = set()
    for folder in folders:
        with suppress(OSError, ValueError):
            found.add(((status := folder.stat()).st_dev, status.st_ino))
    return found


def store(
    path: Path,
    write: Callable[[BinaryIO], tuple[str, ...]],
    image: Image,
    applied: Stack,
    frames: int,
    overwrite: bool,
    journal: Journal | None = None,
) -> tuple[str, ...]:
    """Writes an export, and returns the losses that `write` names.

    If it replaces the original, the saved edit that it holds is removed.
    """

    @contextmanager
    def replacing() -> Iterator[None]:
        with locked():
            check_replaceable(image, path, losses, frames)
            with edits.replacing_picture(path, applied, digest):
                note_original(path, digest, journal.steps if journal else None)
                yield

    origin = image._metadata.origin
    around = replacing() if is_original(image, path) else None
    with atomic_write(path, overwrite=overwrite, around=around) as file:
        losses = write(file)
        file.flush()
        digest = file_digest(Path(file.name))
        if origin and not around:
            # Before the file has its name, so that a kill leaves no unknown export.
            frame = image._metadata.frame if frames == 1 else 0
            note_export(path, digest, stamp_of(file.fileno()), origin, frame)
    return losses


def note_export(path: Path, digest: str, stamp: Stamp, origin: Origin, frame: int = 0) -> None:
    """`digest` and `stamp` are the export's. It need not have its name yet."""
    source = ""
    with suppress(OSError):
        source = _source_digest(*origin) if stamp_of(origin.path) == origin.stamp else ""
    if source == digest:  # or the original would pass for its own export
        note_original(origin.path, digest)
    _add(path, digest, _key(source, frame), _key(stamp, origin.stamp, frame), None)


def digest_ahead(source: Path) -> None:
    """For `note_export`, which then need not wait. It also brings the file into memory."""
    with suppress(OSError, ValueError):
        if source.is_file():
            _source_digest(source.absolute(), stamp_of(source))


def note_film(path: Path, source: Path) -> None:
    with suppress(OSError):
        note_export(path, file_digest(path), stamp_of(path), Origin(source, stamp_of(source)))


def note_original(path: Path, digest: str, steps: str | None = None) -> None:
    """A result that replaces its original is the only copy, and so never counts as an export."""
    _add(path, digest, None, None, _key(steps) if steps else None)


def is_export(path: Path) -> bool:
    """Whether the file is just as culens exported it."""
    with suppress(OSError):
        rows = _rows("content", _key(file_digest(path))) if path.is_file() else []
        here = [row for row in rows if row["place"] == _place(path)]
        return bool(rows) and all(row["source"] for row in here[:1] or rows)
    return False


def is_exported(path: Path, source: Path, frame: int = 0, *, trusts_name: bool = False) -> bool:
    """Whether a run that resumes can skip this output. Raises FileError if another file is there.

    With `trusts_name`, a file of which nothing is known counts as that source's.
    """
    if not os.path.isfile(path):  # noqa: PTH113, never raises
        return False
    here, stamp = _rows("place", _place(path)), stamp_of(source)
    if any(row["stamps"] == _key(stamp_of(path), stamp, frame) for row in here):
        return True
    with reading(path):
        # An export that was retouched since still stands for its source.
        rows = _rows("content", _key(file_digest(path))) or here[:1]
    with reading(source):
        is_own = _key(_source_digest(source, stamp), frame) in (row["source"] for row in rows)
    if is_own or (trusts_name and not rows):
        return True
    cause = "was not written from {} as it is now" if rows else "is no known export of {}"
    raise FileError(
        f"{path} already exists, but {cause.format(source)}; choose another name or folder, "
        "or pass --overwrite in place of --skip-existing"
    )


def _add(
    path: Path, digest: str, source: bytes | None, stamps: bytes | None, steps: bytes | None
) -> None:
    row = _place(path), _key(digest), source, stamps, steps
    # Only a batch in place must outlast a power cut, since its steps would run twice.
    with _database(is_durable=bool(steps)) as database:
        added = database.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, NULL)", row)
        database.execute("DELETE FROM files WHERE rowid <= ? - ?", (added.lastrowid, _MOST_ROWS))


def _rows(column: str, key: bytes) -> list[Any]:
    """Newest first."""
    with _database() as database:
        query = f"SELECT * FROM files WHERE {column} = ? ORDER BY rowid DESC"
        return database.execute(query, (key,)).fetchall()
    return []


@contextmanager
def _database(is_durable: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, whose failure is passed over. A damaged record starts afresh."""
    path = data_folder() / "exports.sqlite"
    with _in_this_process:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            database = _opened(path, is_durable)
        except (OSError, sqlite3.Error) as error:
            _drop_if_damaged(path, error)
            database = _opened(":memory:", is_durable)
        try:
            with closing(database), database:
                yield database
        except sqlite3.Error as error:
            _drop_if_damaged(path, error)


def _opened(path: Path | str, is_durable: bool) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=30)
    database.row_factory = sqlite3.Row
    try:
        database.executescript(f"PRAGMA synchronous = {'FULL' if is_durable else 'OFF'};{_SCHEMA}")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _drop_if_damaged(path: Path, error: Exception) -> None:
    if type(error) is sqlite3.DatabaseError:  # a full disk or a lock raises a subclass
        with suppress(OSError):
            path.unlink()


@functools.lru_cache(maxsize=256)
def _source_digest(path: Path, stamp: Hashable) -> str:
    """`stamp` renews the cache, which serves a film's frames."""
    if (size := path.stat().st_size) <= _SAMPLES * _SAMPLE_BYTES:
        return file_digest(path)
    digest = hashlib.sha256(b"%d" % size)
    with path.open("rb") as file:
        for number in range(_SAMPLES):
            file.seek(number * (size - _SAMPLE_BYTES) // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def _place(path: Path) -> bytes:
    return _key(os.path.normcase(os.path.realpath(path)))


def _key(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()[:16]
