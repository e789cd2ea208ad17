"""File choosers and confirmations that answer by a callback, and do not block the event loop."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from culens.assets import SAMPLE
from culens.files.reading import SUFFIXES
from culens.files.video_kinds import VIDEO_SUFFIXES
from culens.session.session import Session
from culens.ui.text import path_shown_as, printable

Mode = QFileDialog.FileMode
_PATTERNS = (f"*{each} *{each.upper()}" for each in sorted(SUFFIXES | VIDEO_SUFFIXES))
IMAGE_FILES = f"Images and videos ({' '.join(_PATTERNS)})"


def choose(
    parent: QWidget,
    title: str,
    start: Path,
    mode: Mode,
    chosen: Callable[..., object],
    kinds: str = "",
    suffix: str = "",
) -> None:
    """`chosen` gets each path as an argument.

    With `Mode.AnyFile` it asks where to save, and confirms replacing only given a `suffix`.
    """
    kinds = kinds and f"{kinds};;All files (*)"
    dialog = QFileDialog(parent.window(), title, printable(start), kinds)
    dialog.setFileMode(mode)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly, mode is Mode.Directory)
    if mode is Mode.AnyFile:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not suffix)
    dialog.filesSelected.connect(lambda names: chosen(*map(path_shown_as, names)))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()


def confirm(parent: QWidget, question: str, verb: str, agreed: Callable[[], object]) -> None:
    box = QMessageBox(QMessageBox.Icon.NoIcon, "culens", printable(question), parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.addButton(verb, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: agreed())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def folder_near(image: Path | None) -> Path:
    """The image's folder, or the user's pictures for the sample image and one without a file."""
    if image and image != SAMPLE:
        return image.parent
    location = QStandardPaths.StandardLocation.PicturesLocation
    pictures = Path(QStandardPaths.writableLocation(location))
    return pictures if pictures.is_dir() else Path.home()


def choose_reference(parent: QWidget, session: Session) -> None:
    start, use = folder_near(session.document.path), session.references.choose
    choose(parent, "Choose the Reference", start, Mode.ExistingFile, use, IMAGE_FILES)
