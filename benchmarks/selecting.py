"""The Select tool in the real window at 24 MP, in ms from a mouse event, and its card memory."""

import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import numpy as np
from PySide6.QtCore import QEventLoop
from PySide6.QtGui import QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks import common
from culens import Image
from culens.edit.masks import ObjectPart
from culens.engine.cuda.engine import CudaEngine
from culens.render.objects import selector_for
from culens.render.sources import Still
from culens.ui.canvas.surface import configure_opengl
from culens.ui.stack.local.objects import ObjectTool
from culens.ui.theme import apply_theme
from tests.support.window import User

_SIZE = 6000, 4000
_ROUNDS, _MOVES = 5, 12


class Watch:
    """Times an act until the frame or the outline that it brings is painted, but not yet shown."""

    def __init__(self, user: User) -> None:
        self._user, self._loop, self._awaited, self._end = user, QEventLoop(), "", 0.0
        self._last, self._report, paint = None, None, ObjectTool.paint

        def watched(tool: ObjectTool, painter: QPainter) -> None:
            paint(tool, painter)
            if tool.answer and tool.answer.outline is not None and tool.answer is not self._last:
                self._last = tool.answer
                self._note("outline")
            if user.canvas.report is not self._report:
                self._note("frame")

        ObjectTool.paint = watched

    def until(self, awaited: str, act: Callable[[], object]) -> float:
        self._awaited, self._report, start = awaited, self._user.canvas.report, time.perf_counter()
        act()
        if self._awaited:
            self._loop.exec()
        self._user.settle()
        return (self._end - start) * 1000

    def _note(self, happened: str) -> None:
        if happened == self._awaited:
            self._awaited, self._end = "", time.perf_counter()
            self._loop.quit()


def used_megabytes(user: User) -> float:
    if not isinstance(engine := user.canvas.engine, CudaEngine):
        return 0
    with engine.device.current():
        free, total = engine.device.free_and_total_bytes()
    return (total - free) / 1e6


def in_window(user: User, rounds: int) -> common.Row:
    """Each click comes without a move before it, so it also waits for the model."""
    watch, canvas = Watch(user), user.canvas
    places = np.random.default_rng(0).uniform(0.1, 0.9, (rounds, _MOVES + 2, 2)) * _SIZE
    firsts, moves, clicks, held = [], [], [], []
    for start, *others, last in ([canvas.to_widget(tuple(at)) for at in each] for each in places):
        user.mouse(QTest.mouseMove, canvas, start)
        firsts.append(watch.until("outline", partial(user.press, "Shift+Q")))
        for place in others:
            moves.append(
                watch.until("outline", partial(user.mouse, QTest.mouseMove, canvas, place))
            )
        clicks.append(watch.until("frame", partial(user.mouse, QTest.mouseClick, canvas, last)))
        user.press("Ctrl+Z")
        user.settle()
        during = used_megabytes(user)
        # The tool stays on meanwhile, or the memory of its mask would count too.
        user.document.tasks.run("select", canvas.tool._model.close)
        user.settle()
        held.append(during - used_megabytes(user))
        user.press("Esc")
        user.settle()
    return {
        "first outline, cold": firsts[0],
        "first outline": statistics.median(firsts[1:]),
        "outline after a move": statistics.median(moves),
        "click, with refined edges": statistics.median(clicks[1:]),
        "MB given back": max(held),
    }


def without_window(user: User) -> common.Row:
    frame, engine = user.document.image, user.canvas.engine
    points = iter(np.random.default_rng(1).uniform(0.1, 0.6, (20, 1, 2)).tolist())
    preparing = common.wall_milliseconds(lambda: selector_for(frame, engine).close(), 3)
    with closing(selector_for(frame, engine)) as selector:
        click = common.wall_milliseconds(lambda: selector.select(ObjectPart(next(points))), 20)
    return {"the model: a picture": preparing, "the model: a click": click}


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("--engine", default="cuda")
    options = parser.parse_args()
    configure_opengl()
    apply_theme(QApplication([]))
    user = User(engine=options.engine, size=(1600, 1000))
    user.document.show(Still(Image(common.noisy_photograph(options.photo, _SIZE))), "Photograph")
    user.settle()
    row = in_window(user, _ROUNDS) | without_window(user)
    print(user.canvas.engine.description)
    common.print_table([{"": name, "figure": value} for name, value in row.items()])
    common.save(options.output, "selecting", row)
    user.leave()


if __name__ == "__main__":
    main()
