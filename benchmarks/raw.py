"""A made-up DNG of 24 MP: its kernels, opening it in the window, a batch, and the CPU engine."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import rawpy

import culens
from benchmarks.card import Card
from benchmarks.common import parser_for, print_table, save, wall_milliseconds
from benchmarks.shoot import pause
from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.engine.cuda.driver import open_device
from culens.engine.cuda.runner import Runner
from culens.files.reading import sensor_of
from culens.render.developing import USUAL_SETTINGS, developing_plan
from culens.render.reading import read_undeveloped
from culens.ui.application import application
from culens.ui.canvas.route import FrameReport
from tests.support.raw_files import backlit, write_dng
from tests.support.window import User, wait

PARTS = "kernels", "window", "batch", "cpu"
_SIZE, _FILES = (6000, 4000), 32
_LINEAR = SourceSettings(raw="linear")
Times = Iterator[tuple[str, float]]


def shoot(folder: Path, photo: Path) -> list[Path]:
    """A tile of a photograph, repeated. It has noise, and some of its highlights clip."""
    tile = cv2.resize(culens.read(photo).pixels, (1500, 1000), interpolation=cv2.INTER_AREA)
    light = 1.5 * backlit(tile, stops=1)
    light = np.float32(light + np.random.default_rng(0).normal(0, 0.01, light.shape) * light**0.5)
    paths = [folder / f"{number:02}.dng" for number in range(_FILES)]
    write_dng(paths[0], light, repeats=_SIZE[0] // 1500)
    for path in paths[1:]:
        os.link(paths[0], path)
    return paths


def by_libraw(path: Path, develops: bool) -> None:
    with rawpy.imread(str(path)) as opened:
        if develops:
            opened.postprocess(use_camera_wb=True, output_bps=16)
        else:
            opened.unpack()


def kernels(paths: list[Path], engine: str) -> Times:
    sensor = sensor_of(read_undeveloped(paths[0]))
    assert sensor
    cases = {"linear colour": _LINEAR, "sharpened": USUAL_SETTINGS, "finished": NO_SETTINGS}
    with (device := open_device()).current():
        runner = Runner((card := Card(device)).queue)
        for name, settings in cases.items():
            nodes = developing_plan(sensor, settings)
            target = card.queue.image(nodes[-1].traits, nodes[-1].traits.depth)

            def work(run: int, nodes: list = nodes, target: object = target) -> None:
                for node in nodes[1:]:
                    runner.cache.drop(node.key)
                runner.run(nodes, target)

            yield f"Kernels, mosaic to {name}", card.time(work).kernels
        card.free_all()


def window(paths: list[Path], engine: str) -> Times:
    """Until the whole developed picture is in its texture."""
    application()
    user = User(paths[0], engine=engine, size=(1920, 1080))
    pipeline, browser = user.canvas.pipeline, user.session.browser

    drawn: list[float] = []

    def note(report: FrameReport) -> None:
        if sensor_of(pipeline.image) and not report.is_preview:
            drawn.append(time.perf_counter())

    def timed(act: Callable[[], object]) -> float:
        pause(0.2)
        user.settle()
        pipeline.wait_until_prepared()
        drawn.clear()
        start = time.perf_counter()
        act()
        while not drawn:
            pause(0.005)
        return (drawn[0] - start) * 1000

    user.canvas.drawn.connect(note)
    rounds = 5 if engine == "cuda" else 1
    chosen = [timed(partial(browser.open, [path])) for path in paths[4::4][:rounds]]
    yield "From choosing it to the picture", statistics.median(chosen)
    ahead = []
    for path in paths[paths.index(user.document.path) + 1 :][:rounds]:
        wait(partial(browser._loader.cache.holds, path, NO_SETTINGS))
        ahead.append(timed(partial(browser.step, 1)))
    yield "The same, read ahead", statistics.median(ahead)
    user.editor.begin_drag()
    sources = (USUAL_SETTINGS | SourceSettings(temperature=5000 + at) for at in range(rounds))
    moves = [timed(partial(user.editor.set_source, each)) for each in sources]
    yield "A move of Temperature", statistics.median(moves)
    user.editor.undo()
    user.leave()


def batch(paths: list[Path], engine: str) -> Times:
    folder = paths[0].parent
    words = "apply", folder, "-o", folder / "out", "--format", "jpg", "--engine", engine
    run = partial(subprocess.run, [sys.executable, "-m", "culens", *words], check=True)
    yield "A batch to JPEG, each", wall_milliseconds(partial(run, capture_output=True), 1) / _FILES


def cpu(paths: list[Path], engine: str) -> Times:
    yield "LibRaw's developing", wall_milliseconds(partial(by_libraw, paths[0], True), 1)
    for name, settings in ("linear light", _LINEAR), ("the finished picture", NO_SETTINGS):
        call = partial(culens.apply, paths[0], settings, engine="cpu")
        yield f"The CPU engine, to {name}", wall_milliseconds(call, 1)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--engine", default="cuda")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_DATA_HOME=f"{folder}/.data", XDG_CONFIG_HOME=f"{folder}/.config")
        paths = shoot(Path(folder), options.photo)
        times = {"LibRaw's unpacking": wall_milliseconds(partial(by_libraw, paths[0], False), 3)}
        times["Reading it"] = wall_milliseconds(partial(read_undeveloped, paths[0]), 3)
        print(times, file=sys.stderr)
        for part in options.parts:
            for name, milliseconds in globals()[part](paths, options.engine):
                print(name, round(milliseconds, 2), file=sys.stderr)
                times[name] = milliseconds
    print_table(rows := [{"case": name, "ms": each} for name, each in times.items()])
    save(options.output, "raw", rows)


if __name__ == "__main__":
    main()
