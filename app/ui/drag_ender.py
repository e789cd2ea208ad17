"""Ends a drag before a key or anything else acts, so that the mouse moves nothing afterwards."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QDockWidget, QWidget

from culens.session.editor import Editor
from culens.ui.canvas.widget import Canvas

_HELD_KEYS = Qt.Key.Key_Shift, Qt.Key.Key_Control, Qt.Key.Key_Alt, Qt.Key.Key_AltGr, Qt.Key.Key_Meta


class DragEnder(QObject):
    def __init__(self, window: QWidget, editor: Editor, canvas: Canvas) -> None:
        super().__init__(window)
        self._editor, self._canvas = editor, canvas
        # A key that the dragged control does not claim is offered to its window, which may float.
        for each in window, *window.findChildren(QDockWidget):
            each.installEventFilter(self)
        editor.drag_ending.connect(self._let_go)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_offer = event.type() == QEvent.Type.ShortcutOverride
        if is_offer and isinstance(event, QKeyEvent) and event.key() not in _HELD_KEYS:
            self._editor.end_drag()
        return False

    def _let_go(self) -> None:
        self._canvas.let_go()
        # The dragged control has the focus, and lets go when it is told that it has lost it.
        is_held = self._editor.dragging or QApplication.mouseButtons()
        if is_held and (control := QApplication.focusWidget()):
            for kind in QEvent.Type.FocusOut, QEvent.Type.FocusIn:
                QApplication.sendEvent(control, QFocusEvent(kind))
