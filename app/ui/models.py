"""Asks before a model is downloaded, and shows the progress."""

import threading
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QProgressDialog, QWidget

from culens.filters.framework.strips import stop_if_cancelled
from culens.learned.models import SAM, has_extra
from culens.session.document import Document
from culens.ui.file_dialogs import confirm


def with_model(parent: QWidget, document: Document, then: Callable[[], object]) -> None:
    """Calls `then` once the model that selects is there, which it may be already."""
    if SAM.path.is_file() or not has_extra():  # the tool then names what it lacks
        then()
        return
    question = (
        f"Selecting objects needs the model {SAM.name} ({SAM.megabytes} MB, {SAM.licence}). "
        "Download it from Hugging Face? Your pictures stay on this computer."
    )
    confirm(parent.window(), question, "Download", partial(_download, parent, document, then))


def _download(parent: QWidget, document: Document, then: Callable[[], object]) -> None:
    stopped = threading.Event()
    dialog = QProgressDialog(
        f"Downloading {SAM.name}…", "Cancel", 0, SAM.byte_count, parent.window()
    )
    dialog.setWindowTitle("culens")
    dialog.setAutoReset(False)
    dialog.setWindowModality(Qt.WindowModality.WindowModal)
    dialog.setBar(bar := QProgressBar(maximum=SAM.byte_count, value=0))
    dialog.canceled.connect(stopped.set)
    dialog.rejected.connect(stopped.set)

    def note(count: int) -> None:
        stop_if_cancelled()
        # The dialog's own `setValue` would run the event loop.
        document.tasks.post(partial(bar.setValue, count))

    def end(failure: str | None) -> None:
        is_wanted = not stopped.is_set()
        dialog.hide()
        dialog.deleteLater()
        if is_wanted and failure:
            document.complain(failure[0].upper() + failure[1:], "editing")
        elif is_wanted:
            document.settled.emit("editing")
            then()

    dialog.show()
    document.tasks.run("select", partial(SAM.download, note), end, end, stopped.is_set)
