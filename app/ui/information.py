"""The file information panel."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from culens.session.document import Document
from culens.session.facts import facts_of
from culens.ui.names import printable
from culens.ui.text import tooltip
from culens.ui.theme import DIM
from culens.ui.throttle import Throttle


class InformationPanel(QTreeWidget):
    def __init__(self, document: Document) -> None:
        super().__init__(columnCount=2)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self._document = document
        self.setAccessibleName("File information")
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._throttle = Throttle(self, self._refresh)
        document.image_changed.connect(self._throttle.request)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def sizeHint(self) -> QSize:
        return QSize(
            34 * self.fontMetrics().horizontalAdvance("0"), 14 * self.fontMetrics().lineSpacing()
        )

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
