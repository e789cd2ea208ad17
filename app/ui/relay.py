"""Hands images from any thread to a canvas, as fast as it draws them."""

from collections import deque
from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from culens.image import Image
from culens.ui.canvas.widget import Canvas


class Relay(QObject):
    """The newest image waits for the frame under way, so a slow stack still gets frames."""

    _posted = Signal()

    def __init__(self, canvas: Canvas, show: Callable[[Image], None]) -> None:
        super().__init__()
        self._show, self._canvas = show, canvas
        self._waiting: deque[Image] = deque(maxlen=1)
        self._is_drawing = False
        self._posted.connect(self._pass_on)
        canvas.drawn.connect(self._on_finished)
        canvas.failed.connect(self._on_finished)

    @property
    def is_idle(self) -> bool:
        return not (self._waiting or self._is_drawing)

    def post(self, image: Image) -> None:
        self._waiting.append(image)
        self._posted.emit()

    def _on_finished(self) -> None:
        self._is_drawing = False
        self._pass_on()

    def _pass_on(self) -> None:
        if self._waiting and (not self._is_drawing or self._canvas.is_idle):
            self._is_drawing = True
            self._show(self._waiting.pop())
