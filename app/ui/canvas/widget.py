"""The canvas: a viewport with the mouse, the tools and what is painted over the picture."""

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from culens.edit.step import Stack
from culens.render.sources import Source
from culens.ui.actions import claims
from culens.ui.canvas.crop import CropTool
from culens.ui.canvas.overlay import Overlay
from culens.ui.canvas.pick import PickTool
from culens.ui.canvas.pointer import Pointer
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.viewport import Viewport

_ENDING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_NONE = Qt.KeyboardModifier.NoModifier
_MODIFIERS = {
    Qt.Key.Key_Alt: Qt.KeyboardModifier.AltModifier,
    Qt.Key.Key_Shift: Qt.KeyboardModifier.ShiftModifier,
}


class Canvas(Viewport):
    hovered = Signal(object)  # the result's pixel under the cursor, or None
    crop_changed = Signal(int, object, bool)  # the step, (x, y, width, height), dragging
    picked = Signal(int, object)  # the step, and the (red, green, blue) that enters it
    tool_ended = Signal()

    def __init__(self, engine_choice: str = "auto", parent: QWidget | None = None) -> None:
        super().__init__(engine_choice, parent)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.crop_aspect: float | None = None
        self._stack: Stack = ()  # the whole of it, also while a tool shows only its first steps
        self._pointer, self._overlay = Pointer(self, self.hovered.emit), Overlay(self)

    @property
    def tool(self) -> Tool | None:
        return self._pointer.tool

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

    def start_crop(self, index: int, rectangle: tuple[int, int, int, int]) -> None:
        self.start_tool(CropTool(self, index, rectangle, self.crop_aspect, self.crop_changed.emit))

    def set_crop_aspect(self, aspect: float | None) -> None:
        """Width over height, or None for a free shape."""
        self.crop_aspect = aspect
        if isinstance(self.tool, CropTool):
            self.tool.set_aspect(aspect)

    def start_pick(self, index: int) -> None:
        def on_picked(colour: tuple[float, ...]) -> None:
            self.picked.emit(index, colour)
            self.end_tool()

        self.start_tool(PickTool(self, index, on_picked))

    def let_go(self) -> None:
        """Ends a tool's drag where it stands."""
        if self.tool:
            self.tool.interrupt()
            self._pointer.let_go()

    def cancel_tool(self) -> None:
        """Takes back what it has done, and ends it."""
        self.let_go()
        if self.tool:
            self.tool.cancel()
        self.end_tool()

    def end_tool(self) -> None:
        if self.tool:
            self._pointer.let_go()
        if tool := self.tool:  # letting go may have ended it
            tool.close()
            self._set_tool(None)
            self.tool_ended.emit()

    def view_changed(self) -> None:
        super().view_changed()
        self._overlay.follow_view()
        self._pointer.follow_view()

    def paint_over(self) -> None:
        self._overlay.paint(self.tool)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer.press(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer.move(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pointer.release(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._pointer.double_click(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._pointer.wheel(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer.leave()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._pointer.pans = False
        self._pointer.let_go()

    def event(self, event: QEvent) -> bool:
        is_offer = event.type() == QEvent.Type.ShortcutOverride
        if is_offer and self.tool and isinstance(event, QKeyEvent):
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
        elif self.tool and event.key() == Qt.Key.Key_Escape:
            self.cancel_tool()
        elif self.tool and event.key() in self.tool.keys:
            self.tool.press_key(Qt.Key(event.key()))
        else:
            event.ignore()

    def _follow_key(self, event: QKeyEvent, is_down: bool) -> None:
        """Keys that count while they are held."""
        if self.tool and not event.isAutoRepeat():
            if event.key() == Qt.Key.Key_Space:
                self._pointer.pans = is_down
            elif held := _MODIFIERS.get(Qt.Key(event.key())):
                self.tool.modifiers = (self.tool.modifiers | held) ^ (_NONE if is_down else held)
            self._pointer.follow_view()

    def _set_tool(self, tool: Tool | None) -> None:
        self._pointer.tool, self._pointer.pans = tool, False
        self.show_stack(tool.shown(self._stack) if tool else self._stack)
        self.view_changed()
