"""Long random use of the real window must not make card or host memory grow, however slowly."""

import ctypes
import faulthandler
import gc
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
from PySide6.QtTest import QTest
from scipy.stats import theilslopes

from benchmarks.common import Row, parser_for, print_table, save
from culens.engine import heap
from culens.engine.cuda import driver
from culens.filters.registry import find_filter
from culens.ui.application import application
from culens.ui.canvas.view import Look
from tests.support.canvas import steps
from tests.support.display import start_xvfb
from tests.support.random_use import RandomUse, mixed_folder
from tests.support.window import User

_MOST_BYTES_AN_ACTION = 500  # 50 MB over a long day of 100,000
_BYTES_AN_OBJECT = 80  # about, for Python's small ones, which glibc does not see
_ACTIONS_A_SWITCH = 100
_ACTIONS_A_CHECK = 500
_IDLE_MILLISECONDS = 300  # for what the window does once a new image is on the screen
_STALL_SECONDS = 150  # between checks, which are about ten apart
_WINDOW = 800, 500
# One of each family. Every further filter adds the time that its kernels take to compile.
_FILTERS = ("exposure", "curves", "gaussian_blur", "sobel", "clahe", "crop")


def _host_megabytes() -> float:
    return float(psutil.Process().memory_info().rss / 1e6)


class _MallocInfo(ctypes.Structure):
    _fields_ = (("fields", ctypes.c_size_t * 10),)


def _heap_megabytes() -> float:
    """What is allocated now. The resident size also has holes, which come and go by megabytes."""
    (ask := ctypes.CDLL(None).mallinfo2).restype = _MallocInfo
    *_, mapped, _, _, used, _, _ = ask().fields
    return float(mapped + used + sys.getallocatedblocks() * _BYTES_AN_OBJECT) / 1e6


def memory_at_rest(user: User, engine: str) -> Row:
    """Always with the same image, stack and panels, so that only what was left behind differs."""
    docks = user.window.docks
    for dock in (docks.stack, docks.scopes, docks.inspector, docks.information, docks.measure):
        dock.setFloating(False)
        dock.show()
    user.window.resize(*_WINDOW)
    user.canvas.set_look(**vars(Look()))
    user.canvas.fit()
    user.document.pin.set(False)
    user.session.references.clear()
    # Twice, because an image first arrives with its own random edits, and sizes memory for them.
    for position in (1, 0, 1, 0):
        user.session.browser.go_to(position)
        user.settle()
        user.editor.set_stack(steps("exposure", "gaussian_blur"), "Rest")
        user.settle()
    # Working memory takes its new size at the first frame after a stack has been prepared.
    user.canvas.pipeline.wait_until_prepared()
    user.editor.set_values(0, stops=1)
    QTest.qWait(_IDLE_MILLISECONDS)
    user.settle()
    # The checks render as an export does, which gives its memory back when it ends.
    user.canvas.engine.free_memory()
    user.frames.clear()
    user.notices.clear()
    gc.collect()
    heap.give_back_freed()
    used = {"resident MB": _host_megabytes(), "heap MB": _heap_megabytes()}
    if engine == "cuda":
        device = driver.open_device()
        with device.current():
            free, total = device.free_and_total_bytes()
        used["card MB"] = (total - free) / 1e6
    return used


def growth(actions: Sequence[int], megabytes: Sequence[float], is_noisy: bool = False) -> float:
    """Bytes an action: the median slope between readings, which a single jump does not move.

    Noisy readings count by the least slope that they allow with 95% confidence.
    """
    fit = theilslopes(megabytes, actions)
    return float((fit.low_slope if is_noisy else fit.slope) * 1e6)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--engine", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--actions", type=int, default=10_000)
    # Caches, such as that of loaded kernels, must first fill.
    parser.add_argument("--warm-up", type=int, default=10_000)
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 720), help="of the images")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults: list[BaseException] = []

    def on_fault(kind: type[BaseException], error: BaseException, trace: object) -> None:
        faults.append(error)
        sys.__excepthook__(kind, error, error.__traceback__)

    sys.excepthook = on_fault
    heap.keep_little()  # as the command does
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_DATA_HOME=folder, XDG_CONFIG_HOME=folder)
        if "DISPLAY" not in os.environ:
            start_xvfb()
        application()
        paths = mixed_folder(Path(folder), *options.size)
        user = User(paths[0], engine=options.engine, size=_WINDOW)
        use = RandomUse(user, [find_filter(name) for name in _FILTERS], options.seed)
        rows, start = [], time.perf_counter()
        for done in range(
            _ACTIONS_A_CHECK, options.warm_up + options.actions + 1, _ACTIONS_A_CHECK
        ):
            faulthandler.dump_traceback_later(_STALL_SECONDS, exit=True)
            use.act(_ACTIONS_A_CHECK, _ACTIONS_A_SWITCH)
            use.check()
            row = {"actions": done, "seconds": time.perf_counter() - start}
            rows.append(row | memory_at_rest(user, options.engine))
            print(*rows[-1].values(), file=sys.stderr)
        print(f"{user.canvas.report.route}, {use.switches} switches")
        user.leave()

    print_table(rows)
    save(options.output, f"endurance-{options.engine}", rows)
    judged = [row for row in rows if row["actions"] >= options.warm_up]
    actions = [row["actions"] for row in judged]
    slopes = {
        key.split()[0]: growth(actions, [row[key] for row in judged], key == "resident MB")
        for key in rows[0]
        if key.endswith("MB")
    }
    print(", ".join(f"{name} {slope:+.0f} bytes an action" for name, slope in slopes.items()))
    sys.exit(bool(faults) or max(slopes.values()) > _MOST_BYTES_AN_ACTION)


if __name__ == "__main__":
    main()
