"""A pixel buffer that the worker fills, and the texture that shows it."""

import ctypes

import numpy as np
from OpenGL import GL
from OpenGL.raw.GL.VERSION.GL_1_1 import glTexSubImage2D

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
    """RGBA bytes, top row first."""

    def __init__(self, size: Size, pixels: Array | None = None) -> None:
        self.size = size
        self.id = int(GL.glGenTextures(1))
        self.bind()
        for name, value in (
            (GL.GL_TEXTURE_MIN_FILTER, GL.GL_LINEAR),
            (GL.GL_TEXTURE_MAG_FILTER, GL.GL_LINEAR),
            (GL.GL_TEXTURE_WRAP_S, GL.GL_CLAMP_TO_EDGE),
            (GL.GL_TEXTURE_WRAP_T, GL.GL_CLAMP_TO_EDGE),
            (GL.GL_TEXTURE_MAX_LEVEL, 0),
        ):
            GL.glTexParameteri(GL.GL_TEXTURE_2D, name, value)
        with graphics_memory(size[0] * size[1] * 4):
            GL.glTexImage2D(
                GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, *size, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels
            )

    def bind(self) -> None:
        GL.glBindTexture(GL.GL_TEXTURE_2D, self.id)

    def delete(self) -> None:
        GL.glDeleteTextures(1, [self.id])


class Picture:
    """The texture keeps the last whole frame while the buffer is lent or takes a new size."""

    def __init__(self) -> None:
        self.buffer: LendableBuffer | None = None
        self.texture: Texture | None = None
        self.has_alpha = False
        self._lent_size = (0, 0)
        self._levels: dict[int, Texture] = {}
        self._fresh: set[int] = set()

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
            # PyOpenGL's wrapper, which is for host arrays, would take a tenth of a millisecond.
            glTexSubImage2D(
                GL.GL_TEXTURE_2D, 0, 0, 0, *self._lent_size, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, _START
            )
        finally:
            # Left bound, it makes QPainter's text vanish and breaks Qt's framebuffer on resize.
            GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, 0)
        # The copy takes a millisecond, and would not start until the picture is drawn.
        GL.glFlush()
        self.has_alpha, self._fresh = has_alpha, set()

    def level(self, level: int, programs: Programs) -> Texture:
        """Halved `level` times, with colour times alpha so that no hidden colour bleeds.

        glGenerateMipmap would turn fine stripes into bands where a side is odd. This may change
        the framebuffer and the viewport.
        """
        assert self.texture
        if level == 0 and not self.has_alpha:
            return self.texture
        if level not in self._fresh:
            source = self.level(level - 1, programs) if level else self.texture
            if level not in self._levels:
                width, height = (-(-side // 2**level) for side in self.texture.size)
                self._levels[level] = Texture((width, height))
            programs.draw_into(self._levels[level].id, self._levels[level].size)
            source.bind()
            programs.get("quad.vert", "halved.frag" if level else "weighted.frag").use()
            GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
            self._fresh.add(level)
        return self._levels[level]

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
        for texture in filter(None, (self.texture, *self._levels.values())):
            texture.delete()
        self.texture, self._levels = None, {}
