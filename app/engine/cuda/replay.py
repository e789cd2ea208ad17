"""Makes a small call on a device array cheap: its launches are recorded once, and then replayed.

Planning and packing take several times as long as the kernels of a small image.
A CUDA graph would not spare that, since its arguments change with the arrays.
"""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from culens.edit.step import Stack
from culens.engine.cuda.device import Device
from culens.engine.cuda.library import Variant, library_of
from culens.engine.cuda.queue import Queue, aligned
from culens.filters.framework.arguments import Buffer, Members, pointers_in
from culens.filters.framework.gpu import USUAL_COST, Gpu, Kernel, Pair
from culens.filters.registry import built_in_filters
from culens.model.samples import Array

# While recording, the source, the target and the working memory each lie amid a span of their own.
_SPAN = 2**48
SOURCE, TARGET, _WORKING = _STAND_INS = [index * _SPAN + _SPAN // 2 for index in (1, 2, 3)]
_WORD = struct.Struct("<Q")
# A recording reuses no working memory, so it is kept to calls that need little.
_MOST_SAMPLES, _MOST_STEPS = 2**22, 12

Starts = tuple[int, int, int]


def is_plain(stack: Stack) -> bool:
    """Whether the steps' values alone decide the launches."""
    return all(not step.mask and type(step.filter) in _plain() for step in stack)


def is_small(stack: Stack, shape: tuple[int, ...]) -> bool:
    return math.prod(shape) <= _MOST_SAMPLES and len(stack) <= _MOST_STEPS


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
        self._pointers: list[int] = []  # in the arguments of the launch at hand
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

    def launch(
        self,
        kernel: Kernel,
        size: Pair,
        /,
        tile: Pair | None = None,
        cost: float = USUAL_COST,
        **arguments: Any,
    ) -> None:
        self._pointers = [*pointers_in(arguments, start=8)]  # the first block row comes first
        super().launch(kernel, size, tile, cost, **arguments)

    def _enqueue(self, kernel: Kernel, members: Members, grid: Pair, packed: bytes) -> None:
        launch = self.library.get(Variant(kernel, members, len(packed)))
        addresses = {at: _WORD.unpack_from(packed, at)[0] for at in self._pointers}
        places = [(at, *_origin_of(address)) for at, address in addresses.items() if address]

        def work(queue: Queue, starts: Starts) -> None:
            arguments = bytearray(packed)
            for at, index, offset in places:
                _WORD.pack_into(arguments, at, starts[index] + offset)
            launch(grid, kernel.block, queue.stream, bytes(arguments))

        self._work.append(work)

    def _wait(self) -> None:
        self._work.append(lambda queue, _: queue._wait())

    def _clear(self, address: int, byte_count: int) -> None:
        offset = address - _WORKING
        self._work.append(lambda queue, starts: queue._clear(starts[2] + offset, byte_count))

    def _upload(self, address: int, values: Array) -> None:
        offset, kept = address - _WORKING, np.array(values)
        self._work.append(lambda queue, starts: queue._upload(starts[2] + offset, kept))


def _origin_of(address: int) -> tuple[int, int]:
    """Which of the three it belongs to, and how far it lies from that one's start."""
    index = address // _SPAN - 1
    return index, address - _STAND_INS[index]
