"""Pinning, which keeps the stack on for the next images."""

from culens.edit.edit import NO_EDIT, Edit
from culens.session.editor import Editor
from culens.session.events import Event
from culens.session.history import EditChange, EditHolder
from culens.session.notices import Notifier


class Pin:
    """A pinned stack is only lent to the next image, as a change in the history.

    The image's saved edit stays until the user changes the stack there, and undo brings it back.
    """

    def __init__(self, editor: Editor, notifier: Notifier) -> None:
        self.changed: Event[[]] = Event()
        self.is_on = bool(editor.edit)
        self.loan: EditChange | None = None
        self.has_file = False  # without a file, unpinning leaves the pinned stack in place
        self._editor, self._notifier = editor, notifier

    def set(self, is_on: bool) -> None:
        self._editor.end_drag()
        self.is_on = is_on
        if self.loan and not is_on and self.has_file:
            self._editor.history.undo(self.loan)
            own = "own edits are back" if self._editor.edit else "stack is empty again"
            self._notifier.say(f"This image's {own}. Redo returns to the pinned stack.", "pinning")
        self.changed.emit()

    def lend(self, edit: Edit, holder: EditHolder) -> None:
        """Turns the editor to that holder, with any edit lent. The caller emits `changed`."""
        self.loan = self._editor.record(holder, edit, "Pinned Stack") if edit else None
        self._editor.adopt(holder)

    def take_back(self) -> Edit:
        """Removes a lent edit from the editor's holder and from the history, and returns it."""
        loan, self.loan = self.loan, None
        if not loan:
            return NO_EDIT
        self._editor.history.forget(loan)
        self._editor.holder.edit = loan.replacements[self._editor.holder].before
        return self._editor.edit

    def amend(self, edit: Edit, label: str) -> None:
        """Sets the edit on the program's behalf, so that a lent one stays lent."""
        if self.take_back():
            self.lend(edit, self._editor.holder)
            self._editor.changed.emit()
        else:
            self._editor.set_edit(edit, label)
