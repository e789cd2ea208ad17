"""Writing a file so that it is either complete or untouched."""

import functools
import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from culens.model.errors import FileError

# A temporary file's name holds its machine and process, so that a dead process's can be removed.
_TEMPORARY = re.compile(r"\.culens-(?:([0-9a-f]{8})-(\d+)-)?[0-9a-f]+\.part")
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_LONGEST_WRITE_SECONDS = 3600
# Windows cannot replace a file that is open, and scanners and indexers open each new one.
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1) if os.name == "nt" else ()


@contextmanager
def atomic_write(
    path: Path, *, overwrite: bool = True, around: AbstractContextManager[object] | None = None
) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well. Raises `FileError`.

    `around` is entered for the instant of replacing, when the new file is safe on the disk.
    """
    check_target(path, overwrite=overwrite)
    # A link stays a link: it is the file behind it that gets replaced.
    target = Path(os.path.realpath(path))
    _clear_temporaries_once(target.parent)
    temporary = target.with_name(f".culens-{_MACHINE}-{os.getpid()}-{secrets.token_hex(6)}.part")
    try:
        with temporary.open("x+b") as file:
            # Before any content is in it, in case the old file is private.
            with suppress(OSError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        with around or nullcontext():
            check_target(path, overwrite=overwrite)
            _replace(temporary, target)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _replace(temporary: Path, target: Path) -> None:
    for seconds in _RETRY_SECONDS:
        with suppress(PermissionError):
            temporary.replace(target)
            return
        time.sleep(seconds)
    temporary.replace(target)


def clear_temporaries(folder: Path) -> None:
    """Removes the temporary files of `atomic_write` that a dead process has left."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if (name := _TEMPORARY.fullmatch(entry.name)) and _is_abandoned(entry, name):
                    Path(entry).unlink()


_clear_temporaries_once = functools.lru_cache(maxsize=64)(clear_temporaries)


def _is_abandoned(entry: os.DirEntry[str], name: re.Match[str]) -> bool:
    import psutil  # slow to load, and leftover files are rare

    machine, process = name.groups()
    if machine is None or time.time() - entry.stat().st_mtime > _LONGEST_WRITE_SECONDS:
        return True
    return machine == _MACHINE and not psutil.pid_exists(int(process))


def check_target(path: Path, *, overwrite: bool) -> None:
    """Refuses a path that may not be written, so that callers can fail before they work."""
    try:
        if not path.exists():
            folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
            if folder.exists() and not folder.is_dir():
                raise cannot_write(path, f"{folder} is not a folder")
            if not folder.exists():
                raise cannot_write(path, f"the folder {folder} does not exist")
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
