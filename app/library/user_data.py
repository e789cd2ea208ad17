"""The user's data folder, and the lock that all changes to stored work take."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_data_path

_in_this_process = threading.Lock()
_thread = threading.local()


def data_folder() -> Path:
    return user_data_path("culens", appauthor=False)


@contextmanager
def locked() -> Iterator[None]:
    """Keeps other threads and processes from the saved edits. Hold it only for small writes."""
    from filelock import FileLock  # slow to load, and starting does without it

    with ExitStack() as held:
        if not getattr(_thread, "has_lock", False):
            held.enter_context(_in_this_process)
            _thread.has_lock = True
            held.callback(setattr, _thread, "has_lock", False)
            with suppress(OSError):  # edits lie with their pictures, and need no data folder
                data_folder().mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(data_folder() / "edits.lock"))
        yield


def name_digest(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
