"""A stream on which filters launch, and the memory that it reuses from frame to frame."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from culens.engine.base import Timing
from culens.engine.cuda.device import Device, TimingEvent
from culens.engine.cuda.library import Variant, library_of
from culens.filters.framework.arguments import BYTES_OF, PIXEL_TYPES, Buffer, Members, Surface
from culens.filters.framework.gpu import Gpu, Kernel, Pair
from culens.filters.framework.traits import Traits
from culens.model.errors import CudaError, NotEnoughMemoryError
from culens.model.samples import Array, DType

Indices = tuple[int, ...]
_ALIGNMENT = 256
_LEAST_ARENA_BYTES = _LEAST_KEPT_BYTES = 2**20


class Queue(Gpu):
    """A stream and its memory. Use it on one thread at a time, with the device current."""

    _is_keeping = False

    def __init__(self, device: Device) -> None:
        self.device, self.multiprocessors = device, device.multiprocessors
        self.library = library_of(device)
        self.stream = device.new_stream()
        self.pool = Pool(device)
        self.arena = Arena(device)
        self.results = Results(device)
        self.kept = Kept(device)
        self.loading_seconds = 0.0  # spent waiting for kernels to compile, in all
        self.before_compiling: Callable[[], None] = lambda: None
        # By id. Each array is held, so that no other gets its id.
        self._tables: dict[int, tuple[Array, int]] = {}
        self._idle_tables: dict[int, tuple[Array, int]] = {}

    @property
    def has_watchdog(self) -> bool:
        return self.device.has_watchdog

    def start_frame(self) -> None:
        """Lets go of the tables that the last frame did not read."""
        for _, address in self._idle_tables.values():
            self.pool.give_back(address)
        self._tables, self._idle_tables = {}, self._tables
        self.pool.used, self.kept.used = set(), set()
        self._operations = 0

    def image(self, traits: Traits, dtype: DType) -> Surface:
        """From the pool; give it back with `release`."""
        stored = PIXEL_TYPES[dtype]
        address = self.pool.take(traits.width * traits.height * BYTES_OF[stored])
        return Surface(address, traits.size, stored, traits.device_channels)

    def release(self, surface: Surface) -> None:
        self.pool.give_back(surface.address)

    def read(self, address: int, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        """Waits for the work so far."""
        self.device.download(values := np.empty(shape, dtype), address, self.stream)
        return values

    def table(self, element: str, values: Array) -> Buffer:
        """One that is read-only stays on the card from frame to frame."""
        if values.flags.writeable:
            return super().table(element, values)
        if not (known := self._tables.get(id(values)) or self._idle_tables.pop(id(values), None)):
            known = values, self.pool.take(values.nbytes)
            self._upload(known[1], values)
        self._tables[id(values)] = known
        return Buffer(f"const {element}", known[1])

    @contextmanager
    def attributing_faults_to(self, name: str) -> Iterator[None]:
        try:
            with self.device.current():
                yield
                self.stream.synchronize()
        except CudaError as error:
            if not self.device.lost:
                raise
            self.device.culprit = name
            self.device.lost = (
                f"the kernel of {name} made a fatal error, such as a wild pointer, "
                "and CUDA has stopped until culens is restarted"
            )
            raise CudaError(self.device.lost) from error

    @contextmanager
    def keeping(self, addresses: list[int]) -> Iterator[None]:
        self.kept.blocks, self.kept.rest, self._is_keeping = addresses, range(0), True
        try:
            yield
        finally:
            self._is_keeping = False

    def free_all(self) -> None:
        self.stream.synchronize()
        self._tables, self._idle_tables = {}, {}
        self.pool.close()
        self.arena.close()
        self.results.close()

    def _enqueue(self, kernel: Kernel, members: Members, grid: Pair, packed: bytes) -> None:
        # A plain tuple equals its Variant, and is quicker to make.
        if not (launch := self.library.find(variant := (kernel, members, len(packed), ()))):
            start = time.perf_counter()
            self.before_compiling()
            launch = self.library.get(Variant(*variant))
            self.loading_seconds += time.perf_counter() - start
        launch(grid, kernel.block, self.stream, packed)

    def _wait(self) -> None:
        self.stream.synchronize()

    def _reserve(self, byte_count: int) -> int:
        return (self.kept.reserve if self._is_keeping else self.arena.take)(byte_count)

    def _clear(self, address: int, byte_count: int) -> None:
        self.device.clear(address, byte_count, self.stream)

    def _upload(self, address: int, values: Array) -> None:
        self.device.upload(address, values, self.stream)


class Clock:
    """Times a frame's nodes on the card."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._events: list[TimingEvent] = []
        self._laps: list[tuple[Indices, TimingEvent, float]] | None = None

    def start(self) -> None:
        self._laps = []
        self.lap(())

    def lap(self, indices: Indices) -> None:
        """Ends the lap of these steps. It does nothing unless the clock has been started."""
        if self._laps is not None:
            if (count := len(self._laps)) == len(self._events):
                self._events.append(self._queue.device.new_event())
            (event := self._events[count]).record(self._queue.stream)
            self._laps.append((indices, event, self._queue.loading_seconds))

    def stop(self) -> tuple[Timing, ...]:
        """Each lap's seconds, without compiling. The stream must have finished."""
        laps, self._laps = self._laps or [], None
        timings = [
            Timing(indices, max(start.time_till(end) / 1000 - (loaded - loading), 0.0))
            for (_, start, loading), (indices, end, loaded) in itertools.pairwise(laps)
        ]
        return tuple(timings)


