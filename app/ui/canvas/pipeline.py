"""The frame protocol: map on the GUI thread, fill on the worker's, then unmap and upload."""

import atexit
import contextlib
import math
import time
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, NamedTuple, cast

import shiboken6
from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QOffscreenSurface, QOpenGLContext

from culens.engine.base import Engine, Evaluator
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.model.errors import CulensError, FilterError, UsageError
from culens.model.image import Image
from culens.model.placement import Region
from culens.model.samples import ValueRange
from culens.render.probes import ColourTables
from culens.render.renderer import (
    MASK,
    PAINTED,
    Probe,
    Renderer,
    Request,
    Result,
    Sinks,
    is_reducible,
)
from culens.render.worker import REGION_SECONDS, Schedule, Worker
from culens.ui.canvas.engines import Engines
from culens.ui.canvas.graphics import ORIGINAL, Graphics
from culens.ui.canvas.route import FrameReport, Route, report_of
from culens.ui.canvas.view import View
from culens.ui.collector import collecting_on_this_thread

# A slider held still for this long gets the whole, exact result.
_PAUSE_MILLISECONDS = 400
_ANALYSIS_MILLISECONDS = 100
_BRIEF_SECONDS = 0.04
_LARGEST_REGION = 0.5  # of the picture; a larger one saves less than a second frame costs
Reader = Callable[[Any], object]


class _Running(NamedTuple):
    request: Request
    drawn: list[int]  # the indices of the panes that have a sink
    frame: Image  # held, so that its source gives it without waiting
    readers: dict[Reader, Probe]
    is_dragging: bool
    is_rest: bool  # of a picture whose visible region is shown

    @property
    def is_whole(self) -> bool:
        return not self.request.region and self.request.panes[0].scale == 1


