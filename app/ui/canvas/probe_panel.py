"""The base of the panels that ask the canvas for more than its picture."""

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QDockWidget, QWidget


class ProbePanel(QWidget):
    """Knows whether anyone can see it. Qt calls a dock behind another's tab visible."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.is_seen = False
        self._dock: QDockWidget | None = None
        self._is_in_front = True

    def seen_changed(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        dock = self.parentWidget()
        while dock and not isinstance(dock, QDockWidget):
            dock = dock.parentWidget()
        if isinstance(dock, QDockWidget) and dock is not self._dock:
            self._dock = dock
            dock.visibilityChanged.connect(self._on_dock_visibility)
        self._set_seen(self._is_in_front)

    def hideEvent(self, event: QHideEvent) -> None:
        self._set_seen(False)

    def _on_dock_visibility(self, is_in_front: bool) -> None:
        self._is_in_front = is_in_front
        self._set_seen(is_in_front and self.isVisible())

    def _set_seen(self, is_seen: bool) -> None:
        if is_seen != self.is_seen:
            self.is_seen = is_seen
            self.seen_changed()
