"""The rules by which no work is lost. docs/formats.md states them for users.

1. An original is replaced only on request, only once, and only by a file that holds all of it.
   Every export of the command and the window ends in `store`, which holds to that.
   Beside the inputs, nothing else is replaced but an earlier export.
2. A saved edit changes only when its user changes that picture's edit, or when it has gone into
   the file. `EditKeeper` saves nothing else, and `edits.save_edits` merges what two windows save.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from culens.edit.step import Stack
from culens.exporting import record as exports
from culens.files.atomic import atomic_write
from culens.files.decoders.decoded import RAW
from culens.files.formats import MinorLoss
from culens.files.metadata.record import FileMetadata
from culens.files.options import ExportOptions
from culens.files.stamps import is_same_file, stamp_of
from culens.library import edits
from culens.library.presets import record_of
from culens.library.user_data import locked
from culens.model.errors import FileError
from culens.model.image import Image


class Journal:
    """The originals that batches with the same steps have replaced, so that none is done twice.

    A batch counts if it was interrupted, or if it was still running when this one was `started`.
    """

    def __init__(self, shared: Stack, options: ExportOptions, started: float) -> None:
        records = [record_of(step) for step in shared if step.enabled]
        self.steps, self._started = json.dumps(records or repr(options)), started

    def has_replaced(self, path: Path) -> bool:
        return exports.was_replaced(path, self.steps, self._started)

    def finish(self, paths: Iterable[Path]) -> None:
        exports.note_end(paths, self.steps)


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
    if os.path.isfile(path) and folders & folders_of([path]) and not exports.is_export(path):  # noqa: PTH113, never raises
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
    content: memoryview,
    losses: Iterable[str],
    *,
    image: Image,
    applied: Stack,
    frames: int,
    overwrite: bool,
    journal: Journal | None = None,
) -> None:
    """Writes an export. If it replaces the original, the saved edit that it holds is removed."""

    @contextmanager
    def replacing() -> Iterator[None]:
        with locked():
            check_replaceable(image, path, losses, frames)
            with edits.replacing_picture(path, applied, digest):
                exports.note_original(path, digest, journal.steps if journal else None)
                yield

    digest, origin = hashlib.sha256(content).hexdigest(), image._metadata.origin
    around = replacing() if is_original(image, path) else None
    with atomic_write(path, overwrite=overwrite, around=around) as file:
        file.write(content)
        if origin and not around:
            # Before the file has its name, so that a kill leaves no unknown export.
            file.flush()
            frame = image._metadata.frame if frames == 1 else 0
            exports.note_export(path, digest, stamp_of(file.fileno()), origin, frame)
