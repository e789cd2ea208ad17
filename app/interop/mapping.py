"""What shared buffers and textures have in common: being mapped, and the checks around that."""

import contextlib
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal, Self

from OpenGL import GL

from culens.engine.cuda import driver
from culens.engine.cuda.arrays import Exported
from culens.engine.cuda.device import Device, Stream
from culens.interop.registration import card_of_opengl
from culens.model.errors import CudaError, UsageError
from culens.model.samples import DType

Mode = Literal["r", "w", "rw"]


class MappedArray(Exported):
    """Contiguous device memory, valid inside the `with` block that gave it."""

    def __init__(self, address: int, shape: tuple[int, ...], dtype: DType, card: int) -> None:
        super().__init__(address, shape, dtype, card)
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize
        self._is_mapped = True

    @property
    def address(self) -> int:
        return self._checked_address()

    def _checked_address(self) -> int:
        if not self._is_mapped:
            raise UsageError("this array was unmapped at the end of its with block; map it again")
        return self._address


class Shared(ABC):
    shape: tuple[int, ...]
    dtype: DType
    id: int

    def __init__(self) -> None:
        self._is_mapped = self._is_closed = False
        self._own_memory: int | None = None
        self._check()
        self._device = driver.open_device(card_of_opengl(driver.open_device()))
        self._stream = _stream_of(self._device)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @contextlib.contextmanager
    def mapped(self, mode: Mode = "rw") -> Iterator[MappedArray]:
        """The contents as a device array. With "r" only read it, and with "w" write all of it.

        OpenGL's work is done on entry and CUDA's on exit, so kernels may use any stream.
        """
        if mode not in ("r", "w", "rw"):
            raise UsageError(f'mode must be "r", "w" or "rw", not {mode!r}')
        self._check()
        self._check_object()
        array = MappedArray(self._map(mode), self.shape, self.dtype, self._device.ordinal)
        self._is_mapped = True
        try:
            with self._device.current():
                self._stream.synchronize()
            yield array
        finally:
            array._is_mapped = self._is_mapped = False
            self._check()
            with self._device.current():
                self._device.synchronize()
            self._unmap(mode)

    def close(self) -> None:
        """Call it while the OpenGL context still exists. A second call does nothing."""
        if not self._is_closed:
            self._check()
            self._is_closed = True
            self._release()
            if self._own_memory is not None:
                with contextlib.suppress(CudaError), self._device.current():
                    self._device.free(self._own_memory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check(self) -> None:
        name = type(self).__name__
        if self._is_closed:
            raise UsageError(f"this {name} is closed")
        if self._is_mapped:
            raise UsageError(f"this {name} is already mapped; leave its with block first")
        if not GL.glGetString(GL.GL_VERSION):
            raise UsageError(
                f"a {name} needs its OpenGL context, and none is current on this thread"
            )

    def _staging(self) -> int:
        """Device memory for what CUDA cannot address where it is."""
        if self._own_memory is None:
            with self._device.current():
                self._own_memory = self._device.allocate(self.nbytes)
        return self._own_memory

    @abstractmethod
    def _check_object(self) -> None:
        """Refuses an OpenGL object that is gone or has another size."""

    @abstractmethod
    def _map(self, mode: Mode) -> int: ...

    @abstractmethod
    def _unmap(self, mode: Mode) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...


@functools.cache
def _stream_of(device: Device) -> Stream:
    with device.current():
        return device.new_stream()
