"""A program's own texture, as CUDA's input and output."""

import ctypes
import operator
from typing import Literal

from OpenGL import GL

from culens.interop.buffer import SharedBuffer
from culens.interop.mapping import Mode, Shared
from culens.interop.registration import Registration
from culens.interop.texture_format import bound, format_of, transferring
from culens.model.errors import CudaError, UsageError

# PyOpenGL refuses the integer 0 as an offset into a buffer.
_START = ctypes.c_void_p(0)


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
                self._registration = Registration.of_texture(
                    self._device, self.id, int(GL.GL_TEXTURE_2D)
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
