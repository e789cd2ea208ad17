"""Analyses a film once, in the background, and keeps the result on disk."""

import collections
import contextlib
import hashlib
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import platformdirs

from culens.engine.native import traits_of
from culens.files.atomic import atomic_write
from culens.files.stamps import stamp_of
from culens.filters.framework.film import Analysed, FilmAnalysis
from culens.filters.framework.strips import stop_if_cancelled
from culens.model.errors import CulensError
from culens.model.placement import Size
from culens.model.samples import Array
from culens.render.sources import Excerpt, SequenceSource, Source

FOLDER = platformdirs.user_cache_path("culens", appauthor=False) / "analyses"
_PATIENCE_SECONDS, _HESITATION_SECONDS = 5.0, 0.05
_MOST_KEPT = 128
_jobs: collections.OrderedDict[tuple[FilmAnalysis, str], "Job"] = collections.OrderedDict()
_digests: WeakKeyDictionary[Source, str] = WeakKeyDictionary()
_starting = threading.Lock()


def job_for(analysis: FilmAnalysis, source: Source) -> "Job":
    """The one that is running or done, or else a new one."""
    source = source.whole if isinstance(source, Excerpt) else source
    with _starting:
        if source not in _digests:
            paths = source.paths if isinstance(source, SequenceSource) else ()
            _digests[source] = _digest((source.key, [*map(stamp_of, paths)]))
        job = _jobs.pop(key := (analysis, _digests[source]), None)
        if not job or isinstance(job.error, CancelledError):
            job = Job(analysis, source, _digest((*key, analysis.version)))
        _jobs[key] = job
        if len(_jobs) > _MOST_KEPT:
            _jobs.popitem(last=False)
        return job


class Job:
    """It gives up when nobody has asked for its result for a few seconds.

    It starts once it is waited for or asked for again, since a drag asks for many only once.
    """

    def __init__(self, analysis: FilmAnalysis, source: Source, name: str) -> None:
        self.analysis, self.progress = analysis, 0.0
        self.error: BaseException | None = None
        self._analysed: Analysed | None = None
        self._asked, self._ended = time.monotonic(), threading.Event()
        self._made, self._wanted = self._asked, threading.Event()
        path = FOLDER / f"{name}.npy"
        try:
            self._analysed = Analysed(np.load(path))
            self._ended.set()
        except (OSError, ValueError, EOFError):
            self._source: Source | None = source
            threading.Thread(target=self._run, args=[path], name="culens-analysis").start()

    def has_ended(self, seconds: float = 0) -> bool:
        """Waits so long at most."""
        self._asked = time.monotonic()
        if seconds or self._asked - self._made > _HESITATION_SECONDS:
            self._wanted.set()
        return self._ended.wait(seconds)

    def result(self, waits: bool) -> Analysed | None:
        while not self.has_ended(0.1 if waits else 0) and waits:
            stop_if_cancelled()
        if self.error:
            raise self.error
        return self._analysed

    def times(self) -> Sequence[float]:
        assert self._source
        return self._source.times()

    def size(self) -> Size:
        assert self._source
        return traits_of(self._source.frame(0)).size

    def in_grey(self, indices: Sequence[int], side: int) -> Iterator[Array]:
        assert self._source
        share = 1 / len(self._source)
        with contextlib.closing(self._source.in_grey(indices, side)) as frames:
            for frame in frames:
                is_wanted = time.monotonic() - self._asked < _PATIENCE_SECONDS
                if not (is_wanted and threading.main_thread().is_alive()):
                    raise CancelledError
                self.progress = min(self.progress + share, 1)
                yield frame

    def _run(self, path: Path) -> None:
        try:
            if not self._wanted.wait(_PATIENCE_SECONDS / 5):
                raise CancelledError
            self._analysed = Analysed(self.analysis.of(self))
            with contextlib.suppress(OSError, CulensError):  # it can always be made again
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path, overwrite=True) as file:
                    np.save(file, self._analysed.values)
        except BaseException as error:
            self.error = error
        finally:
            self._source = None
            self._ended.set()


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="surrogatepass")).hexdigest()[:32]
