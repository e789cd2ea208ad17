"""The scopes, one at a time."""

import math

from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QOpenGLContext
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QTabBar, QWidget

from culens.engine.scopes import Scope
from culens.render.probes import ScopeVertices
from culens.ui.canvas.pipeline import Pipeline
from culens.ui.canvas.shaders import Shaders
from culens.ui.canvas.surface import context_problem, surface_format
from culens.ui.canvas.widget import Canvas
from culens.ui.scopes.drawing import Orbit, ScopeDrawing
from culens.ui.widgets import ProbePanel, column, named

_TABS = {
    Scope.HISTOGRAM: ("Histogram", "How many pixels have each level"),
    Scope.WAVEFORM: ("Waveform", "The levels in each column, from left to right"),
    Scope.VECTORSCOPE: ("Vector", "Vectorscope: hue around the centre, saturation outwards"),
    Scope.CLOUD: ("Cloud", "The colours in the RGB cube. Drag to turn it, double-click to reset"),
}
_RADIANS_A_PIXEL = 0.01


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
        self.update()

    def _shares_buffers(self) -> bool:
        """False in a floating dock of a program that has not asked Qt to share contexts."""
        return QOpenGLContext.areSharing(self.context(), self._pipeline.context())
