"""Writing a file so that it is either complete or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from culens.errors import FileError


@contextmanager
def atomic_write(path: Path, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well. Raises `FileError`."""
    check_target(path, overwrite=overwrite)
    # A link stays a link: it is the file behind it that gets replaced.
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".culens-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            # Before any content is in it, in case the old file is private.
            with suppress(OSError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_target(path, overwrite=overwrite)
        draft.replace(target)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_target(path: Path, *, overwrite: bool) -> None:
    """Refuses a path that may not be written, so that callers can fail before they work."""
    try:
        if not path.exists():
            if not path.parent.is_dir():
                raise cannot_write(path, f"the folder {path.parent} does not exist")
        elif not path.is_file():
            raise cannot_write(path, "it is a folder" if path.is_dir() else "it is not a file")
        elif not overwrite:
            raise FileError(
                f"{path} already exists; to replace it, pass --overwrite (Python: overwrite=True)"
            )
        elif not path.stat().st_mode & 0o222 or not os.access(path, os.W_OK):
            # Renaming over it would succeed, against its owner's wish.
            raise cannot_write(path, "it is read-only")
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path, reason: str | Exception) -> FileError:
    return FileError(f"cannot write {path}: {getattr(reason, 'strerror', None) or reason}")
