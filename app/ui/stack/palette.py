"""Finding a filter by typing, with the highlighted one previewed."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QListWidget, QListWidgetItem, QWidget

from culens.filters.framework.filter import Filter
from culens.session.editor import Editor
from culens.session.search import search_filters
from culens.ui.text import label
from culens.ui.theme import icon
from culens.ui.widgets import NO_FOCUS, column, named

_MOVING_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_OWN_KEYS = (*_MOVING_KEYS, Qt.Key.Key_Escape)


class FilterList(QListWidget):
    pass


class Palette(QWidget):
    """The list is open while `box`, which the panel places, has the focus."""

    toggled = Signal(bool)

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.is_open = False
        self._editor = editor
        self._kinds: dict[int, type[Filter]] = {}  # by row
        self.box = named(QLineEdit(placeholderText="Add a filter…"), "Search the filters")
        self.box.addAction(icon("search"), QLineEdit.ActionPosition.LeadingPosition)
        self.box.installEventFilter(self)
        self.box.textEdited.connect(self.open)
        self.box.returnPressed.connect(self._add)
        self.list = named(FilterList(), "Filters", focus=NO_FOCUS)
        self.list.setMouseTracking(True)
        self.list.itemEntered.connect(self._on_entered)
        self.list.itemClicked.connect(self._on_clicked)
        self.list.currentRowChanged.connect(self._highlight)
        self.help = label(dim=True, wrap=True)
        self.help.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.help.setFixedHeight(4 * self.fontMetrics().lineSpacing())
        column(self.list, self.help, parent=self, margins=(8, 2, 8, 4))

    def open(self) -> None:
        query = self.box.text()
        self.list.blockSignals(True)
        self.list.clear()
        self._kinds, menu = {}, None
        for kind in search_filters(query):
            if not query.strip() and kind.menu != menu:
                menu = kind.menu
                heading = QListWidgetItem(menu.upper())
                heading.setFlags(Qt.ItemFlag.NoItemFlags)
                self.list.addItem(heading)
            self._kinds[self.list.count()] = kind
            self.list.addItem(kind.label)
        self.list.setCurrentRow(0 if query.strip() else -1)
        self.list.blockSignals(False)
        if not self.is_open:
            self.is_open = True
            self.toggled.emit(True)
        self._highlight(self.list.currentRow())

    def dismiss(self) -> None:
        if self.is_open:
            self.is_open = False
            self.box.clear()
            self._editor.preview(None)
            self.toggled.emit(False)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.MouseButtonPress and not self.is_open:
            self.open()
        elif kind == QEvent.Type.FocusOut:
            self.dismiss()
        elif isinstance(event, QKeyEvent) and event.key() in _OWN_KEYS:
            event.accept()
            if kind == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape:
                self.dismiss()
                self.box.clearFocus()
            elif kind == QEvent.Type.KeyPress and self.is_open:
                QApplication.sendEvent(self.list, event)
            elif kind == QEvent.Type.KeyPress:
                self.open()
            return True
        return False

    def _highlight(self, row: int) -> None:
        kind = self._kinds.get(row)
        self.help.setText(kind.help if kind else "" if self._kinds else "No filter matches.")
        # A late event from the pointer must not bring the preview back.
        self._editor.preview_added(kind() if kind and self.is_open else None)

    def _on_entered(self, item: QListWidgetItem) -> None:
        if self.list.row(item) in self._kinds:
            self.list.setCurrentItem(item)

    def _on_clicked(self, item: QListWidgetItem) -> None:
        if self.list.row(item) in self._kinds:
            self.list.setCurrentItem(item)
            self._add()

    def _add(self) -> None:
        if self.is_open and (kind := self._kinds.get(self.list.currentRow())):
            self._editor.add(kind())
            self.dismiss()
