"""The History panel: the open picture's versions, and the changes to the one that is shown."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QListWidget, QPushButton, QWidget

from culens.session.earlier_states import EarlierStates
from culens.session.session import Session
from culens.ui.library.dialogs import NameDialog, ask_for_new_version
from culens.ui.library.pictures import rating_text
from culens.ui.text import label, printable
from culens.ui.widgets import TAB_FOCUS, column, named, on_click, row

_MOST_ROWS = 6  # of versions, before they scroll


class HistoryPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, editor = session, session.document.editor
        self._states = EarlierStates(editor)
        self._names: list[str] = []
        self._is_filling = False
        # A click leaves the keys with the picture, so that they rate it and step on.
        self.versions = named(_List(), "Versions", focus=TAB_FOCUS)
        self.versions.currentRowChanged.connect(self._show_version)
        self.versions.doubleClicked.connect(self._rename)
        self.changes = named(_List(), "Changes", focus=TAB_FOCUS)
        self.changes.currentRowChanged.connect(self._go_back)
        self.new, self.rename, self.remove = buttons = [
            named(on_click(QPushButton(text), call), text, tip, TAB_FOCUS)
            for text, call, tip in (
                ("New…", self._add, "A further version, which starts as this one (Ctrl+N)"),
                ("Rename…", self._rename, ""),
                ("Remove", lambda: session.versions.remove(session.versions.shown), ""),
            )
        ]
        column(
            label("Versions", dim=True),
            self.versions,
            row(*buttons, spacing=4),
            label("Changes", dim=True),
            self.changes,
            parent=self,
            stretch=self.changes,
            margins=(10, 4, 8, 8),
        )
        for event in editor.changed, editor.history.changed, session.shoot.changed:
            event.connect(self._fill)
        session.versions.changed.connect(self._fill)

    def showEvent(self, event: QShowEvent) -> None:
        self._fill()

    def _fill(self) -> None:
        if self._session.document.editor.dragging or not self.isVisible():
            return
        ratings, shown = self._session.versions.ratings(), self._session.versions.shown
        self._names = [*dict.fromkeys(("", *ratings, shown))]
        texts = [f"{each or 'Main'}  {rating_text(ratings.get(each, 0))}" for each in self._names]
        states, present = self._states.listed()
        self._is_filling = True
        self.versions.fill(texts, self._names.index(shown))
        self.changes.fill([each.label for each in reversed(states)], len(states) - 1 - present)
        self._is_filling = False
        rows = min(len(texts), _MOST_ROWS)
        self.versions.setFixedHeight(rows * self.versions.sizeHintForRow(0) + 4)
        self.new.setEnabled(bool(ratings))
        for button in self.rename, self.remove:
            button.setEnabled(bool(shown))

    def _show_version(self, row: int) -> None:
        if not self._is_filling and row >= 0:
            self._session.versions.show(self._names[row])

    def _go_back(self, row: int) -> None:
        if not self._is_filling and row >= 0:
            self._states.go_to(self.changes.count() - 1 - row)

    def _add(self) -> None:
        ask_for_new_version(self.window(), self._session)

    def _rename(self) -> None:
        if name := self._names[self.versions.currentRow()]:
            rename = self._session.versions.rename
            NameDialog(self.window(), "Rename", name, lambda new: rename(name, new)).open()


class _List(QListWidget):
    def fill(self, texts: list[str], current: int) -> None:
        """Keeps the rows that are there, since one of them may be under the mouse."""
        while self.count() > len(texts):
            self.takeItem(self.count() - 1)
        self.addItems([""] * (len(texts) - self.count()))
        for at, text in enumerate(texts):
            self.item(at).setText(printable(text))
        self.setCurrentRow(current)
