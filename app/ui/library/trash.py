"""The system's trash."""

import os
from pathlib import Path

from PySide6.QtCore import QFile

from culens.model.errors import FileError
from culens.ui.names import printable


class SystemTrash:
    def put(self, path: Path) -> Path:
        if printable(path) != str(path):
            raise FileError(f"cannot move {path} to the trash: its name is not valid Unicode")
        if not (file := QFile(str(path))).moveToTrash():
            raise FileError(f"cannot move {path} to the trash: {file.errorString()}")
        return Path(file.fileName())

    def take_back(self, trashed: Path, path: Path) -> None:
        if os.path.lexists(path):
            raise FileError(
                f"{path.name} stays in the trash, because another file has its name now"
            )
        try:
            trashed.rename(path)
            # The desktop's record of it, by freedesktop.org's specification.
            (trashed.parent.with_name("info") / f"{trashed.name}.trashinfo").unlink(missing_ok=True)
        except OSError as error:
            raise FileError(
                f"cannot bring {path.name} back from the trash: {error.strerror}"
            ) from None
