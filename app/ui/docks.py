"""The panels around the picture."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from culens.session.session import Session
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.panel import StackPanel
from culens.ui.text import label
from culens.ui.widgets import configure_action, row, tool_button

Area = Qt.DockWidgetArea
_PAINTING_MILLISECONDS = 50


class Dock(QDockWidget):
    """Builds its panel when first shown, so that a closed one costs no time at the start."""

    built = Signal()

    def __init__(self, name: str, key: str, build: Callable[[], QWidget]) -> None:
        super().__init__(name)
        self.setObjectName(name.lower())
        self._build = build
        configure_action(self.toggleViewAction(), key, icon=name.lower())
        title = QWidget()
        title.setToolTip("Drag to move the panel, double-click to float it")
        heading = label(name, dim=True)
        close = tool_button(f"Close {name}", "close", self.close)
        close.setIconSize(QSize(12, 12))
        row(heading, close, parent=title, stretch=heading, margins=(10, 3, 8, 0))
        self.setTitleBarWidget(title)

    def start_closed(self, window: QMainWindow, along: Qt.Orientation, lines: int) -> None:
        """The size is for its first opening. One restored as open has its remembered size."""

        def resize() -> None:
            window.resizeDocks([self], [lines * self.fontMetrics().lineSpacing()], along)

        self.hide()
        self.built.connect(lambda: window.isVisible() and QTimer.singleShot(0, self, resize))

    def hold_back(self, lines: int) -> QTimer:
        """Keeps so much room empty until the timer, which the caller starts, has run out."""
        timer, blank = QTimer(self, singleShot=True, interval=_PAINTING_MILLISECONDS), QWidget()
        blank.setMinimumHeight(lines * self.fontMetrics().lineSpacing())
        self.setWidget(blank)
        timer.timeout.connect(self._end_holding)
        return timer

    def panel(self) -> QWidget:
        if self.widget() is None:
            self._fill()
        return self.widget()

    def showEvent(self, event: QShowEvent) -> None:
        self.panel()
        super().showEvent(event)

    def _end_holding(self) -> None:
        self.widget().setParent(None)
        if self.isVisible():
            self._fill()

    def _fill(self) -> None:
        self.setWidget(self._build())
        self.widget().show()
        self.built.emit()


def _share_height(window: QMainWindow, opened: Dock, is_open: bool) -> None:
    """Qt gives a panel that opens beside others only its least height."""

    def share() -> None:
        side = [
            each
            for each in window.findChildren(Dock)
            if each.isVisible() and not each.isFloating()
            if window.dockWidgetArea(each) == window.dockWidgetArea(opened)
        ]
        heights = [each.sizeHint().height() for each in side]
        window.resizeDocks(side, heights, Qt.Orientation.Vertical)

    if is_open and window.isVisible():
        QTimer.singleShot(0, opened, share)


class Docks:
    def __init__(
        self, window: QMainWindow, session: Session, canvas: Canvas, stack: StackPanel
    ) -> None:
        def scopes() -> QWidget:
            from culens.ui.scopes import ScopesPanel

            return ScopesPanel(canvas)

        def inspector() -> QWidget:
            from culens.ui.inspector import InspectorPanel

            return InspectorPanel(canvas)

        def information() -> QWidget:
            from culens.ui.information import InformationPanel

            return InformationPanel(session.document)

        def measure() -> QWidget:
            from culens.ui.measuring.panel import MeasurePanel

            return MeasurePanel(session, canvas)

        def history() -> QWidget:
            from culens.ui.library.history import HistoryPanel

            return HistoryPanel(session)

        self._stack_panel, self.stack = stack, Dock("Stack", "Ctrl+L", lambda: stack)
        self.stack.setWidget(stack)
        self.scopes = Dock("Scopes", "H", scopes)
        self.inspector = Dock("Inspector", "P", inspector)
        self.information = Dock("Information", "I", information)
        self.measure = Dock("Measure", "W", measure)
        self.history = Dock("History", "Ctrl+H", history)
        for dock in (self.scopes, self.stack):
            window.addDockWidget(Area.RightDockWidgetArea, dock)
        for dock in (self.history, self.measure, self.inspector, self.information):
            window.addDockWidget(Area.LeftDockWidgetArea, dock)
            dock.start_closed(window, Qt.Orientation.Horizontal, 19)
            dock.toggleViewAction().toggled.connect(partial(_share_height, window, dock))
        # Its OpenGL context and shaders would delay the first picture.
        self.waiting = self.scopes.hold_back(7)
        canvas.drawn.connect(lambda: self.waiting.start(), Qt.ConnectionType.SingleShotConnection)
        lines = self.scopes.fontMetrics().lineSpacing()
        window.resizeDocks(
            [self.scopes, self.stack], [9 * lines, 99 * lines], Qt.Orientation.Vertical
        )
        window.resizeDocks([self.stack], [stack.sizeHint().width()], Qt.Orientation.Horizontal)
        docks = (
            self.history,
            self.information,
            self.inspector,
            self.measure,
            self.scopes,
            self.stack,
        )
        self.toggles = [dock.toggleViewAction() for dock in docks]
        session.document.editor.added.connect(lambda index: self.stack.show())

    def search_filters(self) -> None:
        self.stack.show()
        self.stack.raise_()
        self._stack_panel.start_search()
