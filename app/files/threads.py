"""The cores that one file gets while it is read or written."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

import cv2

from culens.filters.framework.strips import parallel_map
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
    """The results in order, each as soon as it is there."""
    return (parallel_map if thread_count() > 1 else map)(work, parts)


def strips_of(pixels: Array, byte_count: int = STRIP_BYTES) -> list[slice]:
    rows = max(1, byte_count // max(pixels[:1].nbytes, 1))
    return [slice(top, min(top + rows, len(pixels))) for top in range(0, len(pixels), rows)]


def filled(result: Array, strip: Callable[[slice], Array]) -> Array:
    """`result`, with each strip of its rows set to what `strip` gives for them."""

    def fill(rows: slice) -> None:
        result[rows] = strip(rows)

    list(in_threads(fill, strips_of(result)))
    return result
