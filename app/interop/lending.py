"""An OpenGL buffer whose memory is lent out: by CUDA where it can map it, else by OpenGL."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from OpenGL.error import GLError

from culens.engine.cuda.device import Device
from culens.interop.opengl import GL, generated
from culens.interop.registration import Access, Registration
from culens.model.errors import CudaError, NotEnoughMemoryError
from culens.model.samples import Array

# Nothing draws from this binding point, so using it disturbs no one.
_TARGET = GL.GL_COPY_WRITE_BUFFER
_HOST_ACCESS = {
    Access.READ_WRITE: GL.GL_MAP_READ_BIT | GL.GL_MAP_WRITE_BIT,
    Access.WRITE_ONLY: GL.GL_MAP_WRITE_BIT | GL.GL_MAP_INVALIDATE_BUFFER_BIT,
}


@contextmanager
def graphics_memory(byte_count: int) -> Iterator[None]:
    """Turns GL_OUT_OF_MEMORY into NotEnoughMemoryError.

    It asks OpenGL too, since PyOpenGL raises reliably only in the first context that it meets.
    """
    GL.glGetError()
    try:
        yield
        is_full = GL.glGetError() == GL.GL_OUT_OF_MEMORY
    except GLError as error:
        is_full = error.err == GL.GL_OUT_OF_MEMORY
        if not is_full:
            raise
    if is_full:
        raise NotEnoughMemoryError(
            f"OpenGL could not get {byte_count / 1e6:.0f} MB; close other programs that use "
            "the graphics card, or use a smaller image"
        )


class LendableBuffer:
    """Call every method with the OpenGL context current. Any thread may fill the lent memory."""

    def __init__(
        self, byte_count: int, device: Device | None, access: Access, kernels_read: bool = False
    ) -> None:
        """`kernels_read` lets one kernel read what another wrote, whatever the access."""
        self.byte_count = byte_count
        self.device = device
        self.reason: str | None = None  # why CUDA does not map it, although there is a device
        self.id = generated(GL.glGenBuffers)
        self._access = access
        self._registration: Registration | None = None
        self._lent_on: int | None = None
        try:
            self._allocate(GL.GL_DYNAMIC_COPY if device else GL.GL_STREAM_DRAW)
            if device:
                self._register(device, Access.READ_WRITE if kernels_read else access)
        except NotEnoughMemoryError:
            self.delete()
            raise

    @property
    def on_device(self) -> bool:
        """Whether the lent address is the card's. A failed `lend` turns this off for good."""
        return self._registration is not None

    def size_now(self) -> int | None:
        """As OpenGL has it, or None if the current context knows no such buffer."""
        if not GL.glIsBuffer(self.id):
            return None
        size = np.zeros(1, np.int64)
        with self._bound():
            GL.glGetBufferParameteri64v(_TARGET, GL.GL_BUFFER_SIZE, size)
        return int(size[0])

    def lend(self, stream: int = 0) -> int:
        """Maps the buffer and returns its address, which stays the same until `take_back`."""
        if self._lent_on is None:
            self._address = self._map_with_cuda(stream) or self._map_with_opengl()
            self._lent_on = stream
        return self._address

    def take_back(self) -> None:
        stream, self._lent_on = self._lent_on, None
        if stream is None:
            return
        if self._registration:
            self._registration.unmap(stream)
        else:
            with self._bound():
                GL.glUnmapBuffer(_TARGET)

    def read_into(self, array: Array) -> None:
        with self._bound():
            GL.glGetBufferSubData(_TARGET, 0, array.nbytes, array.reshape(-1).view("u1"))

    def write(self, array: Array) -> None:
        with self._bound():
            GL.glBufferSubData(_TARGET, 0, array.nbytes, array.reshape(-1).view("u1"))

    def delete(self) -> None:
        try:
            self.take_back()
        except CudaError as error:
            self.reason = str(error)
        self._unregister()
        GL.glDeleteBuffers(1, [self.id])

    def _allocate(self, usage: int) -> None:
        with self._bound():
            GL.glBufferData(_TARGET, self.byte_count, None, usage)

    def _register(self, device: Device, access: Access) -> None:
        try:
            self._registration = Registration(
                device, "cuGraphicsGLRegisterBuffer", self.id, int(access)
            )
        except CudaError as error:
            self.reason = str(error)
            # The host will write it instead, and the usage hint decides where the driver keeps it.
            self._allocate(GL.GL_STREAM_DRAW)

    def _unregister(self) -> None:
        if self._registration:
            self._registration.close()
        self._registration = None

    def _map_with_cuda(self, stream: int) -> int | None:
        if self._registration:
            try:
                return self._registration.map_buffer(self.byte_count, stream)
            except CudaError as error:
                self.reason = str(error)
                self._unregister()
        return None

    def _map_with_opengl(self) -> int:
        with self._bound():
            return int(GL.glMapBufferRange(_TARGET, 0, self.byte_count, _HOST_ACCESS[self._access]))

    @contextmanager
    def _bound(self) -> Iterator[None]:
        GL.glBindBuffer(_TARGET, self.id)
        try:
            with graphics_memory(self.byte_count):
                yield
        finally:
            GL.glBindBuffer(_TARGET, 0)
