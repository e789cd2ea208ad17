"""The folder as a grid, with its order, its filters and the size of its cells."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QListView, QSizePolicy, QSlider, QWidget

from culens.files.marks import COLOURS
from culens.session.session import Session
from culens.ui.library.pictures import Pictures, Thumbnails, rating_text
from culens.ui.settings import Settings
from culens.ui.text import Readout, plural
from culens.ui.widgets import TAB_FOCUS, claims, column, named, row

_Key = Qt.Key
_PAGING_KEYS = _Key.Key_PageUp, _Key.Key_PageDown, _Key.Key_Home, _Key.Key_End
_MOVING_KEYS = _Key.Key_Left, _Key.Key_Right, *_PAGING_KEYS
_WIDTHS = 110, 200, 480  # least, usual and most
_CHOICES: dict[str, dict[str, object]] = {
    "order": {"By name": "name", "By date taken": "date", "By rating": "rating"},
    "ratings": {
        "Any rating": (-1, 5),
        "Not rejected": (0, 5),
        **{
            rating_text(stars) + (" or more" if stars < 5 else ""): (stars, 5)
            for stars in range(1, 6)
        },
        "Unrated": (0, 0),
        "Rejected": (-1, -1),
    },
    "label": {"Any label": None, **{each: each for each in COLOURS}, "No label": ""},
    "edited": {"Edited or not": None, "Edited": True, "Not edited": False},
}


class GridView(Pictures):
    chosen = Signal()  # the current picture is wanted in large

    def __init__(self, parent: QWidget, session: Session, thumbnails: Thumbnails) -> None:
        super().__init__(parent, session, thumbnails, QSize())
        self._width = _WIDTHS[1]
        self.setAccessibleName("Pictures")
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.selectionModel().currentChanged.connect(self._open)
        self.doubleClicked.connect(self.chosen)

    def set_width(self, width: int) -> None:
        self._width = width
        self._fit_cells()
        self.scrollTo(self.currentIndex())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_cells()
        super().resizeEvent(event)

    def _fit_cells(self) -> None:
        """Near the wanted width, such that they fill each line."""
        room = max(self.viewport().width() - 2, _WIDTHS[0])
        width = room // max(round(room / self._width), 1)
        self.cell = QSize(width, width * 3 // 4 + self.fontMetrics().height())
        self.setGridSize(self.cell)
        self.verticalScrollBar().setSingleStep(width // 4)

    def event(self, event: QEvent) -> bool:
        return claims(event, _MOVING_KEYS) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Escape):
            self.chosen.emit()
        else:
            super().keyPressEvent(event)

    def moveCursor(
        self, action: QListView.CursorAction, modifiers: Qt.KeyboardModifier
    ) -> QModelIndex:
        """Left and right go on to the next line."""
        actions = QListView.CursorAction
        if step := {actions.MoveLeft: -1, actions.MoveRight: 1}.get(action):
            place = min(max(self.currentIndex().row() + step, 0), len(self.paths) - 1)
            return self.model().index(place, 0)
        return super().moveCursor(action, modifiers)

    def keyboardSearch(self, search: str) -> None:
        pass  # letters are the window's keys

    def _open(self, index: QModelIndex) -> None:
        if not self.is_following and index.isValid():
            self.session.browser.go_to(index.row())


class Grid(QWidget):
    def __init__(
        self, parent: QWidget, session: Session, thumbnails: Thumbnails, settings: Settings
    ) -> None:
        super().__init__(parent)
        self._session, self._settings = session, settings
        self.view = GridView(self, session, thumbnails)
        self.boxes = {name: self._box(name) for name in _CHOICES}
        self.keywords = QLineEdit(placeholderText="Keywords", clearButtonEnabled=True)
        named(self.keywords, "Keywords", "Only pictures with all of these, as in: beach, sunset")
        self.keywords.setMaximumWidth(200)
        self.keywords.textEdited.connect(lambda text: self._arrange(keywords=text))
        self.keywords.returnPressed.connect(self.view.setFocus)
        self.count = Readout("Count")
        self.widths = QSlider(Qt.Orientation.Horizontal)
        self.widths.setRange(_WIDTHS[0], _WIDTHS[2])
        named(self.widths, "Size of the pictures", focus=TAB_FOCUS)
        self.widths.setFixedWidth(120)
        kept = settings.text("grid width")[:4]
        self.widths.setValue(int(kept) if kept.isdecimal() else _WIDTHS[1])
        self.view.set_width(self.widths.value())
        self.widths.valueChanged.connect(self._resize_cells)
        hint = QLabel("Keys 1 to 5 rate, and X rejects")
        hint.setEnabled(False)  # which dims it
        parts = *self.boxes.values(), self.keywords, self.count, hint, self.widths
        bar = row(*parts, stretch=self.count, margins=(8, 6, 12, 2), spacing=8)
        column(bar, self.view, parent=self, stretch=self.view, spacing=2)
        self.setFocusProxy(self.view)
        # Otherwise its bar would take room from the panels, even while it is hidden.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        session.browser.changed.connect(self._follow)
        session.shoot.arranged.connect(self._show_arrangement)
        self.view.selectionModel().selectionChanged.connect(self._show_count)
        self._show_arrangement()

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()
        self.view.scrollTo(self.view.currentIndex())

    def _box(self, name: str) -> QComboBox:
        box = named(QComboBox(), name.title(), focus=TAB_FOCUS)
        box.addItems(list(_CHOICES[name]))
        box.setMaxVisibleItems(box.count())
        box.activated.connect(lambda: self._arrange(**{name: _CHOICES[name][box.currentText()]}))
        return box

    def _arrange(self, **values: object) -> None:
        self._session.shoot.arrange(replace(self._session.shoot.arrangement, **values))  # type: ignore[arg-type]

    def _show_arrangement(self) -> None:
        for name, box in self.boxes.items():
            value = getattr(self._session.shoot.arrangement, name)
            box.setCurrentIndex(list(_CHOICES[name].values()).index(value))
        if self.keywords.text() != (text := self._session.shoot.arrangement.keywords):
            self.keywords.setText(text)

    def _resize_cells(self, width: int) -> None:
        self.view.set_width(width)
        self._settings.set_text("grid width", str(width))

    def _follow(self) -> None:
        if self.isVisible():
            self.view.follow()
            self._show_count()

    def _show_count(self) -> None:
        playlist = self._session.browser.playlist
        shown, listed = len(playlist.paths), self._session.shoot.count
        text = f"{listed:,} {plural('picture', listed)}"
        if shown != listed:
            text = f"{shown:,} of {text}"
        if (selected := len(self.view.selected())) > 1:
            text += f", {selected:,} selected"
        self.count.set_text(text)
