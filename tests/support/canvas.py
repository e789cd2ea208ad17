"""Drives a canvas and reads what it shows."""

import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QMouseEvent
from PySide6.QtWidgets import QApplication

from culens.edit.step import Step, parse_step
from culens.filters.framework.filter import Filter
from culens.filters.framework.strips import stop_if_cancelled
from culens.model.image import Image
from culens.render.sources import Still
from tests.support.rendering import render_still


def steps(*texts):
    return tuple(parse_step(text) if isinstance(text, str) else Step(text) for text in texts)


def noise(width, height, channels=3, dtype=np.uint8, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return Image(random.random((height, width, channels)).astype(dtype))
    return Image(random.integers(0, np.iinfo(dtype).max, (height, width, channels), dtype, True))


def as_rgba(pixels):
    pixels = np.atleast_3d(pixels)
    colour = pixels[..., [0, 0, 0] if pixels.shape[2] < 3 else [0, 1, 2]]
    alpha = pixels[..., -1] if pixels.shape[2] % 2 == 0 else np.full(pixels.shape[:2], 255)
    return np.dstack([colour, alpha]).astype(np.uint8)


def screen_of(widget):
    """RGB bytes, in device pixels."""
    shot = widget.grabFramebuffer().convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(shot.constBits()).reshape(shot.height(), shot.width(), 4)[..., :3]


def shown_at(canvas, x, y):
    """The colour on the screen of that pixel of the picture."""
    place = canvas.to_widget((x + 0.5, y + 0.5)) * canvas.devicePixelRatioF()
    return screen_of(canvas)[int(place.y()), int(place.x())].astype(int)


class Driver:
    """Records a canvas's signals."""

    def __init__(self, canvas, qtbot):
        self.canvas, self.qtbot = canvas, qtbot
        self.frames, self.failures, self.notices = [], [], []
        canvas.drawn.connect(self.frames.append)
        canvas.failed.connect(self.failures.append)
        canvas.notice.connect(self.notices.append)

    def wait(self, condition=None):
        self.qtbot.waitUntil(condition or (lambda: self.canvas.is_idle), timeout=120_000)

    def show(self, image, stack=(), dragging=False):
        self.canvas.set_content(Still(image), stack, dragging)
        self.wait()

    def export(self, image, stack):
        return as_rgba(render_still(self.canvas.engine, image, stack, np.uint8).pixels)

    def picture(self):
        """The part of the screen that the whole result covers."""
        self.wait()
        left, top, width, height = self.canvas.view.area()
        return screen_of(self.canvas)[max(top, 0) : top + height, max(left, 0) : left + width]


def drag(qtbot, widget, start, end):
    qtbot.mousePress(widget, Qt.MouseButton.LeftButton, pos=QPoint(*start))
    qtbot.mouseMove(widget, (QPoint(*start) + QPoint(*end)) / 2)
    qtbot.mouseMove(widget, QPoint(*end))
    qtbot.mouseRelease(widget, Qt.MouseButton.LeftButton, pos=QPoint(*end))


def hover(widget, x, y):
    """Without a button down, QTest would move the X server's pointer and not wait for it."""
    at, none = QPointF(x, y), Qt.MouseButton.NoButton
    event = QMouseEvent(QEvent.Type.MouseMove, at, at, none, none, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(widget, event)


def gate():
    """A CPU filter that changes nothing, and holds each frame while `is_open` is clear."""

    class Gate(Filter):
        entered, is_open = threading.Event(), threading.Event()

        def on_cpu(self, pixels, traits, rounded):
            self.entered.set()
            while not self.is_open.wait(0.002):
                stop_if_cancelled()
            return pixels

    return Gate()


def run_script(script, **options):
    prelude = """
        from PySide6.QtCore import QTimer
        from PySide6.QtWidgets import QApplication, QWidget
        from culens.ui.canvas.surface import configure_opengl
        from culens.ui.canvas.widget import Canvas
        from tests.support.canvas import *
    """
    command = [sys.executable, "-c", textwrap.dedent(prelude) + textwrap.dedent(script)]
    root = Path(__file__).parents[2]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=root, timeout=90, **options)
    assert (ended.returncode, ended.stderr) == (0, ""), ended
    return ended.stdout
