"""From `update` of a 3840×2160 device array, and from saving a custom kernel, to a drawn frame.

Also how long `update` holds a loop up.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from OpenGL import GL
from PySide6.QtWidgets import QApplication

import culens
from benchmarks import common
from culens.assets import FOLDER
from culens.ui.canvas.widget import Canvas
from culens.ui.handle import Handle


class Stopwatch:
    """Stops when OpenGL has finished drawing a new frame, before the screen presents it."""

    def __init__(self, canvas: Canvas) -> None:
        self._end = 0.0
        canvas.pipeline.picture_changed.connect(self._on_drawn)

    def time(self, act: Callable[[], object]) -> float:
        QApplication.processEvents()
        self._end, start = 0.0, time.perf_counter()
        act()
        while not self._end:
            QApplication.processEvents()
            time.sleep(0)
        return (self._end - start) * 1000

    def _on_drawn(self, report: object) -> None:
        if report and not self._end:
            GL.glFinish()
            self._end = time.perf_counter()


def shown(array: object, step: str) -> Handle:
    """Without a scope, whose cost `benchmarks.window` gives."""
    handle = culens.show(array, step, block=False)
    handle._window.setGeometry(0, 0, 1920, 1080)
    handle._window.docks.scopes.hide()
    return handle


def measure(
    name: str, array: object, step: str, act: Callable[..., object], runs: int
) -> common.Row:
    handle = shown(array, step)
    stopwatch = Stopwatch(handle._window.canvas)
    stopwatch.time(lambda: handle.update(array))
    times = [stopwatch.time(lambda: act(handle)) for _ in range(runs)]
    handle.close()
    return {
        "case": name,
        "median": statistics.median(times),
        "p95": float(np.percentile(times, 95)),
    }


def loop(array: object, step: str, seconds: float = 2) -> common.Row:
    """A loop that does nothing else, so the window has its largest share of the time."""
    handle, frames, times = shown(array, step), [], []
    handle._window.canvas.drawn.connect(frames.append)
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        handle.update(array)
        times.append((time.perf_counter() - start) * 1000)
    handle.close()
    return {
        "loop through": step,
        "updates a second": len(times) / seconds,
        "median": statistics.median(times),
        "mean": statistics.mean(times),
        "frames a second": len(frames) / seconds,
    }


def main() -> None:
    import cupy

    options = common.parser_for(__doc__).parse_args()
    pixels = cupy.asarray(common.noisy_photograph(options.photo))
    arrays = {"uint8 RGB": pixels, "float32 RGB": pixels.astype("f4") / 255}
    arrays["float32 grey, fitted"] = pixels[..., 1].astype("f4")
    with tempfile.TemporaryDirectory() as folder:
        for name in "CULENS_FILTERS", "XDG_CONFIG_HOME":
            os.environ[name] = folder
        rows = [
            measure(f"update, {name}", array, "invert", lambda h, a=array: h.update(a), 100)
            for name, array in arrays.items()
        ]
        loops = [loop(pixels, step) for step in ("invert", "nl_means")]
        text = (FOLDER / "custom" / "halftone.cu").read_text("utf-8")
        (path := Path(folder, "timed.cu")).write_text(text, "utf-8")

        def save(handle: object) -> None:
            # New code each time, so that no cache has it.
            path.write_text(f"{text}\nconstexpr long long saved = {time.time_ns()};", "utf-8")

        rows.append(measure("save a kernel", pixels, "timed", save, 5))
    common.print_table(rows)
    common.print_table(loops)
    common.save(options.output, "live", rows + loops)


if __name__ == "__main__":
    main()
