"""The cores that one file gets while it is read or written."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

import cv2

from culens.filters.framework.strips import workers
from culens.model.samples import Array

Part = TypeVar("Part")
Result = TypeVar("Result")

# Smaller strips would fit the cache better, but many threads would then queue for Python's lock.
STRIP_BYTES = 2**20

# A batch says how many files share the cores, since dividing each further would only add work.
files_at_once: ContextVar[Callable[[], int]] = ContextVar("files_at_once", default=lambda: 1)


def thread_count() -> int:
    return -(-cv2.getNumberOfCPUs() // max(files_at_once.get()(), 1))


def in_threads(work: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """The results in order. Filters use the same threads, and neither waits long for the other."""
    ahead = 2 * thread_count() if thread_count() > 1 else 0
    futures: dict[int, Future[Result]] = {}
    try:
        for number, part in enumerate(parts):
            for later in range(number + 1, min(number + 1 + ahead, len(parts))):
                if later not in futures:
                    with suppress(
                        RuntimeError
                    ):  # a pool takes no work once the main thread has ended
                        futures[later] = workers(os.getpid()).submit(work, parts[later])
            # A part that no thread has begun is done here.
            future = futures.pop(number, None)
            yield work(part) if future is None or future.cancel() else future.result()
    finally:
        wait([future for future in futures.values() if not future.cancel()])


def strips_of(pixels: Array, byte_count: int = STRIP_BYTES) -> list[slice]:
    rows = max(1, byte_count // max(pixels[:1].nbytes, 1))
    return [slice(top, min(top + rows, len(pixels))) for top in range(0, len(pixels), rows)]


def filled(result: Array, strip: Callable[[slice], Array]) -> Array:
    """`result`, with each strip of its rows set to what `strip` gives for them."""

    def fill(rows: slice) -> None:
        result[rows] = strip(rows)

    list(in_threads(fill, strips_of(result)))
    return result
