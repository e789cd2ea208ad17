"""The file information panel."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from culens.session.document import Document
from culens.session.facts import facts_of
from culens.ui.text import Throttle, printable, tooltip
from culens.ui.theme import DIM
from culens.ui.widgets import TAB_FOCUS, named


class InformationPanel(QTreeWidget):
    def __init__(self, document: Document) -> None:
        super().__init__(columnCount=2)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self._document = document
        named(self, "File information", focus=TAB_FOCUS)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._throttle = Throttle(self, self._refresh)
        document.image_changed.connect(self._throttle.request)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        return QSize(34 * metrics.horizontalAdvance("0"), 14 * metrics.lineSpacing())

    def _refresh(self) -> None:
        image, path = self._document.image, self._document.path
        if image is not None and self.isVisible():
            self._document.tasks.run("open", lambda: facts_of(image, path), self._show)

    def _show(self, facts: dict[str, str]) -> None:
        self.clear()
        for name, value in facts.items():
            item = QTreeWidgetItem(self, [name, printable(value)])
            item.setForeground(0, DIM)
            item.setToolTip(1, tooltip(value))
        self.resizeColumnToContents(0)
