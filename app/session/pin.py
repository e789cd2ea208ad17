"""Pinning, which keeps the stack on for the next images."""

from culens.edit.step import Stack
from culens.session.editor import Editor
from culens.session.events import Event
from culens.session.history import Edit, StackChange
from culens.session.notices import Notifier


class Pin:
    """A pinned stack is only lent to the next image, as a change in the history.

    The image's saved edit stays until the user changes the stack there, and undo brings it back.
    """

    def __init__(self, editor: Editor, notifier: Notifier) -> None:
        self.changed: Event[[]] = Event()
        self.is_on = bool(editor.stack)
        self.loan: StackChange | None = None
        self.has_file = False  # without a file, unpinning leaves the pinned stack in place
        self._editor, self._notifier = editor, notifier

    def set(self, is_on: bool) -> None:
        self._editor.end_drag()
        self.is_on = is_on
        if self.loan and not is_on and self.has_file:
            self._editor.history.undo(self.loan)
            own = "own edits are back" if self._editor.stack else "stack is empty again"
            self._notifier.say(f"This image's {own}. Redo returns to the pinned stack.", "pinning")
        self.changed.emit()

    def lend(self, stack: Stack, edit: Edit) -> None:
        """Gives the editor that edit, with any stack in its place. The caller emits `changed`."""
        self.loan = self._editor.record(edit, stack, "Pinned Stack") if stack else None
        self._editor.adopt(edit)

    def take_back(self) -> Stack:
        """Removes a lent stack from the editor's edit and from the history, and returns it."""
        loan, self.loan = self.loan, None
        if not loan:
            return ()
        self._editor.history.forget(loan)
        self._editor.edit.stack = loan.stacks[self._editor.edit].before
        return self._editor.stack

    def amend(self, stack: Stack, label: str) -> None:
        """Sets the stack on the program's behalf, so that a lent one stays lent."""
        if self.take_back():
            self.lend(stack, self._editor.edit)
            self._editor.changed.emit()
        else:
            self._editor.set_stack(stack, label)
