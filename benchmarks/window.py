"""The real window: a slider, fitted and zoomed in, its release, scopes, previews and the start."""

import contextlib
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from OpenGL import GL
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

import culens
from benchmarks.bare_qt import BareWindow
from benchmarks.card import Card, Filtering
from benchmarks.cases import FIVE_STEPS
from benchmarks.common import Row, noisy_photograph, parser_for, print_table, save
from benchmarks.dragging import PATIENCE_SECONDS, Drag, bare_drag, run_until, slider_drag
from culens.engine import heap
from culens.engine.choice import open_engine
from culens.engine.cuda.driver import open_device
from culens.engine.scopes import Scope
from culens.interop.registration import Registration
from culens.model.errors import CudaError
from culens.model.samples import Array
from culens.render.sources import Still
from culens.ui.application import application
from culens.ui.canvas.route import Route
from culens.ui.scopes import ScopePlot
from tests.support.canvas import steps
from tests.support.window import User

SIZES = (3840, 2160), (6000, 4000)
PARTS = "slider", "basic", "zoomed", "release", "scopes", "previews", "start"
ZOOMED_SIZE = 9504, 6336
# All but one of these measure the whole picture or read far around a pixel.
DEVELOPING = "denoise", "deconvolve", "exposure:stops=0.3", "tone:shadows=0.4", "local_contrast"
_WINDOW = 1920, 1080
_MOVES = {Route.ZERO_COPY: 200, Route.HOST_COPY: 30, Route.CPU: 30}
_ROUNDS = 4
_MOUSE_MILLISECONDS = 8
_PREVIEW_SECONDS = 3
_STRIPE = 255, 0, 255


@contextlib.contextmanager
def window_on(
    pixels: Array,
    route: Route,
    size: tuple[int, int] = _WINDOW,
    stack: tuple[str, ...] = FIVE_STEPS,
) -> Iterator[User]:
    refusal = mock.patch.object(Registration, "__init__", side_effect=CudaError("switched off"))
    with refusal if route is Route.HOST_COPY else contextlib.nullcontext():
        user = User(engine="cpu" if route is Route.CPU else "cuda", size=size)
        try:
            user.window.docks.scopes.hide()
            user.session.browser.show(Still(culens.Image(pixels)), "Benchmark")
            user.editor.set_stack(steps(*stack), "Benchmark")
            gc.freeze()  # as the command does
            yield user
        finally:
            gc.unfreeze()
            user.leave()


def size_of(pixels: Array) -> Row:
    return {"image": f"{pixels.shape[1]}×{pixels.shape[0]}"}


def kernel_milliseconds(pixels: Array) -> float:
    """The window's own figure also has the time in which the card waits for Python."""
    with (device := open_device()).current():
        card = Card(device)
        timed = card.time(Filtering(card, pixels).work(steps(*FIVE_STEPS)))
        card.free_all()
    return timed.kernels


