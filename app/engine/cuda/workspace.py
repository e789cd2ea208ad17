"""A queue for work that goes through many pictures, and reuses its memory for each."""

from collections.abc import Iterator
from contextlib import contextmanager

from numpy.typing import DTypeLike

from culens.engine.cuda.queue import Queue, aligned
from culens.filters.framework.arguments import Members
from culens.filters.framework.gpu import Kernel, Pair
from culens.filters.merges.mode import Card
from culens.model.samples import Array


class Workspace(Card):
    """Take all memory inside a scope."""

    def __init__(self, queue: Queue) -> None:
        self._queue, self.multiprocessors = queue, queue.multiprocessors
        self._taken: list[int] = []

    @property
    def has_watchdog(self) -> bool:
        return self._queue.has_watchdog

    def read(self, address: int, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        return self._queue.read(address, shape, dtype)

    @contextmanager
    def scope(self) -> Iterator[None]:
        before = len(self._taken)
        try:
            yield
        finally:
            while len(self._taken) > before:
                self._queue.pool.give_back(self._taken.pop())

    def _wait(self) -> None:
        self._queue._wait()

    def _enqueue(self, kernel: Kernel, members: Members, grid: Pair, packed: bytes) -> None:
        self._queue._enqueue(kernel, members, grid, packed)

    def _reserve(self, byte_count: int) -> int:
        self._taken.append(self._queue.pool.take(aligned(byte_count)))
        return self._taken[-1]

    def _clear(self, address: int, byte_count: int) -> None:
        self._queue._clear(address, byte_count)

    def _upload(self, address: int, values: Array) -> None:
        self._queue._upload(address, values)