def aligned(byte_count: int) -> int:
    return byte_count + -byte_count % _ALIGNMENT or _ALIGNMENT


class Pool:
    """Whole images."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._sizes: dict[int, int] = {}
        self._idle: list[int] = []
        # By this frame. Other idle blocks are the first to go when another is needed.
        self.used: set[int] = set()

    def take(self, byte_count: int) -> int:
        # Up to a quarter too large is accepted, so that dragging a crop seldom allocates.
        fitting = [a for a in self._idle if byte_count <= self._sizes[a] <= byte_count * 1.25]
        address = min(fitting, key=self._sizes.__getitem__, default=None)
        if address is None:
            self.free_unused()
            try:
                address = self._device.allocate(byte_count)
            except NotEnoughMemoryError:
                self._free_idle(keep=set())
                address = self._device.allocate(byte_count)
            self._sizes[address] = byte_count
        else:
            self._idle.remove(address)
        self.used.add(address)
        return address

    def give_back(self, address: int) -> None:
        """An address that it did not hand out, such as a caller's array, is ignored."""
        if address in self._sizes:
            self._idle.append(address)

    def free_unused(self) -> None:
        """The idle blocks that this frame has not used."""
        self._free_idle(keep=self.used)

    def close(self) -> None:
        self._idle.clear()
        while self._sizes:
            self._device.free(self._sizes.popitem()[0])

    def _free_idle(self, keep: set[int]) -> None:
        for address in [address for address in self._idle if address not in keep]:
            self._idle.remove(address)
            del self._sizes[address]
            self._device.free(address)


class Kept(Pool):
    """For analyses, which are small and so outlast `free_all`."""

    blocks: list[int]  # of the one that is being made
    rest = range(0)  # the free addresses in its last block

    def reserve(self, byte_count: int) -> int:
        """Most analyses fit one block of the least size, so a drag seldom allocates."""
        if (byte_count := aligned(byte_count)) > len(self.rest):
            self.blocks.append(start := self.take(size := max(byte_count, _LEAST_KEPT_BYTES)))
            self.rest = range(start, start + size)
        address, self.rest = self.rest.start, self.rest[byte_count:]
        return address

    def add_spare(self) -> None:
        """For a step that gains an analysis during a drag."""
        self.give_back(self.take(_LEAST_KEPT_BYTES))


class Arena:
    """A step's working memory: one block, handed out from its start again for each step."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._block: int | None = None
        self._capacity = self._asked = self._most_asked = 0
        self._overflow: list[int] = []

    def take(self, byte_count: int) -> int:
        start, self._asked = self._asked, self._asked + aligned(byte_count)
        if self._block is not None and self._asked <= self._capacity:
            return self._block + start
        self._most_asked = max(self._most_asked, self._asked)
        self._overflow.append(self._device.allocate(aligned(byte_count)))
        return self._overflow[-1]

    def start_step(self) -> None:
        self._asked = 0
        if self._overflow:
            self.resize(self._most_asked)

    def resize(self, byte_count: int) -> None:
        """Grows at once, and shrinks where that gives back more than half."""
        byte_count = max(byte_count, _LEAST_ARENA_BYTES)
        if self._overflow or not byte_count <= self._capacity <= 2 * byte_count:
            self.close()
            self._block = self._device.allocate(byte_count)
            self._capacity = byte_count

    def close(self) -> None:
        blocks = self._overflow + ([] if self._block is None else [self._block])
        self._block, self._overflow = None, []
        self._capacity = self._asked = self._most_asked = 0
        if blocks:
            self._device.synchronize()
        for address in blocks:
            self._device.free(address)


class Results:
    """Memory that leaves with a result and comes back, on any thread, once that is collected."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._returned: list[tuple[int, int, bool]] = []

    def take(self, byte_count: int) -> int:
        for address, size, is_idle in self._returned[::-1]:
            if size == byte_count and is_idle:
                self._returned.remove((address, size, is_idle))
                return address
        if self._returned:
            address, size, _ = self._returned.pop()
            self._device.synchronize()
            self.close()
            if size == byte_count:
                return address
            self._device.free(address)
        return self._device.allocate(byte_count)

    def give_back(self, address: int, byte_count: int, is_idle: bool = False) -> None:
        """`is_idle` says that no work on it can be left on a stream of its last user's."""
        self._returned.append((address, byte_count, is_idle))

    def close(self) -> None:
        while self._returned:
            self._device.free(self._returned.pop()[0])
