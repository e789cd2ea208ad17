"""Buffers and textures that a program shares with CUDA, and the checks around mapping them."""

import contextlib
import ctypes
import functools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from OpenGL.error import GLError

from culens.engine.cuda import driver
from culens.engine.cuda.arrays import Exported
from culens.engine.cuda.device import Device, Stream
from culens.engine.sinks import Memory
from culens.interop.lending import LendableBuffer
from culens.interop.opengl import GL, queried, string
from culens.interop.registration import Access, Registration, card_of_opengl
from culens.model.errors import CudaError, UsageError
from culens.model.samples import Array, DType

Mode = Literal["r", "w", "rw"]
_MOST_BYTES = 2**40
# PyOpenGL refuses the integer 0 as an offset into a buffer.
_START = ctypes.c_void_p(0)
_SIZES = tuple(getattr(GL, f"GL_TEXTURE_{name}_SIZE") for name in ("RED", "GREEN", "BLUE", "ALPHA"))
_LAYOUTS = (GL.GL_RED, GL.GL_RG, GL.GL_RGB, GL.GL_RGBA)
_INTEGER_LAYOUTS = (GL.GL_RED_INTEGER, GL.GL_RG_INTEGER, GL.GL_RGB_INTEGER, GL.GL_RGBA_INTEGER)
_KINDS = {GL.GL_UNSIGNED_NORMALIZED: "u", GL.GL_UNSIGNED_INT: "u", GL.GL_FLOAT: "f"}
_ELEMENTS = {
    "u1": GL.GL_UNSIGNED_BYTE,
    "u2": GL.GL_UNSIGNED_SHORT,
    "u4": GL.GL_UNSIGNED_INT,
    "i1": GL.GL_BYTE,
    "i2": GL.GL_SHORT,
    "i4": GL.GL_INT,
    "f2": GL.GL_HALF_FLOAT,
    "f4": GL.GL_FLOAT,
}
_PACKED = {"ALIGNMENT": 1, "ROW_LENGTH": 0, "SKIP_ROWS": 0, "SKIP_PIXELS": 0}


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
        if not string(GL.GL_VERSION):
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


class SharedTexture(Shared):
    """The base level of a GL_TEXTURE_2D, shaped (height, width, channels) with row 0 first.

    A mapped array is a copy, because a texture's memory is not linear. The texture stays its
    owner's: close this before resizing or deleting it.
    """

    def __init__(self, texture: int) -> None:
        if not (hasattr(texture, "__index__") and 0 <= operator.index(texture) < 2**32):
            raise UsageError(f"a SharedTexture takes a texture's number, not {texture!r:.80}")
        super().__init__()
        self.id = operator.index(texture)
        self._format = format_of(self.id)
        self.shape, self.dtype = self._format.shape, self._format.dtype
        self._reason = self._format.obstacle
        self._registration: Registration | None = None
        self._buffer: SharedBuffer | None = None
        try:
            if not self._reason:
                arguments = self.id, int(GL.GL_TEXTURE_2D), int(Access.READ_WRITE)
                self._registration = Registration(
                    self._device, "cuGraphicsGLRegisterImage", *arguments
                )
                # A driver can accept a texture, and then refuse to map it.
                self._copy(to_texture=False)
        except CudaError as error:
            self._reason = str(error)
            self._release()
        if self._reason:
            self._buffer = SharedBuffer(self.shape, self.dtype)

    @property
    def route(self) -> Literal["image", "pixel buffer", "host copy"]:
        if self._buffer is None:
            return "image"
        return "host copy" if self._buffer.reason else "pixel buffer"

    @property
    def reason(self) -> str | None:
        """Why the route is not the registered image."""
        return (self._buffer and self._buffer.reason) or self._reason

    def _check_object(self) -> None:
        now = format_of(self.id)
        if now != self._format:
            raise UsageError(
                f"texture {self.id} changed from {self.shape} {self.dtype} to {now.shape} "
                f"{now.dtype}; make a new SharedTexture"
            )

    def _map(self, mode: Mode) -> int:
        if self._buffer is None:
            if "r" in mode:
                self._copy(to_texture=False)
            return self._staging()
        if "r" in mode:
            with bound(self.id), transferring("PACK", self._buffer.id):
                layout, element = self._format.layout, self._format.element
                GL.glGetTexImage(GL.GL_TEXTURE_2D, 0, layout, element, _START)
        return self._buffer._map(mode)

    def _unmap(self, mode: Mode) -> None:
        if self._buffer is None:
            if "w" in mode:
                self._copy(to_texture=True)
            return
        self._buffer._unmap(mode)
        if "w" in mode:
            (height, width, _), _, layout, element, _ = self._format
            with bound(self.id), transferring("UNPACK", self._buffer.id):
                GL.glTexSubImage2D(
                    GL.GL_TEXTURE_2D, 0, 0, 0, width, height, layout, element, _START
                )

    def _copy(self, to_texture: bool) -> None:
        assert self._registration
        rows, stream = self.shape[0], self._stream.handle
        self._registration.copy_texture(
            self._staging(), rows, self.nbytes // rows, to_texture, stream
        )

    def _release(self) -> None:
        if self._registration:
            self._registration.close()
        if self._buffer:
            self._buffer.close()
        self._registration = None


