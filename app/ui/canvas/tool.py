"""The base of the tools that hand the mouse on the canvas to a step."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from culens.edit.step import Stack
from culens.ui.canvas.view import Point
from culens.ui.canvas.viewport import Viewport


class Tool:
    """While one is on, the left button is its."""

    hint = ""
    shows_input = False  # of its step, in place of the whole stack
    keys: tuple[Qt.Key, ...] = ()  # which it takes from the window's shortcuts

    def __init__(self, canvas: Viewport, index: int) -> None:
        self.canvas = canvas
        self.index = index
        self.pointer: QPointF | None = None  # None while it is off the canvas, or pans
        self.modifiers = Qt.KeyboardModifier.NoModifier
        self._kind: tuple[type, ...] = ()

    def open(self, stack: Stack) -> None:
        self._kind = self._kind_in(stack)

    def follow(self, stack: Stack) -> bool:
        """False once its step has moved or gone."""
        return self._kind_in(stack) == self._kind

    @property
    def has_lost_its_card(self) -> bool:
        """`follow` cannot tell two steps of one filter apart."""
        return False

    def shown(self, stack: Stack) -> Stack:
        """The steps that the canvas shows meanwhile."""
        return stack[: self.index] if self.shows_input else stack

    def interrupt(self) -> None:
        """Before a drag is cut short. One that acts only when it is finished gives up here."""

    def close(self) -> None:
        pass

    def cursor(self, position: QPointF) -> Qt.CursorShape:
        return Qt.CursorShape.CrossCursor

    def hover(self) -> None:
        """After `pointer` or `modifiers` has changed."""

    def press_key(self, key: Qt.Key) -> None:
        pass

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
