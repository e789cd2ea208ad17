"""The Compare menu."""

from PySide6.QtWidgets import QMenu, QWidget

from culens.session.session import Session
from culens.ui.actions import add_action
from culens.ui.canvas.actions import ViewActions
from culens.ui.measuring.reference import choose_reference


class CompareMenu(QMenu):
    def __init__(self, window: QWidget, session: Session, looks: ViewActions) -> None:
        super().__init__("&Compare", window)
        references = session.references
        self.addActions([*looks.compare, looks.next_map])
        self.addSeparator()
        add_action(self, "With a &File…", lambda: choose_reference(window, session), "Ctrl+R")
        add_action(self, "With a S&napshot of This Edit", references.take_snapshot, "Ctrl+Shift+R")
        add_action(self, "With &the Original", references.clear)
