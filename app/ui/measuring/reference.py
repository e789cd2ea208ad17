"""Asks for the file that the result is compared with."""

from PySide6.QtWidgets import QWidget

from culens.session.session import Session
from culens.ui.file_dialogs import IMAGE_FILES, Mode, choose, folder_near


def choose_reference(parent: QWidget, session: Session) -> None:
    choose(
        parent,
        "Choose the Reference",
        folder_near(session.document.path),
        Mode.ExistingFile,
        lambda paths: session.references.choose(paths[0]),
        IMAGE_FILES,
    )
