"""Culling in the real window: a grid of 20,000 files, and stepping to the next 24 MP picture."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import psutil
from PySide6.QtCore import QEventLoop, QTimer

import culens
from benchmarks.common import Row, noisy_photograph, parser_for, print_table, save
from culens.edit.edit import Edit
from culens.engine import heap
from culens.library.edits import save_edits
from culens.session.shoot import Arrangement
from culens.ui.application import application
from tests.support.canvas import steps
from tests.support.display import start_xvfb
from tests.support.window import User, spin, wait

_FILES = 20_000
_FRAME_SECONDS = 1 / 60
_EDIT = "exposure:stops=0.3", "tone:shadows=0.4", "color_mixer:blue_lightness=-0.3", "unsharp_mask"


def pause(seconds: float) -> None:
    """QTest's wait would keep Python's other threads from running."""
    loop = QEventLoop()
    QTimer.singleShot(max(round(1000 * seconds), 1), loop.quit)
    loop.exec()


def grid(photo: Path, folder: Path, seconds: float) -> Row:
    """The files are links to one JPEG of 1.5 MP. The scrolling never returns to a picture."""
    culens.write(first := folder / "0.jpg", noisy_photograph(photo, (1500, 1000)))
    for number in range(1, _FILES):
        (folder / f"{number}.jpg").hardlink_to(first)
    user = User(size=(1920, 1080))
    start = time.perf_counter()
    user.session.browser.open([folder])
    wait(user.window.library.toggle.isEnabled)
    user.press("E")
    view = user.window.library.grid.view
    view.viewport().repaint()
    row: Row = {"grid shown s": time.perf_counter() - start}
    user.settle()
    row["filled s"] = time.perf_counter() - start

    bar, stalls, memory = view.verticalScrollBar(), [], []
    for _ in range(4):
        end = time.perf_counter() + seconds / 4
        while (start := time.perf_counter()) < end:
            bar.setValue(bar.value() + 40)
            spin()
            stalls.append(time.perf_counter() - start)
            pause(_FRAME_SECONDS - stalls[-1])
        memory.append(round(psutil.Process().memory_info().rss / 1e6))
    row |= {"scroll median ms": 1000 * statistics.median(stalls), "longest ms": 1000 * max(stalls)}
    row["MB after each quarter"] = " ".join(map(str, memory))
    start = time.perf_counter()
    user.session.shoot.arrange(Arrangement("date"))
    user.settle()
    row["sorted by date s"] = time.perf_counter() - start
    user.leave()
    return row


def stepping(photo: Path, folder: Path, engine: str) -> Row:
    """From the key to the picture under its own edit, once it has been read ahead."""
    culens.write(first := folder / "0.jpg", noisy_photograph(photo, (6000, 4000)))
    for number in range(1, 9):
        (path := folder / f"{number}.jpg").hardlink_to(first)
        save_edits(path, Edit(steps(*_EDIT, f"vignette:amount=0.{number}")))
    user, times = User(first, engine=engine, size=(1920, 1080)), []
    for _ in range(8):
        pause(0.2)
        user.settle()
        user.canvas.pipeline.wait_until_prepared()
        user.frames.clear()
        start = time.perf_counter()
        user.press("Right")
        wait(lambda: user.frames and user.canvas.pipeline.image is user.document.image)
        times.append(1000 * (time.perf_counter() - start))
    route = user.frames[-1].route + ", reduced" * user.frames[0].is_preview
    user.leave()
    # The first compiles the edit's kernels.
    return {"route": route, "median ms": statistics.median(times[1:]), "longest ms": max(times[1:])}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--seconds", type=float, default=40, help="of scrolling")
    options = parser.parse_args()
    heap.keep_little()  # as the command does
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_DATA_HOME=home, XDG_CONFIG_HOME=home)
        if "DISPLAY" not in os.environ:
            start_xvfb()
        application()
        many, large = (Path(tempfile.mkdtemp(dir=home)) for _ in range(2))
        rows = [
            grid(options.photo, many, options.seconds),
            stepping(options.photo, large, options.engine),
        ]
    for row in rows:
        print_table([row])
    save(options.output, "shoot", rows)


if __name__ == "__main__":
    main()
