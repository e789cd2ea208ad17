"""The Picture menu: rating, carrying edits over and deleting, for the selected pictures."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QWidget

from culens.edit.edit import NO_EDIT
from culens.session.session import Session
from culens.ui.actions import add_action
from culens.ui.canvas.widget import Canvas
from culens.ui.library.library import Library
from culens.ui.library.pictures import rating_text
from culens.ui.library.trash import SystemTrash


class PictureMenu(QMenu):
    def __init__(self, window: QWidget, session: Session, library: Library, canvas: Canvas) -> None:
        super().__init__("P&icture", window)
        self._window, self._session, self._library, self._canvas = window, session, library, canvas
        self._culling = culling = session.culling
        names = {
            0: "&No Rating",
            **{n: f"&{n} Star{'s' * (n > 1)}" for n in range(1, 6)},
            -1: "&Reject",
        }
        self._for_files = [
            add_action(self, name, partial(self._rate, rating), "X" if rating < 0 else str(rating))
            for rating, name in names.items()
        ]
        self.addSeparator()
        add_action(self, "&Copy the Edit", lambda: culling.copy(library.current()), "Ctrl+Alt+C")
        self._pasting = [
            add_action(
                self, "&Paste the Edit", lambda: culling.paste(library.selected()), "Ctrl+Alt+V"
            ),
            add_action(self, "Paste &Steps…", self._choose_steps, "Ctrl+Shift+V"),
        ]
        self.addSeparator()
        delete = add_action(self, "Move to the &Trash", self._delete, "Del")
        self._for_files.append(delete)
        # In a control the key means something else, and must not cost a picture.
        delete.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        canvas.addAction(delete)
        for action in self._for_files:
            action.setAutoRepeat(False)
        session.browser.changed.connect(self._enable)
        culling.changed.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        for action in self._for_files:
            action.setEnabled(self._library.current() is not None)
        for action in self._pasting:
            action.setEnabled(self._culling.copied is not None)

    def _rate(self, rating: int) -> None:
        self._culling.rate(self._library.selected(), rating)
        if self._window.isFullScreen():  # nothing else shows it there
            self._session.document.say(rating_text(rating) or "No rating", "culling")

    def _delete(self) -> None:
        if not self._canvas.tool:
            self._culling.delete(self._library.selected(), SystemTrash())

    def _choose_steps(self) -> None:
        from culens.ui.library.steps_dialog import StepsDialog

        paste = partial(self._culling.paste, self._library.selected())
        StepsDialog(self._window, self._culling.copied or NO_EDIT, paste).open()
