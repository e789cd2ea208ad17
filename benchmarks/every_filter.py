"""Each filter with the values that the manual shows, through the window and through the command."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import culens
from benchmarks.common import Row, noisy_photograph, parser_for, print_table, save
from benchmarks.dragging import slider_drag
from benchmarks.window import window_on
from culens.edit.step import Step, step_text
from culens.filters.registry import built_in_filters
from culens.model.samples import Array
from culens.ui.application import application
from culens.ui.canvas.route import Route
from culens.ui.stack.controls import NumberControl

_MOVES, _WORST_COUNT = 7, 6


def is_slider(control: object) -> bool:
    """Those that the Basic panel shows instead are timed by `window --parts basic`."""
    return isinstance(control, NumberControl) and control.isVisible()


def in_window(steps: Sequence[Step], pixels: Array, route: Route) -> Iterator[Row]:
    """From a mouse event on its first slider to the painted window."""
    application()
    with window_on(pixels, route, stack=()) as user:
        for step in steps:
            user.editor.set_stack((step,), "Benchmark")
            user.settle()
            controls = user.cards[0].controls if user.cards else {}
            sliders = {name for name, own in controls.items() if is_slider(own)}
            # Dragging a whole number changes it only now and then.
            names = [each.name for each in step.filter.parameters if each.kind == "float"]
            if names := [name for name in names if name in sliders]:
                with slider_drag(user, 0, names[0]) as drag:
                    painted = [frame.painted for frame in drag.timed_moves(_MOVES)]
                yield {"filter": step.filter.name, "ms": statistics.median(painted)}


def by_command(steps: Sequence[Step], pixels: Array, engine: str) -> Iterator[Row]:
    """From its start to a JPEG on disk, with the kernels compiled before."""
    with tempfile.TemporaryDirectory() as folder:
        culens.write(source := Path(folder, "source.jpg"), pixels)

        def run(step: Step) -> Row:
            target, start = Path(folder, f"{step.filter.name}.jpg"), time.perf_counter()
            command = "-m", "culens", "apply", source, "-f", step_text(step), "-o", target
            options = "--overwrite", "--engine", engine
            subprocess.run([sys.executable, *command, *options], capture_output=True, check=True)
            return {"filter": step.filter.name, "ms": 1000 * (time.perf_counter() - start)}

        with ThreadPoolExecutor(8) as compilers:
            [*compilers.map(run, steps)]
        yield from map(run, steps)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("way", choices=("window", "command"))
    parser.add_argument("--engine", default="cuda", choices=("cuda", "cpu"))
    parser.add_argument("--size", nargs=2, type=int, default=(6000, 4000))
    parser.add_argument("--filters", nargs="+", help="names")
    options = parser.parse_args()
    kinds = [kind for kind in built_in_filters() if kind.name in (options.filters or [kind.name])]
    steps = [Step(kind(**kind.example)) for kind in kinds]
    pixels = noisy_photograph(options.photo, tuple(options.size))
    if options.way == "window":
        route = Route.ZERO_COPY if options.engine == "cuda" else Route.CPU
        rows = [*in_window(steps, pixels, route)]
    else:
        rows = [*by_command(steps, pixels, options.engine)]
    rows.sort(key=lambda row: -row["ms"])
    median = {"filter": f"the median of {len(rows)}", "ms": rows[len(rows) // 2]["ms"]}
    print_table([*rows[:_WORST_COUNT], median])
    save(options.output, f"every_filter_{options.way}", rows)


if __name__ == "__main__":
    main()
