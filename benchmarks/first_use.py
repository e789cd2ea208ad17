"""The real window with an empty kernel cache: from adding each filter to its exact picture."""

import os
import statistics
import tempfile
import time

from OpenGL import GL
from PySide6.QtCore import QTimer

from benchmarks.common import Row, noisy_photograph, parser_for, print_table, save
from benchmarks.dragging import longest_stall
from benchmarks.window import window_on
from culens.edit.step import Step, parse_step, step_text
from culens.engine import heap
from culens.engine.choice import open_engine
from culens.filters.framework.filter import Filter
from culens.ui.application import application
from culens.ui.canvas.route import FrameReport, Route
from tests.filters.grid import by_name, typical
from tests.support.window import User

_HARD_CASES = "median:radius=3", "gaussian_blur:sigma=50"
_MEASURES = "exact after s", "longest stall s"
_WORST_COUNT = 8


def first_use(user: User, filter: Filter) -> Row:
    """The last filter's kernels may still be compiling in the background, as for a user."""
    starts: list[float] = []
    frames: list[tuple[float, Route]] = []

    def add() -> None:
        starts.append(time.perf_counter())
        user.editor.set_stack((Step(filter),), "Benchmark")

    def on_frame(report: FrameReport | None) -> None:
        if starts and report and not report.is_preview:
            GL.glFinish()
            frames.append((time.perf_counter(), report.route))

    user.settle()  # or a late frame of the last filter would count
    user.canvas.pipeline.picture_changed.connect(on_frame)
    QTimer.singleShot(0, add)
    stall = longest_stall(lambda: frames)
    user.canvas.pipeline.picture_changed.disconnect(on_frame)
    drawn, route = frames[0]
    return {
        "step": step_text(Step(filter)),
        "route": str(route),
        "exact after s": drawn - starts[0],
        "longest stall s": stall,
    }


def main() -> None:
    options = parser_for(__doc__).parse_args()
    heap.keep_little()  # as the command does
    # The example settings, because many defaults change nothing.
    filters = [typical(kind) for kind in by_name().values()]
    filters += [parse_step(text).filter for text in _HARD_CASES]
    with tempfile.TemporaryDirectory() as home:
        for name in "CACHE", "CONFIG", "DATA":
            os.environ[f"XDG_{name}_HOME"] = f"{home}/{name.lower()}"
        engine = open_engine("cuda")
        application()
        pixels = noisy_photograph(options.photo)
        with window_on(pixels, Route.ZERO_COPY, stack=()) as user:
            rows = [first_use(user, filter) for filter in filters]
    medians = {measure: statistics.median(row[measure] for row in rows) for measure in _MEASURES}
    print(engine.description)
    for measure in _MEASURES:
        print(f"\n{measure}")
        worst = sorted(rows, key=lambda row: -row[measure])[:_WORST_COUNT]
        print_table([*worst, {"step": "the median of all", **medians}])
    save(options.output, "first_use", {"engine": engine.description, "rows": rows, **medians})


if __name__ == "__main__":
    main()
