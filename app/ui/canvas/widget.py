"""The canvas: a viewport with the mouse, the tools and what is painted over the picture."""

import math
from collections.abc import Callable

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QWheelEvent

from culens.edit.step import Stack
from culens.model.placement import Region
from culens.render.sources import Source
from culens.ui.canvas.overlay import Overlay
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.view import Comparison, Point
from culens.ui.canvas.viewport import Viewport
from culens.ui.widgets import claims

_ENDING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape)
_MODIFIERS = {
    Qt.Key.Key_Alt: Qt.KeyboardModifier.AltModifier,
    Qt.Key.Key_Shift: Qt.KeyboardModifier.ShiftModifier,
}
_SPLIT_GRIP = 12
_NOTCHES_TO_DOUBLE = 3
_NOTCH = 120


class Canvas(Viewport):
    hovered = Signal(object)  # the result's pixel under the cursor, or None
    crop_changed = Signal(int, object, bool)  # the step, (x, y, width, height), dragging
    picked = Signal(int, object)  # the step, and the (red, green, blue) that enters it
    tool_started = Signal()
    tool_ended = Signal()

    def __init__(self, engine_choice: str = "auto") -> None:
        super().__init__(engine_choice)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.crop_aspect: float | None = None  # width over height, or None for a free shape
        self._stack: Stack = ()  # the whole of it, also while a tool shows only its first steps
        self.tool: Tool | None = None
        self._overlay = Overlay(self)
        self._pixel: tuple[int, int] | None = None
        self._pans = False  # the left button does, even in a tool
        self._position: QPointF | None = None
        self._button = Qt.MouseButton.NoButton
        # Takes each position, and whether it is the last.
        self._drag: Callable[[QPointF, bool], None] | None = None

    def set_content(
        self, source: Source, stack: Stack, dragging: bool = False, time: int = 0
    ) -> None:
        self._stack, tool = stack, self.tool
        must_end = tool and self.pane and (source != self.pane.source or not tool.follow(stack))
        shown = tool.shown(stack) if tool and not must_end else stack
        super().set_content(source, shown, dragging, time)
        if must_end:
            self.end_tool()

    def start_tool(self, tool: Tool) -> None:
        self.end_tool()
        tool.open(self._stack)
        self._set_tool(tool)
        self.setFocus()
        self.tool_started.emit()

    def toggle_fit(self, anchor: Point | None = None) -> None:
        """Between fitted and 100%."""
        if self.is_fitted:
            self.zoom_to(1.0, anchor)
        else:
            self.fit()

    def let_go(self) -> None:
        """Ends a tool's drag where it stands."""
        if self.tool:
            self.tool.interrupt()
            self._end_drag()

    def end_tool(self) -> None:
        if self.tool:
            self._end_drag()
        if tool := self.tool:  # letting go may have ended it
            tool.close()
            self._set_tool(None)
            self.tool_ended.emit()

    def view_changed(self) -> None:
        super().view_changed()
        self._overlay.follow_view()
        self._follow_pointer()

    def paint_over(self) -> None:
        self._overlay.paint(self.tool)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._drag:
            return  # a second button
        position, tool = event.position(), None if self._pans else self.tool
        left = event.button() == Qt.MouseButton.LeftButton
        self._position = position
        self._button = event.button()
        if left and tool:
            self._drag, tool.modifiers = tool.drag, event.modifiers()
            tool.press(position)
        elif left and not self._pans and self._is_on_split(position):
            self._drag = self._move_split
        elif left or self.tool or event.button() == Qt.MouseButton.MiddleButton:
            self._drag = self._pan
            if not self.is_fitted:
                self.setCursor(Qt.CursorShape.ClosedHandCursor)
        else:
            event.ignore()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.tool:
            self.tool.modifiers = event.modifiers()
        if not event.buttons() & self._button:
            self._end_drag()
        if self._drag:
            self._drag(event.position(), False)
        self._position = event.position()
        self._follow_pointer()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (drag := self._drag) and event.button() == self._button:
            self._drag = None
            if self.tool:
                self.tool.modifiers = event.modifiers()
            drag(event.position(), True)
        self._follow_pointer()

    def _end_drag(self) -> None:
        """Ends a drag whose release will not come, or must no longer count."""
        drag, self._drag = self._drag, None
        if drag and self._position is not None:
            drag(self._position, True)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.tool or event.button() != Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)
        else:
            self.toggle_fit(self.to_pane(event.position()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if turned := event.angleDelta().y():
            self._position = event.position()
            zoom = self.zoom * 2 ** (turned / _NOTCH / _NOTCHES_TO_DOUBLE)
            # On its way past 100% the wheel stops there.
            passes = (self.zoom - 1) * (zoom - 1) < 0
            self.zoom_to(1.0 if passes else zoom, self.to_pane(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        if not self._drag:
            self._position = None
            self._follow_pointer()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._pans = False
        self._end_drag()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and self.tool:
            is_command = event.modifiers() == Qt.KeyboardModifier.ControlModifier
            if not is_command and claims(event, (Qt.Key.Key_Space, *self.tool.keys)):
                return True
        return super().event(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._follow_key(event, is_down=False)
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._follow_key(event, is_down=True)
        if self.tool and event.key() in _ENDING_KEYS:
            self.end_tool()
        elif self.tool and event.key() in self.tool.keys:
            self.tool.press_key(Qt.Key(event.key()))
        else:
            event.ignore()

    def _follow_key(self, event: QKeyEvent, is_down: bool) -> None:
        """Keys that count while they are held."""
        if self.tool and not event.isAutoRepeat():
            if event.key() == Qt.Key.Key_Space:
                self._pans = is_down
            elif held := _MODIFIERS.get(Qt.Key(event.key())):
                before = self.tool.modifiers
                self.tool.modifiers = before | held if is_down else before & ~held
            self._follow_pointer()

    def _set_tool(self, tool: Tool | None) -> None:
        self.tool, self._pans = tool, False
        self.show_stack(tool.shown(self._stack) if tool else self._stack)
        self.view_changed()

    def _follow_pointer(self) -> None:
        position, pixel = self._position, None
        if position is not None:
            x, y = map(math.floor, self.view.to_image(self.to_pane(position)))
            pixel = (x, y) if Region(x, y, 1, 1).within(self.view.size) else None
            if not self._drag:
                self.setCursor(self._cursor_at(position))
        if self.tool:
            self.tool.pointer = None if self._pans or self._drag == self._pan else position
            self.tool.hover()
        if pixel != self._pixel:
            self._pixel = pixel
            self.hovered.emit(pixel)

    def _cursor_at(self, position: QPointF) -> Qt.CursorShape:
        if self._pans:
            return Qt.CursorShape.OpenHandCursor
        if self.tool:
            return self.tool.cursor(position)
        on_split = self._is_on_split(position)
        return Qt.CursorShape.SplitHCursor if on_split else Qt.CursorShape.ArrowCursor

    def _is_on_split(self, position: QPointF) -> bool:
        distance = abs(position.x() - self.look.split * self.width())
        return self.look.shows(Comparison.SPLIT) and distance <= _SPLIT_GRIP

    def _move_split(self, position: QPointF, finished: bool) -> None:
        self.set_look(split=min(max(position.x() / self.width(), 0.0), 1.0))

    def _pan(self, position: QPointF, finished: bool) -> None:
        if self._position is not None:
            shift = (position - self._position) * self.devicePixelRatioF()
            self._position = position
            self.view.pan(shift.x(), shift.y())
            self.view_changed()
