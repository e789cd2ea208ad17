"""Undo and redo, as a list of stacks."""

from collections.abc import Callable

from culens.stack import Stack, Step

MOST_UNDOS = 200


class History:
    def __init__(self, stack: Stack = ()) -> None:
        self._entries: list[tuple[Stack, str]] = [(stack, "")]
        self._position = 0

    @property
    def stack(self) -> Stack:
        return self._entries[self._position][0]

    @property
    def undo_label(self) -> str | None:
        """What undo would take back, if anything."""
        return self._entries[self._position][1] if self._position else None

    @property
    def redo_label(self) -> str | None:
        later = self._entries[self._position + 1 :]
        return later[0][1] if later else None

    def push(self, stack: Stack, label: str) -> None:
        if stack != self.stack:
            self._entries = [*self._entries[: self._position + 1][-MOST_UNDOS:], (stack, label)]
            self._position = len(self._entries) - 1

    def undo(self) -> None:
        self._position = max(self._position - 1, 0)

    def redo(self) -> None:
        self._position = min(self._position + 1, len(self._entries) - 1)

    def steps(self) -> set[Step]:
        return {step for stack, _ in self._entries for step in stack}

    def rewrite(self, change: Callable[[Step], Step]) -> None:
        self._entries = [(tuple(map(change, stack)), label) for stack, label in self._entries]

    def forget_last(self) -> None:
        self.undo()
        del self._entries[self._position + 1 :]
