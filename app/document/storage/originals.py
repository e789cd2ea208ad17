"""The rules by which no work is lost. docs/formats.md states them for users.

1. An original is replaced only on request, only once, and only by a file that holds all of it.
   Every export of the command and the window ends in `store`, which holds to that.
2. A saved edit changes only when its user changes that picture's edit, or when it has gone into
   the file. `EditKeeper` saves nothing else, and `edits.save_edits` merges what two windows save.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from culens.document.storage import edits
from culens.document.storage.presets import record_of
from culens.errors import FileError
from culens.files.atomic import atomic_write
from culens.files.decoders.decoded import RAW
from culens.files.formats import MinorLoss
from culens.files.metadata.record import FileMetadata
from culens.files.options import ExportOptions
from culens.files.stamps import is_same_file, stamp_of
from culens.image import Image
from culens.stack import Stack


class Journal:
    """The originals that a batch has replaced, kept until a batch with the same steps completes.

    Running an interrupted batch again skips them. A journal that cannot be written is no error.
    """

    def __init__(self, shared: Stack, options: ExportOptions) -> None:
        steps = [record_of(step) for step in shared if step.enabled]
        key = hashlib.sha256(json.dumps(steps or repr(options)).encode()).hexdigest()[:32]
        self._path = edits.data_folder() / "unfinished" / key
        self._entries = self._read()

    def has_replaced(self, path: Path) -> bool:
        """Whether the file still has the content that an unfinished batch gave it."""
        digests = self._entries.get(edits.edits_path(path).stem)
        return digests is not None and edits.digest_of(path) in digests

    def add(self, path: Path, digest: str) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="ascii") as file:
                # The newline comes first, in case a killed process left half a line.
                file.write(f"\n{edits.edits_path(path).stem} {digest}")
                file.flush()
                os.fsync(file.fileno())

    def finish(self, paths: Iterable[Path]) -> None:
        own = {edits.edits_path(path).stem for path in paths}
        with suppress(OSError, FileError), edits.locked():
            others = {name: each for name, each in self._read().items() if name not in own}
            if not others:
                self._path.unlink(missing_ok=True)
                return
            with atomic_write(self._path) as file:
                for name, digests in others.items():
                    file.writelines(f"\n{name} {digest}".encode() for digest in digests)

    def _read(self) -> dict[str, set[str]]:
        entries: dict[str, set[str]] = {}
        with suppress(OSError):
            for line in filter(None, self._path.read_text("ascii", "replace").splitlines()):
                name, _, digest = line.partition(" ")
                entries.setdefault(name, set()).add(digest)
        return entries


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
        digest = hashlib.sha256(content).hexdigest()
        with edits.locked():
            check_replaceable(image, path, losses, frames)
            with edits.retiring(path, applied, digest):
                if journal:
                    journal.add(path, digest)
                yield

    around = replacing() if is_original(image, path) else None
    with atomic_write(path, overwrite=overwrite, around=around) as file:
        file.write(content)