class TextureFormat(NamedTuple):
    shape: tuple[int, int, int]
    dtype: DType
    layout: int
    element: int
    obstacle: str | None  # why CUDA cannot register it


def format_of(texture: int) -> TextureFormat:
    def ask(name: int) -> int:
        return queried(GL.glGetTexLevelParameteriv, GL.GL_TEXTURE_2D, 0, name)

    with bound(texture):
        height, width = ask(GL.GL_TEXTURE_HEIGHT), ask(GL.GL_TEXTURE_WIDTH)
        bits, kind = [size for size in map(ask, _SIZES) if size], ask(GL.GL_TEXTURE_RED_TYPE)
        is_compressed, is_depth = ask(GL.GL_TEXTURE_COMPRESSED), ask(GL.GL_TEXTURE_DEPTH_SIZE)
    if not (width and height):
        raise UsageError(f"texture {texture} has no image yet; call glTexImage2D first")
    if is_depth:
        shape, obstacle = (height, width, 1), "CUDA registers no depth texture"
        return TextureFormat(shape, np.dtype("f4"), GL.GL_DEPTH_COMPONENT, GL.GL_FLOAT, obstacle)
    if not kind:
        raise UsageError(f"texture {texture} has no red channel; use a format such as GL_R8")
    size = next(size for size in (1, 2, 4) if max(bits) <= 8 * size)
    code = f"{_KINDS.get(kind, 'i')}{size}"
    layouts = _INTEGER_LAYOUTS if kind in (GL.GL_INT, GL.GL_UNSIGNED_INT) else _LAYOUTS
    is_plain = len(bits) != 3 and set(bits) == {8 * size} and not is_compressed
    return TextureFormat(
        (height, width, len(bits)),
        np.dtype(code),
        layouts[len(bits) - 1],
        _ELEMENTS[code],
        None if is_plain else "CUDA registers only 1, 2 or 4 channels of 8, 16 or 32 bits",
    )


@contextmanager
def bound(texture: int) -> Iterator[None]:
    """The program's own binding comes back afterwards."""
    if not GL.glIsTexture(texture):
        raise UsageError(f"{texture} names no texture in the current OpenGL context")
    before = queried(GL.glGetIntegerv, GL.GL_TEXTURE_BINDING_2D)
    with suppress(GLError):
        GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
    GL.glGetError()  # where PyOpenGL has not raised it, it would fail the next call
    if queried(GL.glGetIntegerv, GL.GL_TEXTURE_BINDING_2D) != texture:
        raise UsageError(f"texture {texture} is not a GL_TEXTURE_2D")
    try:
        yield
    finally:
        GL.glBindTexture(GL.GL_TEXTURE_2D, before)


@contextmanager
def transferring(direction: str, buffer: int) -> Iterator[None]:
    """PACK writes into the buffer and UNPACK reads from it, both without gaps between rows."""
    target = getattr(GL, f"GL_PIXEL_{direction}_BUFFER")
    binding = queried(GL.glGetIntegerv, getattr(GL, f"GL_PIXEL_{direction}_BUFFER_BINDING"))
    wanted = {getattr(GL, f"GL_{direction}_{name}"): value for name, value in _PACKED.items()}
    before = {name: queried(GL.glGetIntegerv, name) for name in wanted}

    def use(buffer: int, settings: dict[int, int]) -> None:
        GL.glBindBuffer(target, buffer)
        for name, value in settings.items():
            GL.glPixelStorei(name, value)

    use(buffer, wanted)
    try:
        yield
    finally:
        use(binding, before)
