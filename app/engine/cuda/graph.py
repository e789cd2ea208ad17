"""Turns a call on device arrays into a CUDA graph, which then serves every call like it.

Planning and packing take longer than most kernels. The graph is built from the launches, since
capturing a stream fails when another thread synchronises the context.
"""

import functools
import struct
from typing import Any

import numpy as np

from culens.edit.step import Stack
from culens.engine.cuda.device import Device, Launch
from culens.engine.cuda.library import Variant, library_of
from culens.engine.cuda.queue import Pool, Queue, aligned
from culens.filters.framework.arguments import Buffer, Members, pointers_in
from culens.filters.framework.gpu import USUAL_COST, Kernel, Pair, kernel
from culens.filters.registry import built_in_filters
from culens.model.samples import Array

# While recording, each kind of memory lies amid a span of its own.
_SPAN = 2**48
SOURCE, TARGET, *_OWN = _STAND_INS = [index * _SPAN + _SPAN // 2 for index in range(1, 6)]
_WORD = struct.Struct("<Q")
_CLEAR = kernel(__file__, "clear", block=(256, 1))


def is_plain(stack: Stack) -> bool:
    """Whether the steps' values alone decide the launches."""
    return all(not step.mask and type(step.filter) in _plain() for step in stack)


@functools.cache
def _plain() -> set[type]:
    return {kind for kind in built_in_filters() if all(p.kind != "path" for p in kind.parameters)}


class _Span:
    """Hands out stand-ins for addresses, and learns how much memory they need."""

    def __init__(self, start: int) -> None:
        self._start, self._used, self.byte_count = start, 0, 0

    def take(self, byte_count: int) -> int:
        address, self._used = self._start + self._used, self._used + aligned(byte_count)
        self.byte_count = max(self.byte_count, self._used)
        return address

    allocate = take

    def start_step(self) -> None:
        self._used = 0


class Recording(Queue):
    """A queue that notes its launches, and where their arguments hold addresses."""

    def __init__(self, device: Device) -> None:
        self.device, self.library, self.loading_seconds = device, library_of(device), 0.0
        self.multiprocessors, self.is_paced = device.multiprocessors, False
        images, working, _ = self._spans = [*map(_Span, _OWN)]
        self.pool, self.arena, self.stream = Pool(images), working, self  # type: ignore[arg-type, assignment]
        self._table_bytes = bytearray()
        self._pointers: list[int] = []  # in the arguments of the launch at hand
        self._launches: list[tuple[Launch, list[int]]] = []
        self._placed: tuple[list[int], list[Launch]] = [], []
        self._graph = device.new_graph()

    def run(self, queue: Queue, source: int, target: int) -> None:
        """The two addresses must be aligned as those of the recording were."""
        queue.arena.start_step()
        images, working, tables = (each.byte_count for each in self._spans)
        own = queue.arena.take(images + working + tables)
        starts = [source, target, own, own + images, own + images + working]
        if tables:
            queue._upload(starts[-1], np.frombuffer(self._table_bytes, np.uint8))
        if starts != self._placed[0]:
            self._placed = starts, [_placed(*each, starts) for each in self._launches]
        self._graph(self._placed[1], queue.stream)
        queue.stream.synchronize()

    def synchronize(self) -> None:
        pass

    def table(self, element: str, values: Array) -> Buffer:
        self._table_bytes += values.tobytes().ljust(aligned(values.nbytes), b"\0")
        return Buffer(f"const {element}", self._spans[-1].take(values.nbytes))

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
        launcher = self.library.get(Variant(kernel, members, len(packed)))
        self._launches.append((Launch(launcher, grid, kernel.block, packed), self._pointers))

    def _wait(self) -> None:
        self.is_paced = True  # a graph cannot pause for a watchdog

    def _clear(self, address: int, byte_count: int) -> None:
        count = -(-byte_count // 16)
        self.launch(_CLEAR, (count, 1), cost=1, quads=Buffer("uint4", address), count=count)


def _placed(launch: Launch, pointers: list[int], starts: list[int]) -> Launch:
    packed = bytearray(launch.packed)
    for at in pointers:
        if address := _WORD.unpack_from(packed, at)[0]:
            span = address // _SPAN - 1
            _WORD.pack_into(packed, at, starts[span] + address - _STAND_INS[span])
    return Launch(*launch[:3], bytes(packed))
