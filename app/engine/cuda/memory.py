"""Card memory that is reused from frame to frame. All of it serves one stream, in order."""

from culens.engine.cuda.device import Device
from culens.model.errors import NotEnoughMemoryError

_ALIGNMENT = 256
_LEAST_ARENA_BYTES = 2**20


def aligned(byte_count: int) -> int:
    return -(-max(byte_count, 1) // _ALIGNMENT) * _ALIGNMENT


class Pool:
    """Whole images."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._sizes: dict[int, int] = {}
        self._idle: list[int] = []
        self._used: set[int] = set()

    def take(self, byte_count: int) -> int:
        # Up to a quarter too large is accepted, so that dragging a crop seldom allocates.
        fitting = (a for a in self._idle if byte_count <= self._sizes[a] <= byte_count * 1.25)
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
        self._used.add(address)
        return address

    def give_back(self, address: int) -> None:
        """An address that it did not hand out, such as a caller's array, is ignored."""
        if address in self._sizes:
            self._idle.append(address)

    def start_frame(self) -> None:
        """Idle blocks that this frame does not use are the first to go when another is needed."""
        self._used.clear()

    def free_unused(self) -> None:
        """The idle blocks that this frame has not used."""
        self._free_idle(keep=self._used)

    def close(self) -> None:
        self._idle.clear()
        while self._sizes:
            self._device.free(self._sizes.popitem()[0])

    def _free_idle(self, keep: set[int]) -> None:
        for address in [address for address in self._idle if address not in keep]:
            self._idle.remove(address)
            del self._sizes[address]
            self._device.free(address)


class Arena:
    """A step's working memory: one block, handed out from its start again for each step."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._block: int | None = None
        self._capacity = self._asked = self._most_asked = 0
        self._overflow: list[int] = []

    def take(self, byte_count: int) -> int:
        start, self._asked = self._asked, self._asked + aligned(byte_count)
        self._most_asked = max(self._most_asked, self._asked)
        if self._block is not None and self._asked <= self._capacity:
            return self._block + start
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
        if self._returned:
            address, size, is_at_rest = self._returned.pop()
            if size == byte_count and is_at_rest:
                return address
            self._device.synchronize()
            self.close()
            if size == byte_count:
                return address
            self._device.free(address)
        return self._device.allocate(byte_count)

    def give_back(self, address: int, byte_count: int, is_at_rest: bool = False) -> None:
        """`is_at_rest` says that no work on it can be left on a stream of its last user's."""
        self._returned.append((address, byte_count, is_at_rest))

    def close(self) -> None:
        while self._returned:
            self._device.free(self._returned.pop()[0])
