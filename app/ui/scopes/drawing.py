"""Draws the vertex buffer that the worker has filled for a scope."""

import ctypes

import numpy as np
from OpenGL import GL
from OpenGL.raw.GL.VERSION.GL_2_0 import glVertexAttribPointer
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage, QPainter

from culens.engine.scopes import VERTEX_BYTES, Scope
from culens.ui.canvas.shaders import Shaders
from culens.ui.canvas.textures import Texture
from culens.ui.scopes.graticule import BACKDROP, paint_graticule
from culens.ui.scopes.projection import Orbit, projection_for

_CHANNELS = 3


class ScopeDrawing:
    """Sets the context's state once, because a frame's time goes on calls and not on vertices.

    Without a scope it draws an empty histogram.
    """

    def __init__(
        self, shaders: Shaders, scope: Scope | None, size: QSize, ratio: float, orbit: Orbit
    ) -> None:
        self._scope, framed = scope, scope or Scope.HISTOGRAM
        projection = projection_for(framed, (size.width(), size.height()), orbit)
        image = QImage(size * ratio, QImage.Format.Format_RGBX8888)
        image.setDevicePixelRatio(ratio)
        image.fill(BACKDROP)
        with QPainter(image) as painter:
            paint_graticule(painter, framed, projection)
        self._graticule = Texture((image.width(), image.height()), np.asarray(image.constBits()))
        self._copying = shaders.get("quad.vert", "graticule.frag")
        self._plotting = shaders.get("scope.vert", "scope.frag", **{framed.name: True})
        self._plotting.use(
            across=projection.across,
            down=projection.down,
            size=(float(size.width()), float(size.height())),
            ratio=ratio,
            bins=tuple(map(float, framed.value)),
        )
        # One point of the waveform reads all three channels' bins, so a third as many are drawn.
        inputs = _CHANNELS if scope is Scope.WAVEFORM else 1 if scope else 0
        self._count = framed.vertex_count // max(inputs, 1)
        self._starts = [ctypes.c_void_p(i * self._count * VERTEX_BYTES) for i in range(inputs)]
        GL.glBindVertexArray(shaders.vertex_array)
        for i in range(_CHANNELS):
            (GL.glEnableVertexAttribArray if i < inputs else GL.glDisableVertexAttribArray)(i)
        GL.glEnable(GL.GL_PROGRAM_POINT_SIZE)
        GL.glEnable(GL.GL_BLEND)
        GL.glBlendFunc(GL.GL_ONE, GL.GL_ONE_MINUS_SRC_ALPHA)

    def draw(self, buffer: int) -> None:
        # Before any draw call: the previous buffer is mapped for the worker, so none may read it.
        if self._scope:
            GL.glBindBuffer(GL.GL_ARRAY_BUFFER, buffer)
        for i, start in enumerate(self._starts):
            glVertexAttribPointer(i, 4, GL.GL_FLOAT, False, 0, start)
        GL.glViewport(0, 0, *self._graticule.size)
        self._graticule.bind()
        self._copying.use()
        GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
        self._plotting.use()
        if self._scope is Scope.HISTOGRAM:
            count = self._count // _CHANNELS
            for channel in range(_CHANNELS):
                GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, channel * count, count)
        elif self._scope is Scope.CLOUD:
            GL.glEnable(GL.GL_DEPTH_TEST)
            GL.glClear(GL.GL_DEPTH_BUFFER_BIT)
            GL.glDrawArrays(GL.GL_POINTS, 0, self._count)
            GL.glDisable(GL.GL_DEPTH_TEST)
        elif self._scope:
            GL.glDrawArrays(GL.GL_POINTS, 0, self._count)

    def delete(self) -> None:
        self._graticule.delete()
