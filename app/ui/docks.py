"""The panels around the picture."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from culens.document.document import Document
from culens.ui.actions import dress
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.panel import StackPanel

Area = Qt.DockWidgetArea


class Dock(QDockWidget):
    """Builds its panel when first shown, so that a closed one costs no time at the start."""

    def __init__(self, name: str, key: str, build: Callable[[], QWidget]) -> None:
        super().__init__(name)
        self.setObjectName(name.lower())
        self._build = build
        dress(self.toggleViewAction(), key, icon=name.lower())

    def showEvent(self, event: QShowEvent) -> None:
        if self.widget() is None:
            self.setWidget(self._build())
            self.widget().show()
        super().showEvent(event)


class Docks:
    def __init__(
        self, window: QMainWindow, document: Document, canvas: Canvas, stack: StackPanel
    ) -> None:
        def information() -> QWidget:
            from culens.ui.information import InformationPanel

            return InformationPanel(document)

        self._stack_panel = stack
        self.stack = Dock("Stack", "Ctrl+L", lambda: stack)
        self.stack.setWidget(stack)
        self.information = Dock("Information", "I", information)
        for dock in (self.stack,):
            window.addDockWidget(Area.RightDockWidgetArea, dock)
        for dock in (self.information,):
            window.addDockWidget(Area.LeftDockWidgetArea, dock)
        for dock in (self.information,):
            dock.hide()
        document.editor.added.connect(lambda index: self.stack.show())

    def toggles(self) -> list[QAction]:
        docks = self.information, self.stack
        return [dock.toggleViewAction() for dock in docks]

    def search_filters(self) -> None:
        self.stack.show()
        self.stack.raise_()
        self._stack_panel.start_search()
