"""Moves a slider with mouse events, and times what the window then does."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from OpenGL import GL
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from benchmarks.bare_qt import BareWindow
from culens.ui.canvas.route import FrameReport
from tests.support.window import LEFT, NO_KEYS, User

PATIENCE_SECONDS = 120
_WARM_UP_MOVES = 5
_AFTER_RELEASE_SECONDS = 0.4


def run_until(done: Callable[[], object], patience: float = PATIENCE_SECONDS) -> None:
    """Sleeps between events, as the program's own loop does."""
    deadline, waker = time.monotonic() + patience, QTimer()
    waker.start(100)
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError("the window did not get there")
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def turns_until(done: Callable[[], object]) -> list[float]:
    """When the event loop was free, to the millisecond."""
    turns, timer = [time.perf_counter()], QTimer(timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: turns.append(time.perf_counter()))
    timer.start(1)
    run_until(done)
    return [*turns, time.perf_counter()]


def longest_stall(done: Callable[[], object]) -> float:
    return float(np.diff(turns_until(done)).max())


class Frame(NamedTuple):
    kernels: float  # how long they took
    painted: float  # when OpenGL had finished the picture, and Qt the controls
    swapped: float


class Drag:
    def __init__(self, canvas: QOpenGLWidget, slider: QWidget, start: int) -> None:
        self.frames: list[Frame] = []  # of new pictures
        self._swaps: list[tuple[float, float]] = []
        self._canvas, self._slider, self._window = canvas, slider, slider.window().windowHandle()
        self._places = itertools.cycle([*range(start, start + 20), *range(start + 20, start, -1)])
        self._kernels: float | None = None
        self._painted, self._is_held = 0.0, False

    @contextlib.contextmanager
    def held(self) -> Iterator["Drag"]:
        self._canvas.aboutToCompose.connect(self._on_painted)
        self._canvas.frameSwapped.connect(self._on_swapped)
        QTest.mousePress(self._window, LEFT, NO_KEYS, self._next_place())
        self._is_held = True
        QTest.qWait(50)
        self.frames.clear()
        yield self
        self._release()
        self._canvas.aboutToCompose.disconnect(self._on_painted)
        self._canvas.frameSwapped.disconnect(self._on_swapped)

    def note_picture(self, kernels: float) -> None:
        self._kernels = kernels

    def move(self) -> None:
        QTest.mouseMove(self._window, self._next_place())

    def timed_moves(self, count: int) -> list[Frame]:
        """One move at a time. In milliseconds from the mouse event."""
        timed = []
        while len(timed) < _WARM_UP_MOVES + count:
            self.frames.clear()
            before, start = getattr(self._slider, "position", None), time.perf_counter()
            self.move()
            if before is not None and before == self._slider.position:  # it rounds to the same
                continue
            run_until(lambda: self.frames)
            kernels, *ends = self.frames[0]
            timed.append(Frame(kernels * 1000, *((end - start) * 1000 for end in ends)))
        return timed[_WARM_UP_MOVES:]

    def timed_release(self) -> tuple[float, float]:
        """The longest stall in milliseconds: without the screen's swap, and with it."""
        end = time.perf_counter() + _AFTER_RELEASE_SECONDS
        QTimer.singleShot(2, self._release)
        stalls = []
        for first, last in itertools.pairwise(turns_until(lambda: time.perf_counter() > end)):
            swapping = sum(stop - start for start, stop in self._swaps if first < start < last)
            stalls.append((last - first - swapping, last - first))
        own, whole = (np.max(stalls, axis=0) * 1000).tolist()
        return own, whole

    def _next_place(self) -> QPoint:
        place = QPoint(next(self._places), self._slider.height() // 2)
        self._place = self._slider.mapTo(self._slider.window(), place)
        return self._place

    def _release(self) -> None:
        if self._is_held:
            self._is_held = False
            QTest.mouseRelease(self._window, LEFT, NO_KEYS, self._place)

    def _on_painted(self) -> None:
        if self._kernels is not None:
            GL.glFinish()
        self._painted = time.perf_counter()

    def _on_swapped(self) -> None:
        self._swaps.append((self._painted, time.perf_counter()))
        if self._kernels is not None:
            self.frames.append(Frame(self._kernels, *self._swaps[-1]))
            self._kernels = None


@contextlib.contextmanager
def slider_drag(user: User, index: int | None = 0, name: str = "stops") -> Iterator[Drag]:
    """On a card, or without an index in the Basic panel."""

    def on_picture(report: FrameReport | None) -> None:
        if report:
            drag.note_picture(report.seconds)

    pipeline = user.canvas.pipeline
    user.settle()
    pipeline.wait_until_prepared()
    panel = user.basic if index is None else user.cards[index]
    user.reach(slider := panel.controls[name].slider)
    drag = Drag(user.canvas, slider, slider.width() // 2)
    pipeline.picture_changed.connect(on_picture)
    with drag.held():
        yield drag
    pipeline.picture_changed.disconnect(on_picture)


@contextlib.contextmanager
def bare_drag(window: BareWindow) -> Iterator[Drag]:
    drag = Drag(window.canvas, window.slider, window.slider.width() // 2)
    window.slider.valueChanged.connect(lambda: drag.note_picture(0))
    with drag.held():
        yield drag
    window.close()
