"""Decoded images, kept so that stepping and playing need not wait for the disk."""

import threading
from collections.abc import Collection
from pathlib import Path

from culens.files.metadata.record import Raw
from culens.files.stamps import stamp_of
from culens.files.video_kinds import is_video
from culens.model.image import Image
from culens.render.films import VideoSource
from culens.render.sources import FileSource

MOST_BYTES = 768 * 2**20


class ImageCache:
    """Safe to use from any thread. Sources hold their frames weakly, and this keeps them alive."""

    def __init__(self, engine: str = "cpu") -> None:
        self._engine = engine
        self._entries: dict[tuple[Path, Raw, str | None], tuple[FileSource, set[Image]]] = {}
        self._lock = threading.Lock()

    def holds(self, path: Path, raw: Raw) -> bool:
        source, held = self._entries.get((path, raw, None), (None, ()))
        return bool(source and held and source.stamp == stamp_of(path))

    def read(
        self, path: Path, index: int = 0, raw: Raw = None, layer: str | None = None
    ) -> tuple[FileSource | VideoSource, Image]:
        if is_video(path):  # it holds a decoder, and playing has a cache of its own
            return (video := VideoSource(path, self._engine)), video.frame(index)
        stamp, key = stamp_of(path), (path, raw, layer)
        with self._lock:
            if key not in self._entries or self._entries[key][0].stamp != stamp:
                self._entries[key] = FileSource(path, raw=raw, layer=layer), set()
            source, held = self._entries[key]
        image = source.frame(index)
        with self._lock:
            used = sum(each.pixels.nbytes for _, kept in self._entries.values() for each in kept)
            # A full cache evicts nothing: a loop over more frames than fit would then never hit.
            if used + image.pixels.nbytes <= MOST_BYTES:
                held.add(image)
        return source, image

    def keep_only(self, paths: Collection[Path]) -> None:
        with self._lock:
            self._entries = {key: entry for key, entry in self._entries.items() if key[0] in paths}
