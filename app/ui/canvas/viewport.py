"""The widget that shows a source through a stack, at a zoom and position."""

import dataclasses
from typing import Any

from PySide6.QtCore import QEvent, QPointF, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget

from culens.edit.step import Stack, range_shown
from culens.engine.base import Engine
from culens.engine.measuring.questions import Painting, Survey
from culens.files.reading import sensor_of
from culens.model.image import Image, range_of
from culens.model.samples import Array, ValueRange
from culens.render.probes import ColourTables, Surveying
from culens.render.renderer import Pane, Reference, Request
from culens.render.sources import Source
from culens.ui.canvas import drawing
from culens.ui.canvas.pipeline import Pipeline
from culens.ui.canvas.route import FrameReport
from culens.ui.canvas.surface import context_problem, surface_format
from culens.ui.canvas.view import MAP_STYLES, Comparison, Look, MaskView, Point, Shown, View


def _viewed(pane: Pane, view: Stack, time: int, chosen: ValueRange | None) -> Pane:
    """A transform, which alone has a name, takes the place of an HDR picture's own tone map."""
    if view[-1].name and not chosen and pane.source.frame(time)._metadata.encoding.signal:
        pane = pane._replace(display_range=(0.0, 1.0))
    return pane.viewed(view)


class Viewport(QOpenGLWidget):
    """No method waits for a filter, except `shutdown`."""

    drawn = Signal(object)  # a FrameReport
    failed = Signal(str)  # the last picture stays
    notice = Signal(str)
    engine_changed = Signal(object)
    context_lost = Signal(object)  # the stack that was rendering when CUDA stopped for good
    zoom_changed = Signal(float)
    look_changed = Signal(object)

    def __init__(self, engine_choice: str) -> None:
        super().__init__()
        self.setFormat(surface_format())
        self.setUpdateBehavior(QOpenGLWidget.UpdateBehavior.PartialUpdate)
        self.setAccessibleName("Image")
        self.setMinimumSize(64, 64)
        self.view, self.look = View(), Look()
        self.margin = 0  # around a fitted picture, except in full screen
        self.image: Image | None = None  # the frame that is wanted, which may not be shown yet
        self.pane: Pane | None = None
        self.display_range: ValueRange | None = None
        self.report: FrameReport | None = None
        self.pipeline = Pipeline(engine_choice, self.view)
        self.survey: Survey | None = None  # of a result that holds NaN or infinity
        self._reference: Reference | None = None
        self._time, self._is_dragging = 0, False
        self.monitor_profile: bytes | None = None
        self._problem: str | None = None
        self._shape: object = None  # of the result that the view was told of
        self.pipeline.drawn.connect(self.drawn)
        self.pipeline.picture_changed.connect(self._on_picture_changed)
        self.pipeline.engines.changed.connect(self.engine_changed)
        self.pipeline.engines.context_lost.connect(self.context_lost)
        for sender in (self.pipeline, self.pipeline.engines):
            sender.notice.connect(self.notice)
            sender.failed.connect(self.failed)
        self.frameSwapped.connect(self.pipeline.lend_ahead)
        self.destroyed.connect(self.pipeline.shutdown)
        self.destroyed.connect(self.pipeline.deleteLater)

    def set_content(
        self, source: Source, stack: Stack, dragging: bool = False, time: int = 0
    ) -> None:
        """The source must have that frame at hand."""
        self.image = image = source.frame(time)
        shown = self.display_range or range_shown(image, stack) or (0.0, 1.0)
        original = self.display_range or image._metadata.display_range or (0.0, 1.0)
        pane = Pane(source, stack, shown, compared_range=original)
        self.pane = pane.against(self._reference, time)
        self._time, self._is_dragging = time, dragging
        panes = [self.pane, self.pane.compared()] if self.look.needs_original else [self.pane]
        if view := self.look.view:
            panes = [_viewed(each, view, time, self.display_range) for each in panes]
        if painting := self.painting():
            panes.append(self.pane._replace(painting=painting))
        if (masked := self.look.masked_step(stack)) is not None:
            panes.append(self.pane.mask_of(masked))
        elif self.shown_look().mask is MaskView.CLIPPED:
            panes.append(self.pane.clipped())
        other = self.pane.reference.source.frame(time) if self.pane.reference else image
        colours = ColourTables.of((image, other), self.monitor_profile)
        self.pipeline.submit(
            Request(tuple(panes), time, (colours,)), dragging, self.look.is_playing
        )

    def show_stack(self, stack: Stack) -> None:
        if self.pane:
            Viewport.set_content(self, self.pane.source, stack, self._is_dragging, self._time)

    def set_display_range(self, display_range: ValueRange | None) -> None:
        """The part of 0…1 that is stretched over the screen. None leaves it to the image."""
        self.display_range = display_range
        self._submit_again()

    def set_reference(self, reference: Reference | None) -> None:
        self._reference = reference
        self._submit_again()

    def find_marks(self, is_wanted: bool) -> None:
        """Looks for NaN and infinity in each result from now on, between drags."""
        self.pipeline.watch(self._on_surveyed, Surveying() if is_wanted else None)
        if not is_wanted:
            self.survey = None

    def painting(self) -> Painting | None:
        return self.look.painting(self.survey is not None)

    def show_map(self, shown: Shown | None) -> None:
        """In its usual colours and gain."""
        style = MAP_STYLES[shown or "values"]
        self.set_look(map=shown, colours=style.colours, gain=style.gain)

    def units(self) -> ValueRange:
        """The image's own values for black and white."""
        return range_of(self.image) if self.image else (0.0, 1.0)

    def legend_ends(self) -> ValueRange:
        """Values are in the image's own units, and errors in shares of its range."""
        black, white = self.units() if self.look.map == "values" else (0, 1)
        low, high = (black + end * (white - black) for end in self.pipeline.painted_ends)
        return low, high

    def set_monitor_profile(self, profile: bytes | None) -> None:
        self.monitor_profile = profile
        self._submit_again()

    def set_look(self, **changes: Any) -> None:
        self.look = dataclasses.replace(self.look, **changes)
        self.view_changed()
        self._submit_again()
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

    def step_zoom(self, larger: bool) -> None:
        self.view.step_zoom(larger)
        self.view_changed()

    def view_changed(self) -> None:
        width, height = self.device_size()
        if self.look.comparison is Comparison.SIDE_BY_SIDE:
            width = max(1, width // 2 - round(self.devicePixelRatioF()))
        self.view.pane = width, height
        is_bare = self.window().isFullScreen()
        self.view.margin = 0 if is_bare else round(self.margin * self.devicePixelRatioF())
        if self.zoom != self.pipeline.zoom:
            self.pipeline.zoom = self.zoom
            self.zoom_changed.emit(self.zoom)
        self.pipeline.follow_view()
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

    def initializeGL(self) -> None:
        if not self._check_context():
            self.pipeline.attach(self.context(), self.makeCurrent)

    def resizeGL(self, width: int, height: int) -> None:
        self.view_changed()

    def event(self, event: QEvent) -> bool:
        is_handled = super().event(event)
        # On a monitor of another scale the pixels change, and the size does not.
        if event.type() == QEvent.Type.DevicePixelRatioChange:
            self.view_changed()
        return is_handled

    def paintGL(self) -> None:
        try:
            if (graphics := self.pipeline.graphics) and not self._problem:
                size, ratio = self.device_size(), self.devicePixelRatioF()
                framebuffer = self.defaultFramebufferObject()
                look, painting = self.shown_look(), self.painting()
                drawing.draw(graphics, self.view, look, painting, framebuffer, size, ratio)
                self.paint_over()
        except Exception as error:
            # Qt would repeat it on every frame, and tell no one.
            self._give_up(f"The picture cannot be drawn ({type(error).__name__}: {error})")

    def shown_look(self) -> Look:
        """Without a step's mask to show, the clipping warning has its place, or nothing does."""
        look = self.look
        if not self.pane or look.masked_step(self.pane.stack) is not None:
            return look
        warns = look.clipping and sensor_of(self.image) and not (look.map or look.original)
        mask = MaskView.CLIPPED if warns else MaskView.NONE
        return look if mask is look.mask else dataclasses.replace(look, mask=mask)

    def paint_over(self) -> None:
        """Whatever a subclass adds to the picture."""

    def showEvent(self, event: QShowEvent) -> None:
        # Without a context Qt never calls initializeGL.
        QTimer.singleShot(0, self, self._check_context)

    def _submit_again(self) -> None:
        self.show_stack(self.pane.stack if self.pane else ())

    def _on_surveyed(self, survey: Survey | None) -> None:
        survey = survey if survey and survey.nans + survey.infinities else None
        if survey != self.survey:
            self.survey = survey
            self._submit_again()
            self.update()

    def _on_picture_changed(self, report: FrameReport | None) -> None:
        self.report = report or self.report
        shape = report and (report.size, report.pixel_aspect, report.display_window)
        if shape and shape != self._shape:
            self._shape = shape
            self.view.take_shape(*shape)
            self.view_changed()
        elif (parent := self.parentWidget()) and not self.isWindow() and self.isVisible():
            # If this widget and a slider both ask for a repaint, Qt repaints and uploads the whole
            # window behind the picture. Any repaint composes the framebuffer, so a pixel will do.
            # It lies next to the sliders, since Qt uploads the box around all that was painted.
            self.makeCurrent()
            self.paintGL()
            parent.update(self.x() + self.width() - 1, self.y(), 1, 1)
        else:
            self.update()

    def _check_context(self) -> str | None:
        if self._problem is None and (problem := context_problem(self.context())):
            self._give_up(problem)
        return self._problem

    def _give_up(self, problem: str) -> None:
        self._problem = problem
        QTimer.singleShot(0, self, lambda: self.failed.emit(problem))
