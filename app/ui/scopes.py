"""Histogram, waveform, vectorscope and colour cloud, one at a time."""

import ctypes
import itertools
import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QOpenGLContext, QPainter, QPen
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QTabBar, QWidget

from culens.engine.scopes import VERTEX_BYTES, Scope, colour_differences
from culens.interop.opengl import GL
from culens.render.probes import ScopeVertices
from culens.ui.canvas.graphics import Shaders, Texture
from culens.ui.canvas.pipeline import Pipeline
from culens.ui.canvas.surface import context_problem, surface_format
from culens.ui.canvas.widget import Canvas
from culens.ui.text import Throttle
from culens.ui.widgets import ProbePanel, column, named

_TABS = {
    Scope.HISTOGRAM: ("Histogram", "How many pixels have each level"),
    Scope.WAVEFORM: ("Waveform", "The levels in each column, from left to right"),
    Scope.VECTORSCOPE: ("Vector", "Vectorscope: hue around the centre, saturation outwards"),
    Scope.CLOUD: ("Cloud", "The colours in the RGB cube. Drag to turn it, double-click to reset"),
}
_RADIANS_A_PIXEL = 0.01
Row = tuple[float, float, float, float]
_PLOT_MARGIN = 8
BACKDROP = QColor(18, 18, 18)
_LINE, _TEXT = QColor(52, 52, 52), QColor(140, 140, 140)
_TARGETS = {
    "R": (1, 0, 0),
    "Y": (1, 1, 0),
    "G": (0, 1, 0),
    "C": (0, 1, 1),
    "B": (0, 0, 1),
    "M": (1, 0, 1),
}
# Broadcast scopes mark the colour bars at three quarters of full level.
_TARGET_LEVEL = 191
_SKIN_DEGREES = 123
_CHANNELS = 3
# Drawing means a switch between two OpenGL contexts, which most frames of a drag are spared.
_REDRAW_SECONDS = 0.04


class Orbit(NamedTuple):
    """The view of the colour cloud, in radians: about the grey axis, and towards the viewer."""

    azimuth: float = 0.5
    elevation: float = 0.25


class ScopesPanel(ProbePanel):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self.tabs = named(QTabBar(self), "Scope")
        self.tabs.setDrawBase(False)
        for title, explanation in _TABS.values():
            self.tabs.setTabToolTip(self.tabs.addTab(title), explanation)
        self.plot = ScopePlot(canvas.pipeline, self)
        column(self.tabs, self.plot, parent=self, stretch=self.plot, spacing=0)
        self.tabs.currentChanged.connect(self.seen_changed)

    @property
    def scope(self) -> Scope:
        return list(_TABS)[self.tabs.currentIndex()]

    def choose(self, scope: Scope) -> None:
        self.tabs.setCurrentIndex(list(_TABS).index(scope))

    def seen_changed(self) -> None:
        self.plot.show_scope(self.scope if self.is_seen else None)


class ScopePlot(QOpenGLWidget):
    """Its context shares the canvas's buffers."""

    def __init__(self, pipeline: Pipeline, parent: QWidget) -> None:
        super().__init__(parent)
        self.setFormat(surface_format())
        self.setAccessibleName("Scope plot")
        self.setMinimumSize(120, 90)
        self.orbit = Orbit()
        self._pipeline = pipeline
        self._scope: Scope | None = None
        self._shaders: Shaders | None = None
        self._drawing: ScopeDrawing | None = None
        self._key: object = None  # what the drawing was made for
        self._position = QPointF()
        self._redrawing = Throttle(self, self.update, _REDRAW_SECONDS)

    def show_scope(self, scope: Scope | None) -> None:
        self._scope = scope
        self._pipeline.watch(self._on_counted, scope and ScopeVertices(scope))

    def sizeHint(self) -> QSize:
        return QSize(280, 160)

    def initializeGL(self) -> None:
        # The canvas reports a context that will not do.
        self._shaders = None if context_problem(self.context()) else Shaders()
        self._drawing = self._key = None

    def paintGL(self) -> None:
        if self._shaders is None:
            return
        graphics = self._pipeline.graphics
        probe, buffer = (graphics and graphics.buffers[ScopeVertices].ready) or (None, None)
        scope = probe.scope if isinstance(probe, ScopeVertices) else None
        key = graphics, scope, self.size(), self.devicePixelRatioF(), self.orbit
        if self._drawing is None or key != self._key:
            if self._drawing:
                self._drawing.delete()
            shown = scope if scope and self._shares_buffers() else None
            self._drawing, self._key = ScopeDrawing(self._shaders, shown, *key[2:]), key
        self._drawing.draw(buffer.id if buffer else 0)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._position = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        shift, self._position = event.position() - self._position, event.position()
        if self._scope is Scope.CLOUD and event.buttons() & Qt.MouseButton.LeftButton:
            elevation = self.orbit.elevation + shift.y() * _RADIANS_A_PIXEL
            elevation = min(max(elevation, -math.pi / 2), math.pi / 2)
            self.orbit = Orbit(self.orbit.azimuth - shift.x() * _RADIANS_A_PIXEL, elevation)
            self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.orbit = Orbit()
        self.update()

    def _on_counted(self, scope: Scope | None) -> None:
        self._redrawing.request()

    def _shares_buffers(self) -> bool:
        """False in a floating dock of a program that has not asked Qt to share contexts."""
        return QOpenGLContext.areSharing(self.context(), self._pipeline.context())


