"""Draws the vertex buffer that the worker has filled for a scope."""

import ctypes
import math

import numpy as np
from OpenGL import GL
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QImage, QMouseEvent, QOpenGLContext, QPainter
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QWidget

from culens.engine.scopes import Scope
from culens.ui.canvas.picture import Texture
from culens.ui.canvas.pipeline import Pipeline
from culens.ui.canvas.program import Programs
from culens.ui.canvas.surface import context_problem, surface_format
from culens.ui.scopes.graticule import BACKDROP, paint_graticule
from culens.ui.scopes.placement import Placement, Turn, place

_RADIANS_A_PIXEL = 0.01


class ScopePlot(QOpenGLWidget):
    """Its context shares the canvas's buffers."""

    def __init__(self, pipeline: Pipeline, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setFormat(surface_format())
        self.setAccessibleName("Scope plot")
        self.setMinimumSize(120, 90)
        self.turn = Turn()
        self._pipeline = pipeline
        self._programs: Programs | None = None
        self._graticule: Texture | None = None
        self._placed: tuple[object, Placement] | None = None
        self._position = QPointF()
        pipeline.scope_changed.connect(self.update)

    def sizeHint(self) -> QSize:
        return QSize(280, 160)

    def initializeGL(self) -> None:
        # The canvas reports a context that will not do.
        self._programs = None if context_problem(self.context()) else Programs()
        self._graticule = self._placed = None

    def paintGL(self) -> None:
        graphics = self._pipeline.graphics
        ready = graphics.vertices.ready if graphics and self._shares_buffers() else None
        if self._programs is None:
            return
        size = self.size() * self.devicePixelRatioF()
        GL.glViewport(0, 0, size.width(), size.height())
        GL.glBindVertexArray(self._programs.vertex_array)
        GL.glDisable(GL.GL_BLEND)
        GL.glDisable(GL.GL_DEPTH_TEST)
        scope = ready[0] if ready else Scope.HISTOGRAM
        placement = self._bind_graticule(scope, size)
        self._programs.get("quad.vert", "graticule.frag").use()
        GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
        if ready:
            self._draw_vertices(self._programs, scope, ready[1].id, placement)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._position = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        shift, self._position = event.position() - self._position, event.position()
        if (
            self._pipeline.wishes.scope is Scope.CLOUD
            and event.buttons() & Qt.MouseButton.LeftButton
        ):
            tilt = min(
                max(self.turn.tilt + shift.y() * _RADIANS_A_PIXEL, -math.pi / 2), math.pi / 2
            )
            self.turn = Turn(self.turn.around - shift.x() * _RADIANS_A_PIXEL, tilt)
            self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.turn = Turn()
        self.update()

    def _shares_buffers(self) -> bool:
        """False in a floating dock of a program that has not asked Qt to share contexts."""
        return QOpenGLContext.areSharing(self.context(), self._pipeline.context())

    def _bind_graticule(self, scope: Scope, size: QSize) -> Placement:
        """It is kept as a texture, because QPainter would take longer than the scope itself."""
        key = scope, size, self.turn
        if self._graticule and self._placed and self._placed[0] == key:
            self._graticule.bind()
            return self._placed[1]
        placement = place(scope, (self.width(), self.height()), self.turn)
        image = QImage(size, QImage.Format.Format_RGBX8888)
        image.setDevicePixelRatio(self.devicePixelRatioF())
        image.fill(BACKDROP)
        with QPainter(image) as painter:
            paint_graticule(painter, scope, placement)
        if self._graticule:
            self._graticule.delete()
        self._graticule = Texture((size.width(), size.height()), np.asarray(image.constBits()))
        self._placed = key, placement
        return placement

    def _draw_vertices(
        self, programs: Programs, scope: Scope, buffer: int, placement: Placement
    ) -> None:
        ratio = self.devicePixelRatioF()
        program = programs.get("scope.vert", "scope.frag", **{scope.name: True})
        program.use(
            across=placement.across,
            down=placement.down,
            size=(float(self.width()), float(self.height())),
            ratio=ratio,
            bins=tuple(map(float, scope.value)),
        )
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, buffer)
        GL.glVertexAttribPointer(0, 4, GL.GL_FLOAT, False, 0, ctypes.c_void_p(0))
        GL.glEnableVertexAttribArray(0)
        GL.glEnable(GL.GL_BLEND)
        GL.glBlendFunc(GL.GL_ONE, GL.GL_ONE_MINUS_SRC_ALPHA)
        if scope is Scope.CLOUD:
            GL.glEnable(GL.GL_DEPTH_TEST)
            GL.glClear(GL.GL_DEPTH_BUFFER_BIT)
        if scope is Scope.HISTOGRAM:
            count = scope.vertex_count // 3
            for channel in range(3):
                GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, channel * count, count)
        else:
            GL.glEnable(GL.GL_PROGRAM_POINT_SIZE)
            GL.glDrawArrays(GL.GL_POINTS, 0, scope.vertex_count)
        # The buffer is lent again two frames on, and nothing may draw from it then.
        GL.glDisableVertexAttribArray(0)
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, 0)
