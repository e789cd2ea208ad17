"""Decoded images, kept so that stepping and playing need not wait for the disk."""

import threading
from collections.abc import Collection
from concurrent.futures import Future
from pathlib import Path

from culens.files.reading import read
from culens.image import Image

MOST_BYTES = 768 * 2**20

Stamp = tuple[int, int, int] | None


def stamp_of(path: Path) -> Stamp:
    """Changes when the file does. None where there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class ImageCache:
    """Safe to use from any thread. Two who ask for one image share its decoding."""

    def __init__(self) -> None:
        self._entries: dict[tuple[Path, int], tuple[Stamp, Future[Image]]] = {}
        self._lock = threading.Lock()

    def read(self, path: Path, frame: int = 0) -> tuple[Image, Stamp]:
        key, stamp = (path, frame), stamp_of(path)
        mine: Future[Image] = Future()
        with self._lock:
            known = self._entries.get(key)
            if known is None or known[0] != stamp:
                known = self._entries[key] = stamp, mine
        if known[1] is mine:
            try:
                mine.set_result(read(path, frame=frame))
            except Exception as error:
                mine.set_exception(error)
            with self._lock:
                # The newest goes, since a loop over more frames than fit would evict every one.
                if mine.exception() or self._bytes() > MOST_BYTES:
                    self._entries.pop(key, None)
        return known[1].result(), stamp

    def keep_only(self, paths: Collection[Path]) -> None:
        with self._lock:
            self._entries = {key: known for key, known in self._entries.items() if key[0] in paths}

    def _bytes(self) -> int:
        ended = (future for _, future in self._entries.values() if future.done())
        return sum(future.result().pixels.nbytes for future in ended if not future.exception())
