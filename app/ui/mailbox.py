"""Brings the results of background work onto the GUI thread."""

from PySide6.QtCore import QObject, Qt, Signal

from culens.session.tasks import Tasks


class Mailbox(QObject):
    _posted = Signal()

    def __init__(self, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        tasks.wake = self._posted.emit
        tasks.wake()

    def _deliver(self) -> None:
        self._tasks.deliver()
