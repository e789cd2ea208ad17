"""The two things that filters launch on: a stream, and a rehearsal that only takes notes."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from culens.engine.cuda.device import Device, TimingEvent
from culens.engine.cuda.library import Variant, library_of
from culens.engine.cuda.memory import Arena, Pool, Results, aligned
from culens.filters.framework.arguments import BYTES_OF, PIXEL_TYPES, Buffer, Members, Surface
from culens.filters.framework.gpu import Gpu, Kernel, Pair
from culens.filters.framework.traits import Traits
from culens.model.errors import CudaError
from culens.model.samples import Array, DType

Indices = tuple[int, ...]


class Queue(Gpu):
    """A stream and its memory. Use it on one thread at a time, with the device current."""

    def __init__(self, device: Device) -> None:
        self.device, self.multiprocessors = device, device.multiprocessors
        self.library = library_of(device)
        self.stream = device.new_stream()
        self.pool = Pool(device)
        self.arena = Arena(device)
        self.results = Results(device)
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
        self.pool.start_frame()
        self._operations = 0

    def image(self, traits: Traits, dtype: DType) -> Surface:
        """From the pool; give it back with `release`."""
        stored = PIXEL_TYPES[dtype]
        address = self.pool.take(traits.width * traits.height * BYTES_OF[stored])
        return Surface(address, traits.size, stored, traits.device_channels)

    def release(self, surface: Surface) -> None:
        self.pool.give_back(surface.address)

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

    def free_all(self) -> None:
        self.stream.synchronize()
        self._tables, self._idle_tables = {}, {}
        self.pool.close()
        self.arena.close()
        self.results.close()

    def _enqueue(self, kernel: Kernel, members: Members, grid: Pair, packed: bytes) -> None:
        start, variant = time.perf_counter(), Variant(kernel, members, len(packed))
        if not self.library.has(variant):
            self.before_compiling()
        launch = self.library.get(variant)
        self.loading_seconds += time.perf_counter() - start
        launch(grid, kernel.block, self.stream, packed)

    def _wait(self) -> None:
        self.stream.synchronize()

    def _reserve(self, byte_count: int) -> int:
        return self.arena.take(byte_count)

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
            if len(self._events) == len(self._laps):
                self._events.append(self._queue.device.new_event())
            event = self._events[len(self._laps)]
            event.record(self._queue.stream)
            self._laps.append((indices, event, self._queue.loading_seconds))

    def stop(self) -> list[tuple[Indices, float]]:
        """Each lap's seconds, without compiling. The stream must have finished."""
        laps, self._laps = self._laps or [], None
        return [
            (indices, max(start.time_till(end) / 1000 - (loaded - loading), 0.0))
            for (_, start, loading), (indices, end, loaded) in itertools.pairwise(laps)
        ]


class Rehearsal(Gpu):
    """Learns which kernels and how much working memory a step would use."""

    def __init__(self) -> None:
        self.variants: dict[Variant, None] = {}
        self.byte_count = 0

    def _enqueue(self, kernel: Kernel, members: Members, grid: Pair, packed: bytes) -> None:
        self.variants[Variant(kernel, members, len(packed))] = None

    def _reserve(self, byte_count: int) -> int:
        self.byte_count += aligned(byte_count)
        return 0

    def _clear(self, address: int, byte_count: int) -> None:
        pass

    def _upload(self, address: int, values: Array) -> None:
        pass
