"""The few things that the engine needs from a card."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from culens.engine.cuda.compiler import Program
from culens.filters.framework.gpu import Pair
from culens.model.samples import Array


class Stream(Protocol):
    @property
    def handle(self) -> int: ...

    def synchronize(self) -> None: ...


class TimingEvent(Protocol):
    def record(self, stream: Any) -> Any: ...

    def time_till(self, later: Any) -> float:
        """In milliseconds."""


Grid = tuple[int, ...]  # a third side counts the pictures of a batch
# Takes the grid, the block, the stream and the packed arguments.
Launcher = Callable[[Grid, Pair, Stream, bytes], None]


class Launch(NamedTuple):
    launcher: Launcher
    grid: Grid
    block: Pair
    packed: bytes


# Enqueues launches, one after the other. They are the same kernels each time.
Graph = Callable[[Sequence[Launch], Stream], None]


def launch_in_turn(launches: Sequence[Launch], stream: Stream) -> None:
    for launcher, grid, block, packed in launches:
        launcher(grid, block, stream, packed)


class Device(ABC):
    """Every method but `is_cached` and `load` needs `current()` around it."""

    name: str
    ordinal: int
    architecture: int
    multiprocessors: int
    has_watchdog = False  # the driver ends long launches, as it does for a card with a display
    lost: str | None = None  # set once the context has ended for good
    culprit: str | None = None  # the custom filter that ended it

    def __init__(self) -> None:
        # Held while a stream is captured into a graph, when waiting for all streams is an error.
        self.capturing = threading.RLock()
        # Kernels loaded, allocations, and bytes uploaded and downloaded.
        self.counts: Counter[str] = Counter()

    @property
    def may_have_nvenc(self) -> bool:
        """The A100, H100 and B200 have none, and trying it there takes a quarter of a second."""
        return self.architecture not in (80, 90, 100)

    @abstractmethod
    def current(self) -> AbstractContextManager[None]:
        """Makes the context current on this thread, and turns driver errors into CulensErrors."""

    @abstractmethod
    def is_cached(self, program: Program) -> bool: ...

    @abstractmethod
    def load(self, program: Program) -> Launcher:
        """Compiles and loads, for as long as the launcher is held. Safe on any thread."""

    @abstractmethod
    def allocate(self, byte_count: int) -> int: ...

    @abstractmethod
    def free(self, address: int) -> None: ...

    @abstractmethod
    def free_and_total_bytes(self) -> tuple[int, int]: ...

    @abstractmethod
    def clear(self, address: int, byte_count: int, stream: Stream) -> None: ...

    @abstractmethod
    def upload(self, address: int, array: Array, stream: Stream) -> None:
        """The contiguous array may change once this returns."""

    @abstractmethod
    def download(self, array: Array, address: int, stream: Stream) -> None:
        """The contiguous array is filled once this returns."""

    @abstractmethod
    def new_stream(self) -> Stream: ...

    @abstractmethod
    def new_graph(self) -> Graph: ...

    @abstractmethod
    def new_flag(self) -> Array:
        """One word of the host's memory, which kernels can write at the same address."""

    @abstractmethod
    def new_event(self) -> TimingEvent: ...

    @abstractmethod
    def synchronize(self) -> None:
        """Waits for every stream, other libraries' too."""

    def wait_for_decoder(self) -> None:  # noqa: B027
        """FFmpeg copies NVDEC's output on the default stream. Frames being filtered go on."""
