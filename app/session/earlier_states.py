"""The states that the open edit has been in, for the history list."""

from typing import NamedTuple

from culens.edit.edit import Edit
from culens.session.editor import Editor
from culens.session.history import EditChange


class State(NamedTuple):
    label: str  # of the change that led to it
    edit: Edit


class EarlierStates:
    """Going back is itself a change, so it loses no later state and touches no other picture."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._return: tuple[EditChange, int] | None = None  # the last, and the state it led to

    def listed(self) -> tuple[list[State], int]:
        """The oldest first, and which of them is the present one."""
        holder, history = self._editor.holder, self._editor.history
        changes, present = history.changes_of(holder), None
        if self._return and changes and changes[-1] is self._return[0]:
            changes, present = changes[:-1], self._return[1]
        first = changes[0].replacements[holder].before if changes else holder.edit
        states = [State(each.label, each.replacements[holder].after) for each in changes]
        return [State("Start", first), *states], len(states) if present is None else present

    def go_to(self, index: int) -> None:
        """Looking through several states in a row is one step of undo."""
        editor = self._editor
        editor.end_drag()
        states, present = self.listed()
        if index == present or not 0 <= index < len(states):
            return
        if present != len(states) - 1 and self._return:
            editor.history.forget(self._return[0])
        editor.holder.edit, edit = states[-1].edit, states[index].edit
        change = editor.record(editor.holder, edit, f"Back to {states[index].label}")
        self._return = (change, index) if change else None
        editor.put(editor.holder, edit)
