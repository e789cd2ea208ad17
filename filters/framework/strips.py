"""CPU work in strips of rows, which fit the cache, share the cores and can be cancelled."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import cv2
import numpy as np

from culens.model.samples import Array

Part = TypeVar("Part")
Made = TypeVar("Made")
_STRIP_PIXELS = 65536

is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)
_is_worker: ContextVar[bool] = ContextVar("is_worker", default=False)


def stop_if_cancelled() -> None:
    if is_cancelled.get()():
        raise CancelledError


@functools.cache
def workers(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool without its threads."""
    # glibc keeps up to twice the largest block that it has seen freed (at most 32 MiB), and hands
    # the rest back. Without this, each strip's arrays are paged in anew, a quarter of the time.
    np.empty(31 * 2**20, np.uint8)
    return ThreadPoolExecutor(cv2.getNumberOfCPUs(), "culens-strip", _is_worker.set, (True,))


def in_parallel(work: Callable[[Part], object], parts: Sequence[Part]) -> None:
    cancelled, threads = is_cancelled.get(), min(cv2.getNumberOfCPUs(), len(parts))
    # Threads that worked side by side would wait for each other at every new page of memory.
    apart = -(-len(parts) // max(threads, 1))
    waiting = [part for first in range(apart) for part in parts[first::apart]]
    shared = iter(waiting)

    def take_parts(_: int) -> None:
        is_cancelled.set(cancelled)  # a worker has a context of its own
        try:
            with np.errstate(all="ignore"):
                for part in shared:
                    stop_if_cancelled()
                    work(part)
        finally:
            waiting.clear()

    # A worker that waited for other workers could wait for ever.
    if _is_worker.get() or threads < 2:
        return take_parts(0)
    try:
        [*workers(os.getpid()).map(take_parts, range(threads))]
    finally:
        waiting.clear()  # after Ctrl+C


def streamed(work: Callable[[Part], Made], parts: Iterable[Part], most: int = 0) -> Iterator[Made]:
    """The results in order. So many parts are worked on at a time, by default one for each core."""
    count, coming = most or cv2.getNumberOfCPUs(), deque[Future[Made]]()
    with ThreadPoolExecutor(count, "culens-stream", _is_worker.set, (True,)) as pool:
        for part in parts:
            coming.append(pool.submit(work, part))
            if len(coming) > count:
                yield coming.popleft().result()
        yield from (each.result() for each in coming)


def fill_rows(height: int, rows: int, strip: Callable[[int, int], Array]) -> Array:
    """Joins the results of `strip(top, bottom)` over all rows."""
    stop_if_cancelled()
    with np.errstate(all="ignore"):
        first = strip(0, min(rows, height))
    if rows >= height:
        return first
    result = np.empty((height, *first.shape[1:]), first.dtype)
    result[:rows] = first

    def fill(top: int) -> None:
        result[top : top + rows] = strip(top, min(top + rows, height))

    in_parallel(fill, range(rows, height, rows))
    return result


def strip_rows(width: int, reach: int = 0) -> int:
    # Sixteen times the reach keeps the rows that are computed twice to an eighth.
    return max(1, _STRIP_PIXELS // width, 16 * reach)


def in_strips(function: Callable[[Array], Array], pixels: Array, reach: int = 0) -> Array:
    """Applies a function whose result depends on at most `reach` rows above and below."""

    def strip(top: int, bottom: int) -> Array:
        start = max(0, top - reach)
        return function(pixels[start : bottom + reach])[top - start : bottom - start]

    return fill_rows(len(pixels), strip_rows(pixels.shape[1], reach), strip)