def slider(pixels: Array, route: Route) -> Row:
    """In milliseconds. The two windows take turns, because a host's speed drifts."""
    own, bare = [], []
    with window_on(pixels, route) as user:
        for _ in range(_ROUNDS):
            with slider_drag(user) as drag:
                own += drag.timed_moves(_MOVES[route] // _ROUNDS)
            with bare_drag(BareWindow(_WINDOW)) as drag:
                bare += drag.timed_moves(_MOVES[route] // _ROUNDS)
        shown_by = str(user.canvas.report.route)
    kernels, painted, swapped = np.median(own, axis=0).tolist()
    kernels = kernels if route is Route.CPU else kernel_milliseconds(pixels)
    _, bare_painted, bare_swapped = np.median(bare, axis=0).tolist()
    row = size_of(pixels) | {
        "route": shown_by,
        "painted": painted,
        "p95": float(np.percentile(own, 95, axis=0)[1]),
        "kernels": kernels,
        "bare Qt": bare_painted,
        "beyond both": painted - kernels - bare_painted,
        "swapped": swapped,
        "bare swapped": bare_swapped,
    }
    print(*row.values(), file=sys.stderr)
    return row


def basic(
    pixels: Array, route: Route, moves: int = 0, size: tuple[int, int] = _WINDOW
) -> Iterator[Row]:
    """Each slider of the Basic panel alone, with the histogram shown, in milliseconds."""
    with window_on(pixels, route, size, stack=()) as user:
        user.window.docks.scopes.show()
        for name in user.basic.controls:
            user.editor.clear()
            with slider_drag(user, None, name) as drag:
                own = drag.timed_moves(moves or _MOVES[route] // 2)
            kernels, painted, _ = np.median(own, axis=0).tolist()
            slowest = float(np.percentile(own, 95, axis=0)[1])
            yield {"slider": name, "painted": painted, "p95": slowest, "steps": kernels}


def zoomed(pixels: Array, route: Route, moves: int = 0) -> Iterator[Row]:
    """At 100%, in milliseconds. *Rest* runs from the release to the whole picture."""
    moves, drags = moves or _MOVES[route] // 2, [(0, "strength"), (2, "stops"), (4, "detail")]
    with window_on(pixels, route, stack=DEVELOPING) as user:
        user.settle()
        user.canvas.actual_size()
        for index, name in drags:
            with slider_drag(user, index, name) as drag:
                own = drag.timed_moves(moves)
            released = time.perf_counter()
            run_until(lambda: user.canvas.is_idle)
            rest = (time.perf_counter() - released) * 1000
            with bare_drag(BareWindow(_WINDOW)) as drag:
                bare = float(np.median(drag.timed_moves(moves), axis=0)[1])
            kernels, painted, _ = np.median(own, axis=0).tolist()
            yield size_of(pixels) | {
                "route": str(user.canvas.report.route),
                "slider": f"{DEVELOPING[index].partition(':')[0]} {name}",
                "painted": painted,
                "p95": float(np.percentile(own, 95, axis=0)[1]),
                "steps": kernels,
                "bare Qt": bare,
                "beyond bare Qt": painted - bare,
                "rest": rest,
            }


def releases(pixels: Array, route: Route) -> Iterator[Row]:
    """The longest gap between turns of the event loop after a release, in milliseconds."""

    def measure(name: str, held: Callable[[], contextlib.AbstractContextManager[Drag]]) -> Row:
        stalls = []
        for count in range(5, 12):
            with held() as drag:
                drag.timed_moves(count)
                stalls.append(drag.timed_release())
        (own, whole), most = np.median(stalls, axis=0).tolist(), max(stalls)[0]
        return {"slider": name, "median": own, "most": most, "median with the swap": whole}

    with window_on(pixels, route) as user:
        for index, name in (0, "stops"), (1, "sigma_color"), (2, "sigma"), (4, "amount"):
            yield measure(f"{FIVE_STEPS[index]} {name}", partial(slider_drag, user, index, name))
    yield measure("bare Qt", lambda: bare_drag(BareWindow(_WINDOW)))


def scopes(pixels: Array, route: Route) -> Iterator[Row]:
    """How much later the window is painted with each scope, and the part that draws the scope.

    The rest is counting, and Qt's switches between two contexts, which an X server slows.
    """
    paint, paints = ScopePlot.paintGL, [0.0]

    def timed_paint(plot: ScopePlot) -> None:
        began = time.perf_counter()
        paint(plot)
        GL.glFinish()
        paints.append((time.perf_counter() - began) * 1000)

    with mock.patch.object(ScopePlot, "paintGL", timed_paint), window_on(pixels, route) as user:
        dock, without = user.window.docks.scopes, 0.0
        for scope in (None, *Scope):
            if scope:
                dock.show()
                dock.widget().choose(scope)
            with slider_drag(user) as drag:
                painted = float(np.median(drag.timed_moves(_MOVES[route] // 2), axis=0)[1])
            without, drawing = without or painted, statistics.median(paints)
            paints.clear()
            if scope:
                yield {
                    "scope": scope.name.lower(),
                    "later by": painted - without,
                    "drawing": drawing,
                }


def previews(pixels: Array, window: tuple[int, int]) -> Row:
    """The mouse keeps moving. Where OpenGL runs in software, the window's size sets a ceiling."""
    with window_on(pixels, Route.CPU, window) as user:
        with slider_drag(user) as drag:
            mouse = QTimer(timerType=Qt.TimerType.PreciseTimer)
            mouse.timeout.connect(drag.move)
            mouse.start(_MOUSE_MILLISECONDS)
            start = time.perf_counter()
            run_until(lambda: time.perf_counter() > start + _PREVIEW_SECONDS)
            mouse.stop()
            released, last = time.perf_counter(), user.canvas.report
        run_until(lambda: user.canvas.is_idle)
        return size_of(pixels) | {
            "window": "{}×{}".format(*window),
            "cores": cv2.getNumberOfCPUs(),
            "previews a second": len(drag.frames) / (released - start),
            "last": last.label,
            "first after s": drag.frames[0].swapped - start,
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
                    if viewer.poll() is not None or time.perf_counter() > began + PATIENCE_SECONDS:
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
        large = SIZES[0] if routes[0] is Route.CPU else ZOOMED_SIZE
        parts: dict[str, Callable[[], list[Row]]] = {
            "slider": lambda: [slider(pixels, route) for route in routes for pixels in images],
            "basic": lambda: list(basic(images[0], routes[0])),
            "zoomed": lambda: list(zoomed(noisy_photograph(options.photo, large), routes[0])),
            "release": lambda: list(releases(images[0], routes[0])),
            "scopes": lambda: list(scopes(images[0], routes[0])),
            "previews": lambda: [previews(images[1], window) for window in ((1280, 720), _WINDOW)],
            "start": lambda: [start(options.photo, Path(home), engine.name)],
        }
        results: dict[str, object] = {"engine": engine.description}
        print(engine.description)
        # The start comes first, while no scope has been left open.
        for name in sorted(options.parts, key=lambda name: name != "start"):
            results[name] = rows = parts[name]()
            print(f"\n{name}")
            print_table(rows)
            save(options.output, "window", results)


if __name__ == "__main__":
    main()
