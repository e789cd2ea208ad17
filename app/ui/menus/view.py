"""The View menu."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu

from culens.session.session import Session
from culens.ui.actions import add_action, configure_action
from culens.ui.canvas.actions import ViewActions
from culens.ui.canvas.widget import Canvas
from culens.ui.full_screen import FullScreen
from culens.ui.menus.monitor import MonitorMenu
from culens.ui.settings import Settings


class ViewMenu(QMenu):
    def __init__(
        self,
        window: QMainWindow,
        session: Session,
        canvas: Canvas,
        settings: Settings,
        panels: list[QAction],
    ) -> None:
        super().__init__("&View", window)
        self.looks = looks = ViewActions(canvas, self)
        for action in (looks.fit, looks.actual_size, *looks.compare, looks.clipping):
            configure_action(action, icon=action.objectName().replace("_", "-"))
        # The digits rate pictures here.
        for action in looks.fit, looks.actual_size:
            action.setShortcuts(action.shortcuts()[:1])
        add_action(
            self,
            "Fit or Actual Si&ze",
            lambda: canvas.actual_size() if canvas.is_fitted else canvas.fit(),
            "Z",
        )
        looks.original.setToolTip("Show the original or the reference (hold O)")
        self.addActions(looks.zoom)
        self.addSeparator()
        self.addMenu("&Channel").addActions(looks.channels)
        self.addActions([looks.colour_map, *looks.masks, *looks.inspect])
        self.monitor = MonitorMenu(window, session.document, canvas, settings)
        self.addMenu(self.monitor)
        self.addSeparator()
        self.addActions(panels)
        self.full_screen = FullScreen(window)
        self.addAction(self.full_screen)
