"""The canvas widget."""

import dataclasses
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEvent, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QShowEvent, QWheelEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QWidget

from culens.document.jobs import Region
from culens.engine.base import Engine
from culens.engine.scopes import Scope
from culens.image import Image
from culens.samples import Array, ValueRange
from culens.stack import Stack
from culens.ui.canvas import drawing
from culens.ui.canvas.crop import CropTool
from culens.ui.canvas.look import Comparison, Look
from culens.ui.canvas.overlay import Overlay
from culens.ui.canvas.pick import PickTool
from culens.ui.canvas.pipeline import Pipeline
from culens.ui.canvas.pointer import Pointer
from culens.ui.canvas.route import FrameReport
from culens.ui.canvas.surface import context_problem, surface_format
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.view import Point, View

_ENDING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


class Canvas(QOpenGLWidget):
    """Shows an image through a stack. No method waits for a filter, except `shutdown`."""

    drawn = Signal(object)  # a FrameReport
    failed = Signal(str)  # the last picture stays
    notice = Signal(str)
    engine_changed = Signal(object)
    context_lost = Signal(object)  # the stack that was rendering when CUDA stopped for good
    zoom_changed = Signal(float)
    look_changed = Signal(object)
    hovered = Signal(object)  # the result's pixel under the cursor, or None
    crop_changed = Signal(int, object, bool)  # the step, (x, y, width, height), dragging
    picked = Signal(int, object)  # the step, and the (red, green, blue) that enters it
    tool_ended = Signal()

    def __init__(self, engine_choice: str = "auto", parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setFormat(surface_format())
        self.setUpdateBehavior(QOpenGLWidget.UpdateBehavior.PartialUpdate)
        self.setAccessibleName("Image")
        self.setMinimumSize(64, 64)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.view, self.look = View(), Look()
        self.report: FrameReport | None = None
        self.tool: Tool | None = None
        self.crop_aspect: float | None = None
        self.pipeline = Pipeline(engine_choice)
        self._stack: Stack = ()
        self._problem: str | None = None
        self._shape: object = None  # of the result that the view was told of
        self._drawn_ahead: object = None  # the view that the framebuffer already holds
        self._pointer, self._overlay = Pointer(self), Overlay(self)
        self.pipeline.drawn.connect(self.drawn)
        self.pipeline.picture_changed.connect(self._on_picture_changed)
        self.pipeline.engines.changed.connect(self.engine_changed)
        self.pipeline.engines.context_lost.connect(self.context_lost)
        for source in (self.pipeline, self.pipeline.engines):
            source.notice.connect(self.notice)
            source.failed.connect(self.failed)
        # Switching back from Qt's own context is slow, so it is done before the next frame is due.
        self.frameSwapped.connect(self.makeCurrent)
        self.destroyed.connect(self.pipeline.shutdown)
        self.destroyed.connect(self.pipeline.deleteLater)

    def set_content(self, image: Image, stack: Stack, dragging: bool = False) -> None:
        wishes, tool = self.pipeline.wishes, self.tool
        is_another = image is not wishes.image
        wishes.image, wishes.dragging, self._stack = image, dragging, stack
        if tool and (is_another or not tool.follow(stack)):
            self.end_tool()
        wishes.stack = stack[: self.tool.index] if self.tool else stack
        if dragging:
            self.pipeline.note_drag()
        self.pipeline.advance()

    def refresh(self) -> None:
        """Draws again, after a file that a step reads has changed."""
        self._wish(revision=self.pipeline.wishes.revision + 1)

    def set_display_range(self, display_range: ValueRange | None) -> None:
        """The part of 0…1 that is stretched over the screen. None leaves it to the image."""
        self._wish(display_range=display_range)

    def set_monitor_profile(self, profile: bytes | None) -> None:
        self._wish(monitor_profile=profile)

    def set_scope(self, scope: Scope | None) -> None:
        self._wish(scope=scope)

    def watch(self, reader: str, region: Region | None) -> None:
        """The pipeline's `read` signal gives the region's values, now and after each frame."""
        self._wish(regions=self.pipeline.wishes.regions | {reader: region})

    def unwatch(self, reader: str) -> None:
        if reader in self.pipeline.wishes.regions:
            del self.pipeline.wishes.regions[reader]
            self.pipeline.advance()

    def set_look(self, **changes: Any) -> None:
        self.look = dataclasses.replace(self.look, **changes)
        self.view_changed()
        self._wish(original=self.look.needs_original)
        self.look_changed.emit(self.look)

    @property
    def engine(self) -> Engine | None:
        """None until it has started."""
        current = self.pipeline.engines.current
        return current.engine if current else None

    @property
    def is_idle(self) -> bool:
        """Whether the exact result of the last request is shown, or has failed."""
        return self._problem is not None or self.pipeline.is_idle

    def texture_pixels(self) -> Array:
        """The shown result's RGBA bytes, read back from OpenGL."""
        graphics = self.pipeline.graphics
        if graphics is None or graphics.result is None:
            raise LookupError("the canvas shows no picture")
        self.makeCurrent()
        return graphics.result.pixels()

    def shutdown(self) -> None:
        self.pipeline.shutdown()

    @property
    def zoom(self) -> float:
        """Device pixels to a pixel of the result."""
        return self.view.zoom

    @property
    def is_fitted(self) -> bool:
        return self.view.is_fitted

    def fit(self) -> None:
        self.view.is_fitted = True
        self.view_changed()

    def zoom_to(self, zoom: float, anchor: Point | None = None) -> None:
        self.view.zoom_to(zoom, anchor)
        self.view_changed()

    def actual_size(self) -> None:
        self.zoom_to(1.0)

    def zoom_in(self) -> None:
        self.view.step_zoom(larger=True)
        self.view_changed()

    def zoom_out(self) -> None:
        self.view.step_zoom(larger=False)
        self.view_changed()

    def view_changed(self) -> None:
        width, height = self.device_size()
        if self.look.comparison is Comparison.SIDE_BY_SIDE:
            width = max(1, width // 2 - round(self.devicePixelRatioF()))
        self.view.pane = width, height
        if self.zoom != self.pipeline.wishes.zoom:
            self.pipeline.wishes.zoom = self.zoom
            self.zoom_changed.emit(self.zoom)
        self._overlay.follow_view()
        self._pointer.follow_view()
        self.update()

    def device_size(self) -> tuple[int, int]:
        size = self.size() * self.devicePixelRatioF()
        return size.width(), size.height()

    def pane_offsets(self) -> tuple[int, ...]:
        """The left edge of each pane. The result's is the last."""
        offset = self.device_size()[0] - self.view.pane[0]
        return (0, offset) if self.look.comparison is Comparison.SIDE_BY_SIDE else (0,)

    def to_pane(self, position: QPointF) -> Point:
        x, y = position.x() * self.devicePixelRatioF(), position.y() * self.devicePixelRatioF()
        offset = self.pane_offsets()[-1]
        return x - offset if x >= offset else x, y

    def to_widget(self, point: Point, pane: int = -1) -> QPointF:
        """Where a point of the result is shown."""
        x, y = self.view.to_pane(point)
        return QPointF(x + self.pane_offsets()[pane], y) / self.devicePixelRatioF()

    def start_crop(self, index: int, rectangle: tuple[int, int, int, int]) -> None:
        self._start(CropTool(self, index, rectangle))

    def set_crop_aspect(self, aspect: float | None) -> None:
        """Width over height, or None for a free shape."""
        self.crop_aspect = aspect
        if isinstance(self.tool, CropTool):
            self.tool.keep_aspect()

    def start_pick(self, index: int) -> None:
        self._start(PickTool(self, index))

    def cancel_tool(self) -> None:
        """Takes back what it has done, and ends it."""
        if self.tool:
            self._pointer.let_go()
            self.tool.cancel()
        self.end_tool()

    def end_tool(self) -> None:
        if self.tool:
            self._pointer.let_go()
        tool, self.tool = self.tool, None
        if tool:
            self.pipeline.wishes.stack = self._stack
            tool.close()
            self.pipeline.advance()
            self.view_changed()
            self.tool_ended.emit()

    def initializeGL(self) -> None:
        if not self._check_context():
            self.pipeline.attach(self.context(), self.makeCurrent)

    def resizeGL(self, width: int, height: int) -> None:
        self._drawn_ahead = None
        self.view_changed()

    def paintGL(self) -> None:
        ahead, self._drawn_ahead = self._drawn_ahead, None
        if ahead != (self.view.area(), self.look):
            self._guarded(self._draw_picture)
        self._guarded(self._overlay.paint)

    def showEvent(self, event: QShowEvent) -> None:
        # Without a context Qt never calls initializeGL.
        QTimer.singleShot(0, self, self._check_context)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer.press(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer.move(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pointer.release(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._pointer.double_click(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._pointer.wheel(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer.leave()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._pointer.let_go()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.tool and event.key() in _ENDING_KEYS:
            self.end_tool()
        elif self.tool and event.key() == Qt.Key.Key_Escape:
            self.cancel_tool()
        else:
            event.ignore()

    def _start(self, tool: Tool) -> None:
        self.end_tool()
        self.tool = tool
        self.pipeline.wishes.stack = self._stack[: tool.index]
        tool.open(self._stack)
        self.pipeline.advance()
        self.setFocus()
        self.view_changed()

    def _wish(self, **changes: Any) -> None:
        vars(self.pipeline.wishes).update(changes)
        self.pipeline.advance()

    def _on_picture_changed(self, report: FrameReport | None) -> None:
        self.report, self._drawn_ahead = report or self.report, None
        shape = report and (report.size, report.pixel_aspect, report.display_window)
        if shape and shape != self._shape:
            self._shape = shape
            self.view.take_shape(*shape)
            self.view_changed()
        # Qt paints other widgets first. Drawn now, the card works while it does.
        if report and self.isVisible():
            self.makeCurrent()
            self._guarded(self._draw_picture)
            self._drawn_ahead = self.view.area(), self.look
        self.update()

    def _draw_picture(self) -> None:
        if graphics := self.pipeline.graphics:
            size, ratio = self.device_size(), self.devicePixelRatioF()
            framebuffer = self.defaultFramebufferObject()
            drawing.draw(graphics, self.view, self.look, framebuffer, size, ratio)

    def _guarded(self, paint: Callable[[], None]) -> None:
        try:
            if self.pipeline.graphics and not self._problem:
                paint()
        except Exception as error:
            # Qt would repeat it on every frame, and tell no one.
            self._give_up(f"The picture cannot be drawn ({type(error).__name__}: {error})")

    def _check_context(self) -> str | None:
        if self._problem is None and (problem := context_problem(self.context())):
            self._give_up(problem)
        return self._problem

    def _give_up(self, problem: str) -> None:
        self._problem = problem
        QTimer.singleShot(0, self, lambda: self.failed.emit(problem))
