"""Makes a small call on a device array cheap: its launches are recorded once, and then replayed.

Planning and packing take several times as long as the kernels of a small image.
"""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from culens.edit.step import Stack
from culens.engine.cuda.device import Device, Launcher
from culens.engine.cuda.library import Variant, library_of
from culens.engine.cuda.memory import aligned
from culens.engine.cuda.queue import Queue
from culens.filters.framework.arguments import Buffer, Members
from culens.filters.framework.gpu import Gpu, Kernel, Pair
from culens.filters.registry import built_in_filters
from culens.model.samples import Array

# While recording, these stand for the starts of the source, the target and the working memory.
# No argument has such upper bits: as a float they are NaN, and as an integer past every limit.
_FIRST_TAG, _TAG_SHIFT = 0x7FF4, 48
SOURCE, TARGET, _WORKING = ((_FIRST_TAG + index << _TAG_SHIFT) + 2**47 for index in range(3))
_WORD = struct.Struct("<Q")
# A recording reuses no working memory, so it is kept to calls that need little.
_MOST_SAMPLES, _MOST_STEPS = 2**22, 12

Starts = tuple[int, int, int]


def is_recordable(stack: Stack, shape: tuple[int, ...]) -> bool:
    """Only where the steps' values alone decide the launches."""
    is_small = math.prod(shape) <= _MOST_SAMPLES and len(stack) <= _MOST_STEPS
    return is_small and all(not step.mask and type(step.filter) in _plain() for step in stack)


@functools.cache
def _plain() -> frozenset[type]:
    kinds = built_in_filters()
    return frozenset(kind for kind in kinds if all(each.kind != "path" for each in kind.parameters))


class Recording(Queue):
    """A queue that notes its work. It is also its own pool, arena and stream."""

    def __init__(self, device: Device) -> None:
        self.device, self.library, self.loading_seconds = device, library_of(device), 0.0
        self.pool = self.arena = self.stream = self  # type: ignore[assignment]
        self.multiprocessors, self._byte_count = device.multiprocessors, 0
        self._work: list[Callable[[Queue, Starts], object]] = []

    def replay(self, queue: Queue, source: int, target: int) -> None:
        """The two addresses must be aligned as those of the recording were."""
        queue.arena.start_step()
        starts = source, target, queue.arena.take(self._byte_count)
        for work in self._work:
            work(queue, starts)
        queue.stream.synchronize()

    def take(self, byte_count: int) -> int:
        start, self._byte_count = self._byte_count, self._byte_count + aligned(byte_count)
        return _WORKING + start

    def _ignore(self, *_: Any) -> None:
        pass

    give_back = start_step = synchronize = _ignore

    def table(self, element: str, values: Array) -> Buffer:
        return Gpu.table(self, element, values)

    def _enqueue(self, kernel: Kernel, members: Members, grid: Pair, packed: bytes) -> None:
        launch = self.library.get(Variant(kernel, members, len(packed)))
        words = enumerate(word for (word,) in _WORD.iter_unpack(packed))
        places = [(8 * at, *found) for at, word in words if (found := _origin_of(word))]
        self._work.append(functools.partial(_launch, launch, grid, kernel.block, packed, places))

    def _wait(self) -> None:
        self._work.append(lambda queue, _: queue._wait())

    def _clear(self, address: int, byte_count: int) -> None:
        offset = address - _WORKING
        self._work.append(lambda queue, starts: queue._clear(starts[2] + offset, byte_count))

    def _upload(self, address: int, values: Array) -> None:
        offset, kept = address - _WORKING, np.array(values)
        self._work.append(lambda queue, starts: queue._upload(starts[2] + offset, kept))


def _origin_of(word: int) -> tuple[int, int] | None:
    """Which of the three an address belongs to, and how far it lies from that one's start."""
    index = (word >> _TAG_SHIFT) - _FIRST_TAG
    return (index, word - (SOURCE, TARGET, _WORKING)[index]) if 0 <= index < 3 else None


def _launch(
    launch: Launcher,
    grid: Pair,
    block: Pair,
    packed: bytes,
    places: list[tuple[int, int, int]],
    queue: Queue,
    starts: Starts,
) -> None:
    arguments = bytearray(packed)
    for place, index, offset in places:
        _WORD.pack_into(arguments, place, starts[index] + offset)
    launch(grid, block, queue.stream, bytes(arguments))
