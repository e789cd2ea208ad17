"""Pinning, which keeps the stack on for the next images."""

from culens.document.editor import Editor
from culens.document.events import Event
from culens.document.history import History
from culens.document.notices import Notifier
from culens.stack import Stack


class Pin:
    """A pinned stack is only lent to the next image, as the last entry of that image's history.

    The image's saved edit stays until the user changes the stack there, and undo brings it back.
    """

    def __init__(self, editor: Editor, notifier: Notifier) -> None:
        self.changed: Event[[]] = Event()
        self.is_on = bool(editor.stack)
        self.is_lent = False
        self.has_file = False  # without a file, unpinning leaves the pinned stack in place
        self._editor, self._notifier = editor, notifier

    def set(self, is_on: bool) -> None:
        self.is_on = is_on
        if self.is_lent and not is_on and self.has_file:
            self._editor.undo()
            own = "own edits are back" if self._editor.stack else "stack is empty again"
            self._notifier.say(f"This image's {own}. Redo returns to the pinned stack.", "pinning")
        self.changed.emit()

    def lend(self, stack: Stack, history: History) -> None:
        """Gives the editor that history, with any stack on top. The caller emits `changed`."""
        self.is_lent = bool(stack) and stack != history.stack
        if self.is_lent:
            history.push(stack, "Pinned Stack")
        self._editor.adopt(history)

    def take_back(self) -> Stack:
        """Removes a lent stack from the editor's history, and returns it."""
        if not self.is_lent:
            return ()
        self.is_lent = False
        self._editor.history.forget_last()
        return self._editor.stack

    def amend(self, stack: Stack, label: str) -> None:
        """Sets the stack on the program's behalf, so that a lent one stays lent."""
        if self.take_back():
            self.lend(stack, self._editor.history)
            self._editor.changed.emit()
        else:
            self._editor.set_stack(stack, label)