class Projection(NamedTuple):
    """Each row takes (x, y, z, 1) to logical pixels from the plot's top left."""

    across: Row
    down: Row

    def of(self, x: float, y: float, z: float = 0.0) -> tuple[float, float]:
        across, down = np.array(self) @ (x, y, z, 1)
        return float(across), float(down)


def projection_for(scope: Scope, size: tuple[int, int], orbit: Orbit) -> Projection:
    width, height = (side - 2.0 * _PLOT_MARGIN for side in size)
    if scope is Scope.CLOUD:
        return _cube_projection(size, min(width, height) / math.sqrt(3), orbit)
    if scope is Scope.VECTORSCOPE:
        width = height = min(width, height)
    left, bottom = (size[0] - width) / 2, (size[1] + height) / 2
    return Projection((width, 0.0, 0.0, left), (0.0, -height, 0.0, bottom))


def _cube_projection(size: tuple[int, int], side: float, orbit: Orbit) -> Projection:
    """The RGB cube stands on its black corner."""
    grey = np.array([1, 1, 1]) / math.sqrt(3)
    reddish = np.array([2, -1, -1]) / math.sqrt(6)
    right = reddish * math.cos(orbit.azimuth) + np.cross(grey, reddish) * math.sin(orbit.azimuth)
    up = grey * math.cos(orbit.elevation) + np.cross(grey, right) * math.sin(orbit.elevation)

    def row(direction: list[float], centre: float) -> Row:
        x, y, z = direction
        return x, y, z, centre - (x + y + z) / 2

    return Projection(
        row((right * side).tolist(), size[0] / 2), row((-up * side).tolist(), size[1] / 2)
    )


def paint_graticule(painter: QPainter, scope: Scope, projection: Projection) -> None:
    painter.setRenderHint(
        QPainter.RenderHint.Antialiasing, scope in (Scope.VECTORSCOPE, Scope.CLOUD)
    )
    font = painter.font()
    font.setPixelSize(10)
    painter.setFont(font)
    painter.setPen(QPen(_LINE, 1))
    if scope is Scope.VECTORSCOPE:
        _paint_wheel(painter, projection)
    elif scope is Scope.CLOUD:
        _paint_cube(painter, projection)
    else:
        for quarter in (0, 0.25, 0.5, 0.75, 1):
            upright = scope is Scope.HISTOGRAM
            ends = [(quarter, end) if upright else (end, quarter) for end in (0, 1)]
            painter.drawLine(QLineF(*projection.of(*ends[0]), *projection.of(*ends[1])))


def _paint_wheel(painter: QPainter, projection: Projection) -> None:
    centre, radius = QPointF(*projection.of(0.5, 0.5)), projection.across[0] / 2
    for share in (0.5, 1):
        painter.drawEllipse(centre, radius * share, radius * share)
    for degrees in (0, 90, 180, 270, _SKIN_DEGREES):
        painter.drawLine(QLineF.fromPolar(radius, degrees).translated(centre))
    painter.setPen(_TEXT)
    for name, colour in _TARGETS.items():
        blueness, redness = colour_differences(*(on * _TARGET_LEVEL for on in colour))
        _label(painter, projection.of((blueness + 0.5) / 256, (redness + 0.5) / 256), name)


def _paint_cube(painter: QPainter, projection: Projection) -> None:
    corners = list(itertools.product((0, 1), repeat=3))
    for start, end in itertools.combinations(corners, 2):
        if sum(a != b for a, b in zip(start, end, strict=True)) == 1:
            painter.drawLine(QLineF(*projection.of(*start), *projection.of(*end)))
    painter.setPen(_TEXT)
    for name, corner in _TARGETS.items():
        _label(painter, projection.of(*(0.5 + (on - 0.5) * 1.12 for on in corner)), name)


def _label(painter: QPainter, centre: tuple[float, float], text: str) -> None:
    box = QRectF(centre[0] - 10, centre[1] - 10, 20, 20)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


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
            GL.glVertexAttribPointer(i, 4, GL.GL_FLOAT, False, 0, start)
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