class Pipeline(QObject):
    """It is no child of its widget, because a widget's own slots do not run when its context ends.

    The application owns it, so that no other thread's collector can free it.
    """

    drawn = Signal(object)
    picture_changed = Signal(object)  # before `drawn`, with its report if there is one
    notice = Signal(str)
    failed = Signal(str)
    _delivered = Signal(object)
    _follows_analysis = False

    def __init__(self, choice: str, view: View) -> None:
        super().__init__(QCoreApplication.instance())
        self.wanted: Request | None = None  # a newer one replaces it
        self.zoom, self._view = 1.0, view
        self.graphics: Graphics | None = None
        self.image: Image | None = None  # whose result is shown
        self.painted_ends: ValueRange = (0.0, 1.0)  # of the colour map that is shown
        self._readers: dict[Reader, Probe] = {}
        self._worker, self._schedule = Worker(), Schedule("cpu")
        self._running: _Running | None = None
        self._is_dragging = self._is_closed = False
        self._is_behind = False  # something was asked for while a request ran
        self._context_address = 0
        self._make_current: Callable[[], None] = lambda: None
        self._tables: Any = ()
        self._has_left_region = False  # by zooming out, so a preview may cover the rest for now
        self._visible: Region | None = None  # when the last request started, or the view last moved
        self._prepared: object = None
        self._told_reason: str | None = None
        self._held = contextlib.ExitStack()
        self._held.enter_context(collecting_on_this_thread())
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MILLISECONDS)
        self._pause.timeout.connect(self.advance)
        self._delivered.connect(self._finish, Qt.ConnectionType.QueuedConnection)
        self.engines = Engines(choice, self._worker, self)
        self.engines.started.connect(self.advance)
        self.engines.changed.connect(self._reset_schedule)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.shutdown)
        atexit.register(self.shutdown)

    @property
    def is_idle(self) -> bool:
        if self._is_closed or self.engines.failure or self.wanted is None:
            return True
        started = self.graphics and self.engines.current and not self._follows_analysis
        return bool(started) and not self._running and not self._schedule.is_unfinished

    def submit(self, wanted: Request, is_dragging: bool, is_playing: bool = False) -> None:
        if not self._is_closed:
            self.wanted, self._is_dragging = wanted, is_dragging
            if is_dragging or is_playing:
                self._pause.start()
            else:
                self._pause.stop()
            self.advance()

    def follow_view(self) -> None:
        """While the picture is unfinished, what a pan or a zoom uncovers comes first."""
        if self.is_idle or not self.wanted:
            return
        wanted, running = self._with_view(self.wanted), self._running
        if wanted.region == self._visible:
            return
        self._visible = wanted.region
        if running and 0 in running.drawn and running.is_whole:
            # It goes on unless something quicker can show what is missing.
            can_hurry = self._schedule.region_of(wanted) if wanted.region else running.is_rest
            shown = self._region_shown() if running.is_rest else None
            if not can_hurry or (shown and wanted.region and shown.covers(wanted.region)):
                return
            self._worker.supersede()
        self._has_left_region = bool(self._region_shown()) and not wanted.region
        self._pause.start()
        self.advance()

    def watch(self, reader: Reader, probe: Probe | None) -> None:
        """The reader gets the probe's answer now and after each change, or None where it fails."""
        if probe is None:
            self._readers.pop(reader, None)
        elif probe != self._readers.get(reader):
            self._readers[reader] = probe
            self._schedule.forget(probe)
            self.advance()

    def refresh(self) -> None:
        """Draws again, after a file that a step reads has changed."""
        self._schedule.forget_all()
        self._worker.supersede()
        self.advance()

    def attach(self, context: QOpenGLContext, make_current: Callable[[], None]) -> None:
        """With the context current."""
        if self._is_closed:
            return
        self._make_current, self.graphics = make_current, Graphics()
        # PySide disowns the context as soon as its widget starts to be destroyed.
        self._context_address = shiboken6.getCppPointer(context)[0]
        context.aboutToBeDestroyed.connect(self._detach, Qt.ConnectionType.DirectConnection)
        if self.engines.current:
            self._reset_schedule(self.engines.current.engine)
        self.advance()

    def context(self) -> QOpenGLContext:
        """Only while there are `graphics`."""
        return cast(QOpenGLContext, shiboken6.wrapInstance(self._context_address, QOpenGLContext))

    def advance(self) -> None:
        """Starts the next request, or lets the one under way know that it is out of date."""
        if self.graphics is None:
            return
        if self._running:
            self._is_behind = True
            if self._is_superseded(self._running):
                self._worker.supersede()
            return
        if self.engines.current is None:
            self._make_current()
            self.engines.choose_card()
        if self.wanted:
            self.engines.retry_card(self.wanted)
        # A slot that was told of another engine may have started a request by now.
        if self.engines.current and self.wanted and not self._running:
            self._start(self.graphics, self.engines.current, self.wanted)

    def lend_ahead(self) -> None:
        """During a drag, maps the next frame's buffer while nothing is waiting for it."""
        self._make_current()  # also slow, after Qt has composed the window in its own context
        if self._is_dragging and self.graphics and not self._running:
            with contextlib.suppress(CulensError):  # the frame itself will report it
                self.graphics.lend_ahead()

    def wait_briefly(self) -> None:
        """A card's frame then makes the window's next repaint, and need not wait for another."""
        if self._running and self.engines.device:
            self._worker.wait(most_seconds=_BRIEF_SECONDS)
            QCoreApplication.sendPostedEvents(self, QEvent.Type.MetaCall)

    def wait_until_prepared(self) -> None:
        """Blocks until a drag would compile nothing. Call it when idle."""
        if (renderer := self.engines.current) and renderer.evaluator:
            self._worker.wait()
            renderer.evaluator.wait_until_prepared()

    def shutdown(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            atexit.unregister(self.shutdown)
            self._pause.stop()
            self._detach()
            self.engines.close()
            self._worker.stop()
            self._held.close()
            self.wanted, self._readers, self._schedule = None, {}, Schedule("cpu")

    def _is_superseded(self, running: _Running) -> bool:
        if self.wanted is None or (running.is_dragging and self._is_dragging):
            return False
        pane, is_later = self.wanted.panes[0], self.wanted.time != running.request.time
        is_changed = pane != running.request.panes[0].at(1)
        return is_changed or (is_later and (running.is_rest or not pane.source.is_live))

    def _with_view(self, wanted: Request) -> Request:
        """With all the probes, and with the visible region where that is small."""
        (panes, index, probes, *_), visible = wanted, None
        if not self._view.is_fitted:
            with contextlib.suppress(CulensError):  # the frame will report it
                size = result_traits(panes[0].stack, traits_of(panes[0].source.frame(index))).size
                visible = self._view.visible(size)
                if visible and math.prod(visible[2:]) > _LARGEST_REGION * math.prod(size):
                    visible = None
        return Request(panes, index, (*probes, *self._readers.values()), visible)

    def _region_shown(self) -> Region | None:
        return self.graphics.result.region if self.graphics and self.graphics.result else None

    def _reset_schedule(self, engine: Engine) -> None:
        self._schedule, self._prepared = Schedule(engine.name), None

    def _start(self, graphics: Graphics, renderer: Renderer, wanted: Request) -> None:
        assert renderer.evaluator
        wanted, is_moving = self._with_view(wanted), self._pause.isActive()
        is_dragged, self._visible = is_moving and self._is_dragging, wanted.region
        is_rest, self._is_behind = self._schedule.shows_region(wanted), False
        may_reduce, self._has_left_region = is_dragged or self._has_left_region, False
        request, drawn = self._schedule.next(
            wanted, self._is_dragging, self.zoom if may_reduce else 0, is_moving
        )
        if drawn or request.probes:
            frame = wanted.panes[0].source.frame(wanted.time)
            self._running = _Running(
                request,
                drawn,
                frame,
                dict(self._readers),
                is_dragged,
                is_rest and not request.region,
            )
            # A preview takes the place of a region that proves slow. A card cannot be stopped.
            may_stop = is_dragged and request.region and renderer.engine.name == "cpu"
            patience = REGION_SECONDS if may_stop and is_reducible(frame) else math.inf
            try:
                sinks = self._lend(graphics, request, drawn, renderer.evaluator.stream)
                self._worker.start(renderer, request, sinks, self._delivered.emit, patience)
            except Exception as error:
                # Reported by the usual way, once the caller has returned.
                self._delivered.emit(Result(request, error=error))
        if not self._is_dragging:
            self._prepare(renderer.evaluator, wanted)

    def _lend(self, graphics: Graphics, request: Request, drawn: list[int], stream: int) -> Sinks:
        filling = [probe for probe in request.probes if probe.byte_count]
        device = self.engines.device
        if drawn or filling:
            self._make_current()
        return Sinks(
            {index: graphics.lend(request, index, self.zoom, device, stream) for index in drawn},
            {probe: graphics.buffers[type(probe)].lend(probe, device, stream) for probe in filling},
        )

    def _prepare(self, evaluator: Evaluator, wanted: Request) -> None:
        panes, index, probes, *_ = wanted
        is_read = any(pane.painting for pane in panes) or any(
            not probe.is_lazy and panes[0] in probe.inputs(panes, index) for probe in probes
        )
        # New pixels of the same kind need no new kernels.
        traits = traits_of(panes[0].source.frame(index))
        if (subject := (panes[0].stack, traits, panes[0].display_range, is_read)) != self._prepared:
            self._prepared = subject
            self._worker.call(partial(evaluator.prepare, *subject))

    def _finish(self, result: Result) -> None:
        graphics, running = self.graphics, self._running
        if not (graphics and running and running.request is result.request):
            return
        report, start, is_new = None, time.perf_counter(), running.frame is not self.image
        try:
            self._make_current()
            graphics.take_back()
            report = self._show(graphics, result, running.frame)
        except Exception as error:
            result.error = result.error or error
        self._running = None
        if self.engines.current and self.engines.current.awaited and not self._follows_analysis:
            self._follow_analysis()
        self._schedule.note(result, running.drawn, time.perf_counter() - start)
        failure = self._failure_of(result, bool(running.drawn))
        # The next frame is computed while this one is painted. In a drag it waits for the mouse.
        if self._is_behind or result.error or is_new or not running.is_dragging:
            self.advance()
        if not isinstance(result.error, CancelledError):
            for reader, probe in running.readers.items():
                if reader in self._readers and probe in result.request.probes:
                    reader(result.answers.get(probe))
        if result.outputs or any(isinstance(probe, ColourTables) for probe in result.answers):
            self.picture_changed.emit(report)
        if report:
            self._announce(report)
        # A newer request reports its own failure, and this one could make its owner give it up.
        if failure and self.wanted and self.wanted.panes[0] == result.request.panes[0]:
            self.failed.emit(failure)

    def _follow_analysis(self) -> None:
        """Tells the progress of what the last frame lacked, and draws again once that has ended."""
        job = self.engines.current.awaited if self.engines.current and not self._is_closed else None
        self._follows_analysis = bool(job)
        if job and job.has_ended():
            self._follows_analysis = False
            self.notice.emit(
                f"Analysing {job.analysis.subject}: {'stopped' if job.error else 'done'}."
            )
            self.refresh()
        elif job:
            self.notice.emit(
                f"Analysing {job.analysis.subject}: {job.progress * 100 // 5 * 5:.0f}%."
            )
            QTimer.singleShot(_ANALYSIS_MILLISECONDS, self, self._follow_analysis)

    def _show(self, graphics: Graphics, result: Result, frame: Image) -> FrameReport | None:
        drawn = {result.request.slot(index): index for index in result.outputs}
        for slot in {ORIGINAL, MASK, PAINTED} - drawn.keys() if frame is not self.image else ():
            if graphics.drop(slot):
                self._schedule.forget(slot)
        visible = self._visible if self._pause.isActive() else None
        for slot, index in drawn.items():
            graphics.show(slot, result.request.panes[index], result.outputs[index], visible)
            self.painted_ends = result.outputs[index].ends or self.painted_ends
        for probe, answer in result.answers.items():
            if isinstance(probe, ColourTables):
                self._tables = (None, None) if isinstance(answer, CulensError) else answer
                if isinstance(answer, CulensError):
                    self.notice.emit(f"Colours are shown unconverted: {answer}")
            elif probe.byte_count:
                graphics.buffers[type(probe)].present(probe)
        self.image = frame if result.outputs else self.image
        # The last picture keeps its own colours while another image fails to draw.
        if frame is self.image:
            for index, table in enumerate(self._tables):
                graphics.set_table(index, table)
        if 0 in result.outputs and graphics.result and self.engines.current:
            return report_of(result, frame, self.engines.current.engine, graphics.result)
        return None

    def _failure_of(self, result: Result, has_drawn: bool) -> str | None:
        error, pane = result.error, result.request.panes[0]
        if result.request.region and isinstance(error, CulensError):
            return None  # a whole frame follows
        if error is None or isinstance(error, CancelledError) or self.engines.fall_back(result):
            return None
        # The exact frame runs the same steps as a preview or a probe, and reports their faults.
        if pane.scale < 1 or (not has_drawn and isinstance(error, FilterError | UsageError)):
            return None
        if isinstance(error, CulensError):
            return str(error)
        traceback.print_exception(error)
        return f"This frame could not be drawn ({type(error).__name__}: {error})"

    def _announce(self, report: FrameReport) -> None:
        self.drawn.emit(report)
        if report.route is Route.HOST_COPY and report.reason != self._told_reason:
            self._told_reason = report.reason
            self.notice.emit(
                f"Frames are copied through the host: {report.reason}. "
                "`culens doctor` names the remedy."
            )

    def _detach(self) -> None:
        """Stops the worker, makes the context current, unmaps, unregisters and deletes."""
        graphics = self.graphics
        self.graphics = self._running = self.image = None
        self._make_current = lambda: None
        if graphics is None:
            return
        self._worker.wait(interrupting=True)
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
