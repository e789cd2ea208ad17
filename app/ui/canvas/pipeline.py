"""The frame protocol: map on the GUI thread, fill on the worker's, then unmap and upload."""

import atexit
import time
import traceback
from collections.abc import Callable
from typing import cast

import shiboken6
from PySide6.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QOffscreenSurface, QOpenGLContext

from culens.document.jobs import Content, Draw, Finished, Job, Outcome, Role
from culens.document.renderers import Renderers
from culens.document.worker import RenderWorker
from culens.encoding import Floats
from culens.engine import native
from culens.engine.base import Engine
from culens.engine.plan import result_metadata, result_traits
from culens.errors import CulensError
from culens.image import Image
from culens.ui.canvas.engines import Engines
from culens.ui.canvas.graphics import Graphics
from culens.ui.canvas.route import FrameReport, Route
from culens.ui.canvas.schedule import Schedule, Wishes, Work

# A slider held still for this long gets the exact result.
_REST_MILLISECONDS = 400


class Pipeline(QObject):
    """Change `wishes`, then call `advance`.

    It is no child of its widget, because a widget's own slots do not run when its context ends.
    The application owns it, so that no other thread's collector can free it.
    """

    drawn = Signal(object)
    picture_changed = Signal(object)  # before `drawn`, with its report if there is one
    scope_changed = Signal()
    read = Signal(str, object)
    counted = Signal(object, object)
    notice = Signal(str)
    failed = Signal(str)
    _delivered = Signal(object)

    def __init__(self, choice: str) -> None:
        super().__init__(QCoreApplication.instance())
        self.wishes = Wishes()
        self.graphics: Graphics | None = None
        self.image: Image | None = None  # whose result is shown
        self._worker = RenderWorker()
        self._schedule = Schedule("cpu")
        self._running: tuple[Job, Work, Content] | None = None
        self._context_address = 0
        self._make_current: Callable[[], None] = lambda: None
        self._table: Floats | None = None
        self._told_reason: str | None = None
        self._is_closed = False
        self._rest = QTimer(self, singleShot=True, interval=_REST_MILLISECONDS)
        self._rest.timeout.connect(self.advance)
        self._delivered.connect(self._finish, Qt.ConnectionType.QueuedConnection)
        self.engines = Engines(choice, self._worker, self)
        self.engines.started.connect(self.advance)
        self.engines.changed.connect(self._start_afresh)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.shutdown)
        atexit.register(self.shutdown)

    @property
    def is_idle(self) -> bool:
        if self._is_closed or self.engines.failure or self.wishes.image is None:
            return True
        started = self.graphics and self.engines.current
        return bool(started) and not self._running and not self._schedule.shows_preview

    def attach(self, context: QOpenGLContext, make_current: Callable[[], None]) -> None:
        """With the context current."""
        if self._is_closed:
            return
        self._make_current, self.graphics = make_current, Graphics()
        # PySide disowns the context as soon as its widget starts to be destroyed.
        self._context_address = shiboken6.getCppPointer(context)[0]
        context.aboutToBeDestroyed.connect(self._detach, Qt.ConnectionType.DirectConnection)
        if self.engines.current:
            self._start_afresh(self.engines.current.engine)
        self.advance()

    def context(self) -> QOpenGLContext:
        """Only while there are `graphics`."""
        return cast(QOpenGLContext, shiboken6.wrapInstance(self._context_address, QOpenGLContext))

    def note_drag(self) -> None:
        if not self._is_closed:
            self._rest.start()

    def advance(self) -> None:
        """Starts the next job, or lets the one under way know that it is out of date."""
        if self.graphics is None:
            return
        if self._running:
            job, _, content = self._running
            if not (job.dragging and self.wishes.dragging) and self._content() != content:
                job.superseded.set()
            return
        if self.engines.current is None:
            self._make_current()
            self.engines.choose_card()
        if self.engines.current and (wanted := self._content()):
            self.engines.reconsider(wanted)
            self._start(self.graphics, self.engines.current, self._content() or wanted)

    def wait_until_prepared(self) -> None:
        """Blocks until a drag would compile nothing. Call it when idle."""
        if self.engines.current:
            self.engines.current.wait_until_prepared()

    def shutdown(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            atexit.unregister(self.shutdown)
            self._rest.stop()
            self._detach()
            self.engines.close()
            self._worker.stop()
            self.wishes, self._schedule = Wishes(), Schedule("cpu")

    def _content(self) -> Content | None:
        current = self.engines.current
        return self.wishes.content(keeping_is_free=not (current and current.device))

    def _start_afresh(self, engine: Engine) -> None:
        self._schedule = Schedule(engine.name)

    def _start(self, graphics: Graphics, renderers: Renderers, content: Content) -> None:
        if self._running:
            return  # a slot that was told of the engine has asked for a frame
        moving = self.wishes.dragging and self._rest.isActive()
        work = self._schedule.next_work(self.wishes, content, may_preview=moving)
        if not any(work):
            return
        try:
            if work.draws or work.scope:
                self._make_current()
            draws = tuple(
                graphics.lend(role, *what, renderers, self.wishes.zoom)
                for role, what in work.draws.items()
            )
            scope = None
            if work.scope:
                stream = renderers.stream(Role.PREVIEW if self._is_preview(work) else Role.EXACT)
                scope = work.scope, graphics.vertices.lend(work.scope, renderers.device, stream)
        except Exception as error:
            # Reported by the usual way, once the caller has returned.
            job = Job()
            self._running = job, work, content
            self._delivered.emit(Outcome(job, error=error))
            return
        regions = tuple(work.regions.items())
        job = Job(draws, scope, regions, work.histogram, work.prepare, work.colours, moving)
        self._running = job, work, content
        self._worker.start(renderers, job, self._delivered.emit)

    def _is_preview(self, work: Work) -> bool:
        return Role.PREVIEW in work.draws or (
            Role.EXACT not in work.draws and self._schedule.shows_preview
        )

    def _finish(self, outcome: Outcome) -> None:
        graphics = self.graphics
        if not (graphics and self._running and self._running[0] is outcome.job):
            return
        _, work, content = self._running
        report = None
        try:
            if work.draws or work.scope or work.colours:
                self._make_current()
                graphics.take_back()
                report = self._show(graphics, outcome, content)
        except Exception as error:
            outcome.error = outcome.error or error
        self._running = None

        failure = None
        if outcome.cancelled_after is not None:
            self._schedule.note_cancelled()
            if Role.EXACT in work.draws:
                self._schedule.previews.note_cancelled(content, outcome.cancelled_after)
        else:
            self._schedule.note_tried(work)
        if outcome.error and Role.ORIGINAL in work.draws and len(work.draws) > 1:
            self._schedule.forget_original()  # it did not get its turn, and may draw by itself
        if outcome.error and not self.engines.give_way(outcome.error, content):
            # A stack can fail at a reduced size alone. The exact frame will tell.
            failure = None if Role.PREVIEW in work.draws else _message(outcome.error)
        # The next frame is computed while this one is painted.
        self.advance()
        self._announce(outcome, report, failure)

    def _show(self, graphics: Graphics, outcome: Outcome, content: Content) -> FrameReport | None:
        job, report = outcome.job, None
        for draw in job.draws:
            if finished := outcome.finished.get(draw.role):
                if draw.content.image is not self.image:
                    if Role.ORIGINAL not in outcome.finished:
                        graphics.drop_original()
                        self._schedule.forget_original()
                    self.image = draw.content.image
                start = time.perf_counter()
                graphics.show(draw.role, finished.drawn.traits.alpha)
                seconds = time.perf_counter() - start
                if draw.role is Role.EXACT:
                    self._schedule.previews.note_exact(draw.content, finished, seconds)
                elif draw.role is Role.PREVIEW:
                    self._schedule.previews.note_preview(draw.content, draw.factor, finished)
                report = report or self._report(graphics, draw, finished)
        if outcome.error and content.image is not self.image:
            graphics.drop_original()  # it is another image's
        self._table = outcome.table if job.colours else self._table
        # The last picture keeps its own colours while another image fails to draw.
        if content.image is self.image:
            graphics.set_table(self._table)
        if job.scope and outcome.scope_written:
            graphics.vertices.present(job.scope[0])
        return report

    def _report(self, graphics: Graphics, draw: Draw, finished: Finished) -> FrameReport | None:
        renderers, buffer = self.engines.current, graphics.pictures[draw.role].buffer
        if draw.role is Role.ORIGINAL or renderers is None or buffer is None:
            return None
        route = Route.of(renderers.device is not None, draw.frame.on_device)
        reason = renderers.engine.notice if route is Route.CPU else buffer.reason
        size, label = finished.drawn.traits.size, ""
        if draw.role is Role.PREVIEW:
            size = result_traits(draw.content.stack, native.traits_of(draw.content.image)).size
            label = f"Preview at {draw.factor:.0%}"
        elif size != (draw.frame.width, draw.frame.height):
            label = f"Display reduced to {draw.frame.width}×{draw.frame.height}"
        (image, stack, *_), timings = draw.content, finished.drawn.timings
        shape = image._metadata
        if shape.pixel_aspect != 1 or shape.display_window or shape.is_measured:
            shape = result_metadata(stack, native.traits_of(image), shape)
        return FrameReport(
            route,
            reason or "",
            timings,
            size,
            draw.role is Role.PREVIEW,
            label,
            shape.pixel_aspect,
            shape.display_window,
        )

    def _announce(self, outcome: Outcome, report: FrameReport | None, failure: str | None) -> None:
        if outcome.finished or outcome.job.colours:
            self.picture_changed.emit(report)
        if report:
            self.drawn.emit(report)
            if report.route is Route.HOST_COPY and report.reason != self._told_reason:
                self._told_reason = report.reason
                self.notice.emit(
                    f"Frames are copied through the host: {report.reason}. "
                    "`culens doctor` names the remedy."
                )
        if outcome.scope_written:
            self.scope_changed.emit()
        for reader, reading in outcome.readings.items():
            self.read.emit(reader, reading)
        if outcome.job.histogram and outcome.histogram is not None:
            self.counted.emit(outcome.job.histogram[0], outcome.histogram)
        if outcome.notice:
            self.notice.emit(outcome.notice)
        if failure:
            self.failed.emit(failure)

    def _detach(self) -> None:
        """Stops the worker, makes the context current, unmaps, unregisters and deletes."""
        graphics = self.graphics
        self.graphics = self._running = self.image = None
        self._make_current = lambda: None
        if graphics is None:
            return
        self._worker.interrupt()
        context = self.context()
        context.aboutToBeDestroyed.disconnect(self._detach)
        # The widget may be half destroyed, so its own surface is out of reach.
        surface = QOffscreenSurface(context.screen())
        surface.setFormat(context.format())
        surface.create()
        if context.makeCurrent(surface):
            graphics.delete()
            context.doneCurrent()
        surface.destroy()


def _message(error: Exception) -> str:
    if isinstance(error, CulensError):
        return str(error)
    traceback.print_exception(error)
    return f"This frame could not be drawn ({type(error).__name__}: {error})"
