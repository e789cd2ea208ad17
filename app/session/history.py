"""One window's undo and redo: of edits, pastes, ratings and deletions, in the order they came."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from culens.edit.edit import NO_EDIT, Edit
from culens.session.events import Event

MOST_UNDOS = 500


@dataclass(eq=False)
class EditHolder:
    """Holds one picture's present edit, without any drag that is under way."""

    edit: Edit = NO_EDIT


class Change(Protocol):
    label: str

    def apply(self, is_forward: bool) -> None: ...


class Replacement(NamedTuple):
    before: Edit
    after: Edit


@dataclass(eq=False)
class EditChange(Change):
    label: str
    replacements: dict[EditHolder, Replacement]
    put: Callable[[EditHolder, Edit], None]

    def apply(self, is_forward: bool) -> None:
        for holder, (before, after) in self.replacements.items():
            self.put(holder, after if is_forward else before)


class History:
    def __init__(self) -> None:
        self.changed: Event[[]] = Event()
        self.applied: Event[[Change, bool]] = Event()  # by undo or redo, with whether it was redo
        self._past: list[Change] = []
        self._undone: list[Change] = []

    @property
    def last(self) -> Change | None:
        """What undo would take back."""
        return self._past[-1] if self._past else None

    @property
    def undo_label(self) -> str | None:
        return self._past[-1].label if self._past else None

    @property
    def redo_label(self) -> str | None:
        return self._undone[-1].label if self._undone else None

    def push(self, change: Change) -> None:
        """Of a change that has been made."""
        self._past, self._undone = [*self._past[1 - MOST_UNDOS :], change], []
        self.changed.emit()

    def undo(self, change: Change | None = None) -> None:
        """The last, or else one that no later change builds on."""
        if change := change or self.last:
            self._past.remove(change)
            self._undone.append(change)
            self._apply(change, is_forward=False)

    def redo(self) -> None:
        if self._undone:
            self._past.append(change := self._undone.pop())
            self._apply(change, is_forward=True)

    def is_undone(self, change: Change) -> bool:
        return change in self._undone

    def forget(self, change: Change) -> None:
        for changes in self._past, self._undone:
            changes[:] = [each for each in changes if each is not change]
        self.changed.emit()

    def forget_holder(self, holder: EditHolder) -> None:
        for change in [*self.edit_changes()]:
            if change.replacements.pop(holder, None) and not change.replacements:
                self.forget(change)

    def changes_of(self, holder: EditHolder) -> list[EditChange]:
        """Those that have led to its present edit."""
        changes = (each for each in self._past if isinstance(each, EditChange))
        return [each for each in changes if holder in each.replacements]

    def edit_changes(self) -> Iterator[EditChange]:
        return (each for each in (*self._past, *self._undone) if isinstance(each, EditChange))

    def _apply(self, change: Change, is_forward: bool) -> None:
        change.apply(is_forward)
        self.changed.emit()
        self.applied.emit(change, is_forward)
