"""The window under a long stack, a crowded folder and an animation, with the CPU engine."""

import itertools
import os
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import PIL.Image
from PySide6.QtCore import QTimer

import culens
from benchmarks.common import Row, noisy_photograph, parser_for, print_table, save
from benchmarks.dragging import longest_stall
from culens.model.samples import Array
from culens.ui.application import application
from tests.support.canvas import steps
from tests.support.window import User

_SECONDS = 4
_FRAME_MILLISECONDS = 40


def for_a_while() -> Callable[[], bool]:
    end = time.perf_counter() + _SECONDS
    return lambda: time.perf_counter() > end


def long_stack(pixels: Array, folder: Path) -> Row:
    culens.write(folder / "photo.png", pixels)
    user, start = User(folder / "photo.png"), time.perf_counter()
    QTimer.singleShot(0, lambda: user.editor.set_stack(steps(*["curves"] * 200), "Benchmark"))
    stall = longest_stall(lambda: user.cards and user.window.is_idle)
    seconds = time.perf_counter() - start
    user.leave()
    return {"case": "200 Curves cards", "longest stall s": stall, "until idle s": seconds}


def crowded_folder(pixels: Array, folder: Path) -> Row:
    culens.write(first := folder / "0.png", pixels[:16, :16])
    content, stop = first.read_bytes(), threading.Event()
    for number in range(1, 20_000):
        (folder / f"{number}.png").write_bytes(content)

    def keep_writing() -> None:
        for number in itertools.count():
            (folder / f"new {number}.png").write_bytes(content)
            if stop.wait(0.01):
                return

    user, writer = User(first), threading.Thread(target=keep_writing)
    user.window.filmstrip.toggle.setChecked(True)
    writer.start()
    stall = longest_stall(for_a_while())
    stop.set()
    writer.join()
    user.leave()
    return {"case": "20,000 files, and 100 more a second", "longest stall s": stall}


def animation(pixels: Array, folder: Path) -> Row:
    frames = [PIL.Image.fromarray(np.roll(pixels, 8 * index, 1)) for index in range(50)]
    path = folder / "moving.gif"
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=_FRAME_MILLISECONDS)
    user = User(path, stack=["gaussian_blur"])
    user.frames.clear()
    stall = longest_stall(for_a_while())
    rate = len(user.frames) / _SECONDS
    user.leave()
    return {
        "case": "A GIF of 25 frames a second",
        "longest stall s": stall,
        "frames a second": rate,
    }


def main() -> None:
    options = parser_for(__doc__).parse_args()
    pixels = noisy_photograph(options.photo, (800, 600))
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CONFIG_HOME=f"{home}/config", XDG_DATA_HOME=f"{home}/data")
        application()
        rows = [
            case(pixels, Path(tempfile.mkdtemp(dir=home)))
            for case in (long_stack, crowded_folder, animation)
        ]
    print_table(rows)
    save(options.output, "burdens", {"rows": rows})


if __name__ == "__main__":
    main()
