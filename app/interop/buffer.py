"""A vertex or pixel buffer that CUDA can read and write."""

import operator
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from culens.engine.sinks import Memory
from culens.interop.lending import LendableBuffer
from culens.interop.mapping import Mode, Shared
from culens.interop.registration import Access
from culens.model.errors import UsageError
from culens.model.samples import Array

_MOST_BYTES = 2**40


class SharedBuffer(Shared):
    """An OpenGL buffer of zeros. Bind `id` to any target while it is not mapped."""

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike) -> None:
        self.shape, self.dtype = _checked_shape(shape), np.dtype(dtype)
        if self.dtype.kind not in "buif" or not self.dtype.isnative:
            raise UsageError(f"a SharedBuffer holds native real numbers, not {self.dtype}")
        if self.nbytes > _MOST_BYTES:
            raise UsageError(f"the shape {self.shape} needs {self.nbytes / 1e9:.0f} GB")
        super().__init__()
        self._buffer = LendableBuffer(self.nbytes, self._device, Access.READ_WRITE)
        self.id = self._buffer.id
        self._lent_address = 0
        self._buffer.write(np.zeros(self.shape, self.dtype))

    @classmethod
    def from_array(cls, array: ArrayLike) -> Self:
        values = np.asarray(array)
        buffer = cls(values.shape, values.dtype.newbyteorder("="))
        buffer.write(values)
        return buffer

    @property
    def route(self) -> Literal["zero copy", "host copy"]:
        return "zero copy" if self._buffer.on_device else "host copy"

    @property
    def reason(self) -> str | None:
        """Why the route is a host copy."""
        return self._buffer.reason

    def read(self) -> Array:
        self._check()
        self._check_object()
        values = np.empty(self.shape, self.dtype)
        self._buffer.read_into(values)
        return values

    def write(self, array: ArrayLike) -> None:
        """Replaces the contents with a host array of the same shape."""
        self._check()
        self._check_object()
        values = np.asarray(array)
        if values.shape != self.shape or not np.can_cast(values.dtype, self.dtype, "same_kind"):
            raise UsageError(
                f"this SharedBuffer holds {self.shape} {self.dtype}, "
                f"not {values.shape} {values.dtype}"
            )
        self._buffer.write(np.ascontiguousarray(values, self.dtype))

    def _check_object(self) -> None:
        size = self._buffer.size_now()
        if size is None:
            raise UsageError(f"buffer {self.id} was deleted, or belongs to another OpenGL context")
        if size != self.nbytes:
            raise UsageError(
                f"buffer {self.id} was resized from {self.nbytes} to {size} bytes; "
                "make a new SharedBuffer in place of calling glBufferData"
            )

    def _map(self, mode: Mode) -> int:
        self._lent_address = self._buffer.lend(self._stream.handle)
        if self._buffer.on_device:
            return self._lent_address
        try:
            if "r" in mode:
                with self._device.current():
                    self._device.upload(self._staging(), self._lent_bytes(), self._stream)
            return self._staging()
        except BaseException:
            self._buffer.take_back()
            raise

    def _unmap(self, mode: Mode) -> None:
        try:
            if "w" in mode and not self._buffer.on_device:
                with self._device.current():
                    self._device.download(self._lent_bytes(), self._staging(), self._stream)
        finally:
            self._buffer.take_back()

    def _lent_bytes(self) -> Array:
        return Memory(self._lent_address, self.nbytes, on_device=False).host_array(np.uint8)

    def _release(self) -> None:
        self._buffer.delete()


def _checked_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    try:
        sides = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    except TypeError:
        sides = ()
    if not sides or min(sides) < 1:
        raise UsageError(f"a SharedBuffer's shape is one or more positive integers, not {shape!r}")
    return sides
