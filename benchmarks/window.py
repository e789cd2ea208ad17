"""The real window: slider to frame on each route, the scopes' cost, CPU previews, and the start."""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from OpenGL import GL
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import culens
from benchmarks.common import Row, noisy_photograph, parser_for, print_table, save
from culens import heap
from culens.engine.choice import open_engine
from culens.engine.scopes import Scope
from culens.errors import CudaError
from culens.interop.registration import Registration
from culens.samples import Array
from culens.ui.application import application
from culens.ui.canvas.route import FrameReport, Route
from culens.ui.collector import collecting_on_this_thread
from culens.ui.scopes.plot import ScopePlot
from tests.support.canvas import steps
from tests.support.window import LEFT, NO_KEYS, User

STACK = "exposure", "bilateral:radius=3", "unsharp_mask:sigma=3", "curves", "vignette"
SIZES = (3840, 2160), (6000, 4000)
PARTS = "slider", "scopes", "previews", "start"
_WINDOW = 1920, 1080
_MOVES = {Route.ZERO_COPY: 200, Route.HOST_COPY: 30, Route.CPU: 30}
_WARM_UP_MOVES = 5
_MOUSE_MILLISECONDS = 8
_PREVIEW_SECONDS = 3
_PATIENCE_SECONDS = 120
_STRIPE = 255, 0, 255


def run_until(done: Callable[[], object]) -> None:
    """Sleeps between events, as the program's own loop does."""
    deadline, waker = time.monotonic() + _PATIENCE_SECONDS, QTimer()
    waker.start(100)
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError("the window did not get there")
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


class Drag:
    """Holds the first slider, and notes three times for each new frame.

    It is drawn once OpenGL has finished the picture, painted once Qt has also painted the controls
    and the scope, and shown after the swap.
    """

    def __init__(self, user: User) -> None:
        self.user = user
        self.drawn: list[float] = []
        self.painted: list[float] = []
        self.shown: list[float] = []
        self.reports: list[FrameReport] = []
        self._slider = user.cards[0].controls["stops"].slider
        middle = round(self._slider.x_of(0))
        self._places = itertools.cycle(
            [*range(middle, middle + 20), *range(middle + 20, middle, -1)]
        )
        self._is_new = False

    @contextlib.contextmanager
    def held(self) -> Iterator["Drag"]:
        user, canvas = self.user, self.user.canvas
        user.settle()
        canvas.pipeline.wait_until_prepared()
        user.slide(0, "stops", 0, release=False)
        next(self._places)
        links = [
            (canvas.pipeline.picture_changed, self._on_frame),
            (canvas.aboutToCompose, self._on_painted),
            (canvas.frameSwapped, self._on_swapped),
        ]
        for signal, slot in links:
            signal.connect(slot)
        yield self
        for signal, slot in links:
            signal.disconnect(slot)
        QTest.mouseRelease(user.window.windowHandle(), LEFT, NO_KEYS, self._last)

    def move(self) -> None:
        self._last = self._slider.mapTo(self.user.window, QPoint(next(self._places), 8))
        QTest.mouseMove(self.user.window.windowHandle(), self._last)

    def timed_moves(self, count: int) -> Row:
        """One move at a time. In milliseconds."""
        starts = []
        for _ in range(_WARM_UP_MOVES + count):
            starts.append(time.perf_counter())
            self.move()
            run_until(lambda: len(self.shown) >= len(starts))
        if len(self.reports) != len(starts):
            raise RuntimeError(f"{len(starts)} moves gave {len(self.reports)} frames")
        drawn, painted, shown = (
            (np.array(ends) - starts)[_WARM_UP_MOVES:] * 1000
            for ends in (self.drawn, self.painted, self.shown)
        )
        reports = self.reports[_WARM_UP_MOVES:]
        return {
            "route": str(reports[-1].route),
            "drawn median": float(np.median(drawn)),
            "drawn p95": float(np.percentile(drawn, 95)),
            "filters": statistics.median(report.seconds for report in reports) * 1000,
            "painted median": float(np.median(painted)),
            "compose and swap": float(np.median(shown - painted)),
            "previews": f"{statistics.mean(report.is_preview for report in reports):.0%}",
        }

    def _on_frame(self, report: FrameReport | None) -> None:
        if report:
            GL.glFinish()
            self.drawn.append(time.perf_counter())
            self.reports.append(report)
            self._is_new = True

    def _on_painted(self) -> None:
        if self._is_new:
            self._is_new = False
            self.painted.append(time.perf_counter())

    def _on_swapped(self) -> None:
        if len(self.shown) < len(self.painted):
            self.shown.append(time.perf_counter())


@contextlib.contextmanager
def window_on(
    pixels: Array, route: Route, size: tuple[int, int] = _WINDOW, stack: tuple[str, ...] = STACK
) -> Iterator[User]:
    refusal = mock.patch.object(Registration, "__init__", side_effect=CudaError("switched off"))
    with refusal if route is Route.HOST_COPY else contextlib.nullcontext():
        user = User(engine="cpu" if route is Route.CPU else "cuda", size=size)
        try:
            user.window.docks.scopes.hide()
            user.session.browser.show(culens.Image(pixels), "Benchmark")
            user.editor.set_stack(steps(*stack), "Benchmark")
            yield user
        finally:
            user.leave()


def size_of(pixels: Array) -> Row:
    return {"image": f"{pixels.shape[1]}×{pixels.shape[0]}"}


