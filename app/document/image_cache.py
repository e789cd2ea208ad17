"""Decoded images, kept so that stepping and playing need not wait for the disk."""

import threading
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from pathlib import Path

from culens.files.reading import read_frames
from culens.files.stamps import Stamp, stamp_of
from culens.image import Image

MOST_BYTES = 768 * 2**20


class ImageCache:
    """Safe to use from any thread. Two who ask for one image share its decoding."""

    def __init__(self) -> None:
        self._entries: dict[tuple[Path, int], tuple[Stamp, Future[Image]]] = {}
        self._lock = threading.Lock()
        # An animation's decoder, which is far quicker at the next frame than at any other.
        self._playing: tuple[tuple[Path, int, Stamp], Iterator[Image]] | None = None

    def read(self, path: Path, frame: int = 0) -> tuple[Image, Stamp]:
        key, stamp = (path, frame), stamp_of(path)
        mine: Future[Image] = Future()
        with self._lock:
            known = self._entries.get(key)
            if known is None or known[0] != stamp:
                known = self._entries[key] = stamp, mine
        if known[1] is mine:
            try:
                mine.set_result(self._decode(path, frame, stamp))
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
            self._playing = None

    def _decode(self, path: Path, frame: int, stamp: Stamp) -> Image:
        frames = None
        with self._lock:
            if self._playing and self._playing[0] == (path, frame, stamp):
                frames, self._playing = self._playing[1], None
        image = next(frames := frames or read_frames(path, frame))
        metadata = image._metadata
        if metadata.frame_seconds and frame + 1 < metadata.frame_count:
            self._playing = (path, frame + 1, stamp), frames
        return image

    def _bytes(self) -> int:
        ended = (future for _, future in self._entries.values() if future.done())
        return sum(future.result().pixels.nbytes for future in ended if not future.exception())
