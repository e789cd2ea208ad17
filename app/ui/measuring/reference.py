"""The View menu's choice of what the result is compared with."""

from PySide6.QtWidgets import QMenu, QWidget

from culens.document.session import Session
from culens.ui.actions import add_action
from culens.ui.file_dialogs import IMAGE_FILES, Mode, choose, folder_near


class ReferenceMenu(QMenu):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__("Re&ference", window)
        references = session.references
        add_action(self, "A &File…", lambda: choose_reference(window, session), "Ctrl+R")
        add_action(self, "A &Snapshot of This Edit", references.take_snapshot, "Ctrl+Shift+R")
        add_action(self, "The &Original", references.clear)


def choose_reference(parent: QWidget, session: Session) -> None:
    choose(
        parent,
        "Choose the Reference",
        folder_near(session.document.path),
        Mode.ExistingFile,
        lambda paths: session.references.choose(paths[0]),
        IMAGE_FILES,
    )
