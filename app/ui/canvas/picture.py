"""A pixel buffer that the worker fills, and the texture that shows it."""

import ctypes

import numpy as np
from OpenGL import GL

from culens.engine.base import Frame
from culens.engine.cuda.device import Device
from culens.interop.lending import LendableBuffer, graphics_memory
from culens.interop.registration import Access
from culens.samples import Array
from culens.ui.canvas.program import Programs

Size = tuple[int, int]
# PyOpenGL refuses the integer 0 as an offset into a buffer.
_START = ctypes.c_void_p(0)


class Texture:
    """RGBA bytes, top row first. Mipmaps are made only as far down as a zoom needs them."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.id = int(GL.glGenTextures(1))
        self._deepest = 0
        self.changed()
        GL.glBindTexture(GL.GL_TEXTURE_2D, self.id)
        for name, value in (
            (GL.GL_TEXTURE_MIN_FILTER, GL.GL_LINEAR_MIPMAP_NEAREST),
            (GL.GL_TEXTURE_MAG_FILTER, GL.GL_LINEAR),
            (GL.GL_TEXTURE_WRAP_S, GL.GL_CLAMP_TO_EDGE),
            (GL.GL_TEXTURE_WRAP_T, GL.GL_CLAMP_TO_EDGE),
            (GL.GL_TEXTURE_MAX_LEVEL, 0),
        ):
            GL.glTexParameteri(GL.GL_TEXTURE_2D, name, value)
        with graphics_memory(size[0] * size[1] * 4):
            GL.glTexImage2D(
                GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, *size, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, None
            )

    def changed(self) -> None:
        self._valid_level = 0

    def bind(self, level: int = 0) -> None:
        GL.glBindTexture(GL.GL_TEXTURE_2D, self.id)
        if level > self._valid_level:
            if level != self._deepest:
                GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MAX_LEVEL, level)
            GL.glGenerateMipmap(GL.GL_TEXTURE_2D)
            self._valid_level = self._deepest = level

    def delete(self) -> None:
        GL.glDeleteTextures(1, [self.id])


class Picture:
    """The texture keeps the last whole frame while the buffer is lent or takes a new size."""

    def __init__(self) -> None:
        self.buffer: LendableBuffer | None = None
        self.texture: Texture | None = None
        self.has_alpha = False
        self._lent_size = (0, 0)
        self._weighted: Texture | None = None
        self._weighted_is_stale = True

    def lend(self, size: Size, device: Device | None, stream: int) -> Frame:
        byte_count = size[0] * size[1] * 4
        buffer = self.buffer
        if buffer is None or buffer.byte_count != byte_count or buffer.device is not device:
            self.delete_buffer()
            buffer = self.buffer = LendableBuffer(byte_count, device, Access.WRITE_ONLY)
        self._lent_size = size
        return Frame(buffer.lend(stream), *size, buffer.on_device)

    def take_back(self) -> None:
        if self.buffer:
            self.buffer.take_back()

    def upload(self, has_alpha: bool) -> None:
        """Copies the buffer, which has been filled and taken back, into the texture."""
        assert self.buffer
        if self.texture is None or self.texture.size != self._lent_size:
            replacement = Texture(self._lent_size)
            self._delete_textures()
            self.texture = replacement
        self.texture.bind()
        GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, self.buffer.id)
        try:
            GL.glTexSubImage2D(
                GL.GL_TEXTURE_2D, 0, 0, 0, *self._lent_size, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, _START
            )
        finally:
            # Left bound, it makes QPainter's text vanish and breaks Qt's framebuffer on resize.
            GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, 0)
        self.texture.changed()
        self.has_alpha, self._weighted_is_stale = has_alpha, True

    def weighted(self, programs: Programs) -> Texture:
        """Colour times alpha, so that no hidden colour bleeds when texels are averaged.

        May change the framebuffer and the viewport.
        """
        assert self.texture
        if not self.has_alpha:
            return self.texture
        self._weighted = self._weighted or Texture(self.texture.size)
        if self._weighted_is_stale:
            framebuffer = GL.glGenFramebuffers(1)
            GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
            GL.glFramebufferTexture(
                GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, self._weighted.id, 0
            )
            GL.glViewport(0, 0, *self.texture.size)
            self.texture.bind()
            programs.get("quad.vert", "weighted.frag").use()
            GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
            GL.glDeleteFramebuffers(1, [framebuffer])
            self._weighted.changed()
            self._weighted_is_stale = False
        return self._weighted

    def pixels(self) -> Array:
        assert self.texture
        pixels = np.empty((*self.texture.size[::-1], 4), np.uint8)
        self.texture.bind()
        GL.glGetTexImage(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
        return pixels

    def delete_buffer(self) -> None:
        buffer, self.buffer = self.buffer, None
        if buffer:
            buffer.delete()

    def delete(self) -> None:
        self.delete_buffer()
        self._delete_textures()

    def _delete_textures(self) -> None:
        for texture in filter(None, (self.texture, self._weighted)):
            texture.delete()
        self.texture = self._weighted = None
