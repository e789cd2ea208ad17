"""The base of the tools that work on a step's input."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from culens.stack import Stack
from culens.ui.canvas.view import Point
from culens.ui.canvas.viewport import Viewport


class Tool:
    """While one is on, the canvas shows the steps before `index`, and the left button is its."""

    hint = ""

    def __init__(self, canvas: Viewport, index: int) -> None:
        self.canvas = canvas
        self.index = index
        self._kind: tuple[type, ...] = ()

    def open(self, stack: Stack) -> None:
        self._kind = self._kind_in(stack)

    def follow(self, stack: Stack) -> bool:
        """False once its step has moved or gone."""
        return self._kind_in(stack) == self._kind

    def cancel(self) -> None:
        pass

    def close(self) -> None:
        pass

    def cursor(self, position: QPointF) -> Qt.CursorShape:
        return Qt.CursorShape.CrossCursor

    def press(self, position: QPointF) -> None:
        pass

    def drag(self, position: QPointF, finished: bool) -> None:
        pass

    def paint(self, painter: QPainter) -> None:
        pass

    def image_point(self, position: QPointF) -> Point:
        return self.canvas.view.to_image(self.canvas.to_pane(position))

    def _kind_in(self, stack: Stack) -> tuple[type, ...]:
        return tuple(type(step.filter) for step in stack[self.index : self.index + 1])
