"""Results of a stack's prefixes, so that a drag reruns only its own step and those after it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from culens.engine.plan import Stage

Value = TypeVar("Value")

# Three float images of 24 MP: a stage's input and result, and the dragged step's input.
BUDGET_BYTES = 1200 * 2**20


class PrefixCache(Generic[Value]):
    def __init__(self, release: Callable[[Value], None], budget: int = BUDGET_BYTES) -> None:
        self._release = release
        self.budget = budget
        self._entries: dict[Hashable, tuple[Value, int]] = {}
        self._previous: set[Hashable] = set()
        self._dragged_input: Hashable = None

    def resume(self, stages: Sequence[Stage]) -> tuple[int, Value | None]:
        """The first stage that must run, and its input unless that is the source."""
        keys = [stage.key for stage in stages]
        # The first stage that differs from the last frame's is the one being dragged.
        changed = next((i for i, key in enumerate(keys) if key not in self._previous), None)
        if changed is not None:
            self._dragged_input = keys[changed - 1] if changed else None
        self._previous = set(keys)
        for key in self._entries.keys() - keys[:-1]:
            self._drop(key)
        for index in reversed(range(len(keys) - 1)):
            if keys[index] in self._entries:
                return index + 1, self._entries[keys[index]][0]
        return 0, None

    def make_room(self, byte_count: int, in_use: Hashable) -> None:
        """Frees the oldest results that neither the next stage nor the drag needs."""
        for key in [key for key in self._entries if key not in (in_use, self._dragged_input)]:
            if byte_count + sum(size for _, size in self._entries.values()) <= self.budget:
                return
            self._drop(key)

    def keep(self, key: Hashable, value: Value, byte_count: int) -> None:
        self._entries[key] = value, byte_count

    def clear(self) -> None:
        for key in list(self._entries):
            self._drop(key)

    def _drop(self, key: Hashable) -> None:
        self._release(self._entries.pop(key)[0])