def slider(pixels: Array, route: Route) -> Row:
    with window_on(pixels, route) as user, Drag(user).held() as drag:
        row = size_of(pixels) | drag.timed_moves(_MOVES[route])
    print(*row.values(), file=sys.stderr)
    return row


def scopes(pixels: Array, route: Route) -> Iterator[Row]:
    """A scope's own cost is how much later the picture is drawn, and the time to draw the scope.

    "With Qt" also has Qt's switches between the two widgets' contexts, which an X server slows.
    """
    paint, paints = ScopePlot.paintGL, [0.0]

    def timed_paint(plot: ScopePlot) -> None:
        began = time.perf_counter()
        paint(plot)
        GL.glFinish()
        paints.append((time.perf_counter() - began) * 1000)

    with mock.patch.object(ScopePlot, "paintGL", timed_paint), window_on(pixels, route) as user:
        dock, without = user.window.docks.scopes, {}
        for scope in (None, *Scope):
            if scope:
                dock.show()
                dock.widget().choose(scope)
            with Drag(user).held() as drag:
                row = drag.timed_moves(_MOVES[route] // 2)
            user.editor.set_stack(steps(*STACK), "Benchmark")
            without, drawing = without or row, statistics.median(paints)
            paints.clear()
            if scope:
                later = row["drawn median"] - without["drawn median"]
                yield {
                    "scope": scope.name.lower(),
                    "picture later by": later,
                    "drawing it": drawing,
                    "own cost": later + drawing,
                    "with Qt": row["painted median"] - without["painted median"],
                }


def previews(pixels: Array, window: tuple[int, int]) -> Row:
    """The mouse keeps moving. Where OpenGL runs in software, the window's size sets a ceiling."""
    with window_on(pixels, Route.CPU, window) as user:
        with Drag(user).held() as drag:
            mouse = QTimer(timerType=Qt.TimerType.PreciseTimer)
            mouse.timeout.connect(drag.move)
            mouse.start(_MOUSE_MILLISECONDS)
            start = time.perf_counter()
            run_until(lambda: time.perf_counter() > start + _PREVIEW_SECONDS)
            mouse.stop()
            released = time.perf_counter()
        run_until(lambda: user.canvas.is_idle)
        return size_of(pixels) | {
            "window": "{}×{}".format(*window),
            "cores": cv2.getNumberOfCPUs(),
            "previews a second": len(drag.shown) / (released - start),
            "last": drag.reports[-1].label,
            "first after s": drag.shown[0] - start,
            "exact after release s": time.perf_counter() - released,
        }


def start(photo: Path, folder: Path, engine: str) -> Row:
    """Until a stripe of the picture is on the screen. The first run warms the caches."""
    pixels = noisy_photograph(photo, (5472, 3648))
    pixels[:, 2700:2772] = _STRIPE
    culens.write(path := folder / "start" / "20mp.jpg", pixels)
    User(size=_WINDOW).leave()  # which leaves that size for the next start
    screen, times = QApplication.primaryScreen(), []

    def is_on_screen() -> bool:
        shot = screen.grabWindow(0, 0, _WINDOW[1] // 2, -1, 1).toImage()
        row = shot.convertToFormat(QImage.Format.Format_RGBA8888)
        colours = np.array(row.constBits()).reshape(-1, 4)[:, :3].astype(int)
        return bool((np.abs(colours - _STRIPE).max(axis=1) < 30).any())

    for _ in range(4):
        run_until(lambda: not is_on_screen())
        began = time.perf_counter()
        with subprocess.Popen([sys.executable, "-m", "culens", path]) as viewer:
            try:
                while not is_on_screen():
                    if viewer.poll() is not None or time.perf_counter() > began + _PATIENCE_SECONDS:
                        raise RuntimeError("the viewer did not show the picture")
                    time.sleep(0.01)
                times.append(time.perf_counter() - began)
            finally:
                viewer.terminate()
    megabytes, median = path.stat().st_size / 1e6, statistics.median(times[1:])
    return {"engine": engine, "JPEG MB": megabytes, "on screen after s": median}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--routes", nargs="+", type=Route, choices=list(Route), default=list(Route))
    options = parser.parse_args()
    heap.keep_little()  # as the command does
    engine = open_engine("auto")
    routes = options.routes if engine.name == "cuda" else [Route.CPU]
    with tempfile.TemporaryDirectory() as home:
        # The user's own layout and edits stay out of it.
        os.environ.update(XDG_CONFIG_HOME=f"{home}/config", XDG_DATA_HOME=f"{home}/data")
        Path(home, "start").mkdir()
        application()
        images = [noisy_photograph(options.photo, size) for size in SIZES]
        parts: dict[str, Callable[[], list[Row]]] = {
            "slider": lambda: [slider(pixels, route) for route in routes for pixels in images],
            "scopes": lambda: list(scopes(images[0], routes[0])),
            "previews": lambda: [previews(images[1], window) for window in ((1280, 720), _WINDOW)],
            "start": lambda: [start(options.photo, Path(home), engine.name)],
        }
        results: dict[str, object] = {"engine": engine.description}
        print(engine.description)
        with collecting_on_this_thread():
            # The start comes first, while no scope has been left open.
            for name in sorted(options.parts, key=lambda name: name != "start"):
                results[name] = rows = parts[name]()
                print(f"\n{name}")
                print_table(rows)
                save(options.output, "window", results)


if __name__ == "__main__":
    main()
