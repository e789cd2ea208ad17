"""The search box, and below it the cards or what the search finds."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QMenu, QSizePolicy, QStackedLayout, QToolButton, QWidget

from culens.edit.edit import SourceSettings
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.cards import Cards
from culens.ui.stack.develop import DevelopActions
from culens.ui.stack.palette import Palette
from culens.ui.text import tooltip
from culens.ui.widgets import column, plain_name, row, tool_button

_LINEAR_HELP = (
    "Reads a camera's raw file as the light that fell on its sensor, with nothing clipped. "
    "Without it, the steps start from a finished picture."
)


class StackPanel(QWidget):
    def __init__(self, document: Document, canvas: Canvas, presets: QMenu, pin: QAction) -> None:
        super().__init__()
        self._document, self._canvas = document, canvas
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
        self.developing = DevelopActions(document, canvas, self.column).all
        self.buttons = {plain_name(action): _button_for(action) for action in self.developing}
        quick = row(*self.buttons.values(), margins=(8, 0, 8, 4), spacing=3)
        self.linear = QCheckBox("Raw file in linear light")
        self.linear.setToolTip(tooltip(_LINEAR_HELP))
        self.linear.clicked.connect(self._set_linear)
        self.linear.setMinimumHeight(2 * self.fontMetrics().height())
        source = row(self.linear, margins=(18, 0, 8, 0))
        column(top, quick, source, self._pages, parent=self, spacing=0)
        document.image_changed.connect(self._show_source)
        document.editor.changed.connect(self._show_source)
        self._show_source()
        self.setMinimumWidth(36 * self.fontMetrics().horizontalAdvance("0"))

    def start_search(self) -> None:
        self.activateWindow()
        self.search.box.setFocus(Qt.FocusReason.ShortcutFocusReason)
        self.search.open()

    def sizeHint(self) -> QSize:
        return QSize(40 * self.fontMetrics().horizontalAdvance("0"), 420)

    def _show_source(self) -> None:
        document = self._document
        is_linear = bool(document.editor.edit.source.raw)
        self.setDisabled(document.is_preview)
        self.linear.setChecked(is_linear)
        self.linear.setVisible(is_linear or document.is_raw_file)

    def _set_linear(self, is_linear: bool) -> None:
        self._document.editor.set_source(SourceSettings(raw="linear" if is_linear else None))

    def _turn_page(self, searching: bool) -> None:
        if not searching and self.search.box.hasFocus():
            self._canvas.setFocus()
        self._pages.setCurrentWidget(self.search if searching else self.column)


def _button_for(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setObjectName("developing")
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setDefaultAction(action)
    button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return button
