"""The search box, and below it the cards or what the search finds."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QStackedLayout, QWidget

from culens.document.document import Document
from culens.ui.actions import tool_button
from culens.ui.canvas.widget import Canvas
from culens.ui.layouts import column, row
from culens.ui.stack.cards import Cards
from culens.ui.stack.palette import Palette


class StackPanel(QWidget):
    def __init__(self, document: Document, canvas: Canvas, presets: QMenu, pin: QAction) -> None:
        super().__init__()
        self._canvas = canvas
        self.column = Cards(document, canvas)
        self.search = Palette(document.editor)
        self.search.toggled.connect(self._turn_page)
        presets_button, pin_button = tool_button("Presets", "presets"), tool_button("Pin", "pin")
        presets_button.setMenu(presets)
        pin_button.setDefaultAction(pin)
        top = row(self.search.box, presets_button, pin_button, margins=(8, 6, 8, 4), spacing=3)
        self._pages = QStackedLayout()
        self._pages.addWidget(self.column)
        self._pages.addWidget(self.search)
        column(top, self._pages, parent=self, margins=(0, 0, 0, 0), spacing=0)
        self.setMinimumWidth(36 * self.fontMetrics().horizontalAdvance("0"))

    def start_search(self) -> None:
        self.activateWindow()
        self.search.box.setFocus(Qt.FocusReason.ShortcutFocusReason)
        self.search.open()

    def sizeHint(self) -> QSize:
        return QSize(40 * self.fontMetrics().horizontalAdvance("0"), 420)

    def _turn_page(self, searching: bool) -> None:
        if not searching and self.search.box.hasFocus():
            self._canvas.setFocus()
        self._pages.setCurrentWidget(self.search if searching else self.column)
