"""What the mouse does on the canvas."""

import math
from collections.abc import Callable

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent

from culens.model.placement import Region
from culens.ui.canvas.look import Comparison
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.viewport import Viewport

_SPLIT_GRIP = 12
_NOTCHES_TO_DOUBLE = 3
_NOTCH = 120


class Pointer:
    def __init__(self, canvas: Viewport, hovered: Callable[[tuple[int, int] | None], None]) -> None:
        self.tool: Tool | None = None
        self.pixel: tuple[int, int] | None = None
        self.pans = False  # the left button does, even in a tool
        self._canvas, self._hovered = canvas, hovered
        self._position: QPointF | None = None
        self._button = Qt.MouseButton.NoButton
        # Takes each position, and whether it is the last.
        self._drag: Callable[[QPointF, bool], None] | None = None

    def press(self, event: QMouseEvent) -> None:
        if self._drag:
            return  # a second button
        position, tool = event.position(), None if self.pans else self.tool
        left = event.button() == Qt.MouseButton.LeftButton
        self._position = position
        self._button = event.button()
        if left and tool:
            self._drag, tool.modifiers = tool.drag, event.modifiers()
            tool.press(position)
        elif left and not self.pans and self._is_on_split(position):
            self._drag = self._move_split
        elif left or self.tool or event.button() == Qt.MouseButton.MiddleButton:
            self._drag = self._pan
            if not self._canvas.is_fitted:
                self._canvas.setCursor(Qt.CursorShape.ClosedHandCursor)
        else:
            event.ignore()

    def move(self, event: QMouseEvent) -> None:
        if self.tool:
            self.tool.modifiers = event.modifiers()
        if not event.buttons() & self._button:
            self.let_go()
        if self._drag:
            self._drag(event.position(), False)
        self._position = event.position()
        self.follow_view()

    def release(self, event: QMouseEvent) -> None:
        if (drag := self._drag) and event.button() == self._button:
            self._drag = None
            if self.tool:
                self.tool.modifiers = event.modifiers()
            drag(event.position(), True)
        self.follow_view()

    def let_go(self) -> None:
        """Ends a drag whose release will not come, or must no longer count."""
        drag, self._drag = self._drag, None
        if drag and self._position is not None:
            drag(self._position, True)

    def double_click(self, event: QMouseEvent) -> None:
        if self.tool or event.button() != Qt.MouseButton.LeftButton:
            self.press(event)
        elif self._canvas.is_fitted:
            self._canvas.zoom_to(1.0, self._canvas.to_pane(event.position()))
        else:
            self._canvas.fit()

    def wheel(self, event: QWheelEvent) -> None:
        canvas = self._canvas
        if turned := event.angleDelta().y():
            self._position = event.position()
            zoom = canvas.zoom * 2 ** (turned / _NOTCH / _NOTCHES_TO_DOUBLE)
            # On its way past 100% the wheel stops there.
            passes = (canvas.zoom - 1) * (zoom - 1) < 0
            canvas.zoom_to(1.0 if passes else zoom, canvas.to_pane(event.position()))

    def leave(self) -> None:
        if not self._drag:
            self._position = None
            self.follow_view()

    def follow_view(self) -> None:
        canvas, position, pixel = self._canvas, self._position, None
        if position is not None:
            x, y = map(math.floor, canvas.view.to_image(canvas.to_pane(position)))
            pixel = (x, y) if Region(x, y, 1, 1).within(canvas.view.size) else None
            if not self._drag:
                canvas.setCursor(self._cursor(position))
        if self.tool:
            self.tool.pointer = None if self.pans or self._drag == self._pan else position
            self.tool.hover()
        if pixel != self.pixel:
            self.pixel = pixel
            self._hovered(pixel)

    def _cursor(self, position: QPointF) -> Qt.CursorShape:
        if self.pans:
            return Qt.CursorShape.OpenHandCursor
        if self.tool:
            return self.tool.cursor(position)
        on_split = self._is_on_split(position)
        return Qt.CursorShape.SplitHCursor if on_split else Qt.CursorShape.ArrowCursor

    def _is_on_split(self, position: QPointF) -> bool:
        look = self._canvas.look
        distance = abs(position.x() - look.split * self._canvas.width())
        return look.shows(Comparison.SPLIT) and distance <= _SPLIT_GRIP

    def _move_split(self, position: QPointF, finished: bool) -> None:
        self._canvas.set_look(split=min(max(position.x() / self._canvas.width(), 0.0), 1.0))

    def _pan(self, position: QPointF, finished: bool) -> None:
        if self._position is not None:
            shift = (position - self._position) * self._canvas.devicePixelRatioF()
            self._position = position
            self._canvas.view.pan(shift.x(), shift.y())
            self._canvas.view_changed()
