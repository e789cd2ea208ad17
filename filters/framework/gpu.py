"""What a filter may ask of the CUDA engine."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from culens.filters.framework.arguments import (
    BYTES_OF,
    Buffer,
    Members,
    Surface,
    byte_count_of,
    pack,
)
from culens.model.samples import Array

Pair = tuple[int, int]
_MOST_BLOCK_ROWS = 65535
# About half a second on a slow card. A display's watchdog resets a card that is busy for 2 s.
MOST_OPERATIONS = 2e11
USUAL_COST = 2000  # as much as any kernel takes that does not state its own


@dataclass(frozen=True, eq=False)
class Kernel:
    """A KERNEL in a .cu file. `run` is how many columns and rows one thread covers."""

    file: Path
    name: str
    block: Pair = (32, 8)
    run: Pair = (1, 1)
    prelude: str = ""  # compiled ahead of everything else
    heavy: bool = False  # it can run for long, so it gets no quick build, which runs far slower
    # The blocks that should share a multiprocessor. Told that, the compiler spends the registers
    # that it leaves on loading ahead.
    resident: int = 0


def kernel(
    module_file: str, name: str, block: Pair = (32, 8), run: Pair = (1, 1), **options: Any
) -> Kernel:
    """A kernel in the .cu file beside a module."""
    return Kernel(Path(module_file).with_suffix(".cu"), name, block, run, **options)


class Gpu(ABC):
    """Memory from here lasts until the step ends."""

    multiprocessors = 1
    _operations = 0.0  # since the last wait

    @property
    def has_watchdog(self) -> bool:
        return False

    def launch(
        self,
        kernel: Kernel,
        size: Pair,
        /,
        tile: Pair | None = None,
        cost: float = USUAL_COST,
        **arguments: Any,
    ) -> None:
        """Covers `size` with blocks of `tile` each. `cost` is roughly the operations a pixel.

        Tall work goes out in bands, and so does heavy work under a watchdog. block_row() in the
        kernel accounts for them.
        """
        tile = tile or (kernel.block[0] * kernel.run[0], kernel.block[1] * kernel.run[1])
        columns, rows = -(-size[0] // tile[0]), -(-size[1] // tile[1])
        band, row_cost = _MOST_BLOCK_ROWS, cost * size[0] * tile[1]
        if is_paced := self.has_watchdog:
            band = max(1, min(band, int(MOST_OPERATIONS / row_cost)))
        members, packed = pack(arguments)
        for first in range(0, rows, band):
            grid = (columns, band if first + band < rows else rows - first)
            if is_paced:
                self._pace(row_cost * grid[1])
            self._enqueue(kernel, members, grid, first.to_bytes(8, "little") + packed)

    def scratch(self, size: Pair, channels: int, stored: str = "", raw: bool = True) -> Surface:
        stored = stored or ("float" if channels == 1 else "float4")
        return Surface(self._reserve(byte_count_of(size, stored)), size, stored, channels, raw)

    def buffer(self, element: str, count: int, zeroed: bool = False) -> Buffer:
        address = self._reserve(count * BYTES_OF[element])
        if zeroed:
            self._clear(address, count * BYTES_OF[element])
        return Buffer(element, address)

    def table(self, element: str, values: Array) -> Buffer:
        """A small contiguous array, copied to the card."""
        address = self._reserve(values.nbytes)
        self._upload(address, values)
        return Buffer(f"const {element}", address)

    def attributing_faults_to(self, name: str) -> AbstractContextManager[None]:
        """Around untrusted launches, so that a fault is put down to the filter of that name."""
        return nullcontext()

    def keeping(self, addresses: list[int]) -> AbstractContextManager[None]:
        """Memory that is taken inside outlasts the step, and is added to the list."""
        return nullcontext()

    def _pace(self, operations: float) -> None:
        """Windows hands queued launches to the card as one batch, which its watchdog times."""
        self._operations += operations
        if self._operations > MOST_OPERATIONS:
            self._wait()
            self._operations = operations

    def _wait(self) -> None:  # noqa: B027
        """Until all launches so far have run."""

    @abstractmethod
    def _enqueue(self, kernel: Kernel, members: Members, grid: Pair, packed: bytes) -> None: ...

    @abstractmethod
    def _reserve(self, byte_count: int) -> int: ...

    @abstractmethod
    def _clear(self, address: int, byte_count: int) -> None: ...

    @abstractmethod
    def _upload(self, address: int, values: Array) -> None: ...
