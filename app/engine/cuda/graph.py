"""Turns a call on device arrays into a CUDA graph, which then serves every call like it.

Planning and packing take longer than most kernels. The graph is built from the launches for one
picture, since capturing a stream fails when another thread synchronises the context. In a batch
each launch covers many pictures.
"""

import functools
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from culens.edit.masks import Mask
from culens.edit.step import Stack, Step
from culens.engine.cuda.device import Device, Graph, Launch, Launcher, launch_in_turn
from culens.engine.cuda.library import Variant, library_of
from culens.engine.cuda.queue import Pool, Queue, aligned
from culens.engine.masks.combine import has_plane
from culens.filters.framework.arguments import Buffer, Members, pointers_in
from culens.filters.framework.gpu import MOST_OPERATIONS, USUAL_COST, Kernel, Pair, kernel
from culens.filters.framework.inputs import MultiInputFilter
from culens.filters.registry import built_in_filters
from culens.model.samples import Array

# While recording, each kind of memory lies amid a span of its own.
_SPAN = 2**48
SOURCE, TARGET, _IMAGES, _WORKING, _TABLES = _STAND_INS = range(3 * _SPAN // 2, 6 * _SPAN, _SPAN)
_WORD = struct.Struct("<q")
_CLEAR = kernel(__file__, "clear", block=(256, 1))
# A batch goes in parts that stay within a grid's depth, and within this much working memory.
_MOST_PICTURES, _MOST_BYTES = 65535, 2**29


# Where a batch lies: what takes the place of its stand-in, and the bytes from picture to picture.
Pictures = tuple[int, int]


def is_plain(stack: Stack) -> bool:
    """Whether the steps read no other picture or plane, and run no code of the user's."""
    return all(type(step.filter) in _plain() and not _reads_planes(step) for step in stack)


def _reads_planes(step: Step) -> bool:
    return isinstance(step.mask, Mask) and any(map(has_plane, step.mask.parts))


@functools.cache
def _flag_of(device: Device) -> Array:
    """It lies on the host, since reading one back takes as long as a small kernel."""
    return device.new_flag()


@functools.cache
def _plain() -> set[type]:
    return {kind for kind in built_in_filters() if not issubclass(kind, MultiInputFilter)}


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

    def __init__(self, device: Device, is_batch: bool, has_flag: bool) -> None:
        self.device, self.library, self.loading_seconds = device, library_of(device), 0.0
        self.multiprocessors, self.is_paced = device.multiprocessors, False
        self._is_batch = is_batch
        images, working = self._spans = _Span(_IMAGES), _Span(_WORKING)
        self.pool, self.arena, self.stream = Pool(images), working, self  # type: ignore[arg-type, assignment]
        self._table_bytes = np.zeros(0, np.uint8)
        self._pointers: list[int] = []  # in the arguments of the launch at hand
        self._launches: list[tuple[Variant, Pair, bytes, list[int]]] = []
        self._placed: tuple[object, list[Launch]] = None, []
        # The address of a word that kernels set to say that the result is not valid.
        self.flag = _flag_of(device).ctypes.data if has_flag else 0

    def run(self, queue: Queue, source: Pictures, target: Pictures, count: int) -> bool:
        """Says whether the flag stayed clear. The work is finished on return."""
        own, most = self._limits
        queue.arena.start_step()
        at_once = min(count, most)
        memory = queue.arena.take(own * at_once) if own else 0
        tables = queue.table("char", self._table_bytes).address if len(self._table_bytes) else 0
        for first in range(0, count, at_once):
            if first and self.has_watchdog:
                queue._wait()
            if (wanted := (source, target, memory, tables, first, count)) != self._placed[0]:
                places = [(start + first * apart, apart) for start, apart in (source, target)]
                places += (memory, own), (memory + self._spans[0].byte_count, own), (tables, 0)
                self._placed = wanted, [*self._place(places, min(at_once, count - first))]
            self._graph(self._placed[1], queue.stream)
        queue.stream.synchronize()
        if self.flag and (flag := _flag_of(self.device))[0]:
            flag[0] = 0
            return False
        return True

    @functools.cached_property
    def _graph(self) -> Graph:
        """A single launch is quicker without one."""
        return self.device.new_graph() if self._launches[1:] else launch_in_turn

    @functools.cached_property
    def _limits(self) -> tuple[int, int]:
        """A picture's working memory, and how many pictures may run at once."""
        own = sum(each.byte_count for each in self._spans)
        allowed = _MOST_BYTES // max(own, 1), int(MOST_OPERATIONS / max(self._operations, 1))
        return own, max(1, min(_MOST_PICTURES, *allowed))

    @functools.cached_property
    def _launchers(self) -> list[Launcher]:
        self.library.get_all(variants := [each[0] for each in self._launches])
        return [*map(self.library.get, variants)]

    def _place(self, places: list[tuple[int, int]], count: int) -> Iterator[Launch]:
        for launcher, (variant, grid, given, pointers) in zip(
            self._launchers, self._launches, strict=True
        ):
            packed = bytearray(given)
            for at in pointers:
                span = (address := _WORD.unpack_from(given, at)[0]) // _SPAN - 1
                _WORD.pack_into(packed, at, places[span][0] + address - _STAND_INS[span])
                packed += _WORD.pack(places[span][1]) if at in variant.moving else b""
            yield Launch(launcher, (*grid, count), variant.kernel.block, bytes(packed))

    def synchronize(self) -> None:
        pass

    def table(self, element: str, values: Array) -> Buffer:
        start, own = len(self._table_bytes), values.tobytes().ljust(aligned(values.nbytes), b"\0")
        # Read-only, so that it stays on the card from call to call.
        self._table_bytes = np.frombuffer(self._table_bytes.tobytes() + own, np.uint8)
        return Buffer(f"const {element}", _TABLES + start)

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
        addresses = {at: _WORD.unpack_from(packed, at)[0] for at in self._pointers}
        pointers = [at for at, address in addresses.items() if address]
        moving = tuple(at for at in pointers if self._is_batch and addresses[at] < _TABLES)
        variant = Variant(kernel, members, len(packed), moving)
        self._launches.append((variant, grid, packed, pointers))

    def _wait(self) -> None:
        self.is_paced = True  # a graph cannot pause for a watchdog

    def _clear(self, address: int, byte_count: int) -> None:
        count = -(-byte_count // 16)
        self.launch(_CLEAR, (count, 1), cost=1, quads=Buffer("uint4", address), count=count)
