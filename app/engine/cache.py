"""Results of nodes by key, so that a drag reruns only its own step and those after it."""

from collections.abc import Callable, Hashable, Sequence, Set
from typing import Generic, TypeVar

from culens.engine.node import Key, Node, Plan, pending

Value = TypeVar("Value")

# Three float images of 24 MP: a node's input and result, and the dragged step's input.
BUDGET_BYTES = 1200 * 2**20


def full_key(node: Node) -> Hashable:
    """For a last node's result at the source's depth. Its plain key stands for unrounded floats."""
    return node.key, "full"


class Cache(Generic[Value]):
    def __init__(self, release: Callable[[Value], None], budget: int) -> None:
        self.budget = budget
        self.values: dict[Hashable, Value] = {}
        self._release = release
        # Of the pictures and of the masks that count against the budget.
        self._sizes: tuple[dict[Hashable, int], ...] = {}, {}
        self._retained: Set[Hashable] = set()
        self._dragged_inputs: set[Key] = set()

    def retain(self, plans: Sequence[Plan]) -> None:
        """Drops all that belongs to none of these plans."""
        known, nodes = self._retained, [node for plan in plans for node in plan]
        # A node that is new while its inputs are not is the one being dragged.
        if changed := [node for node in nodes if node.key not in known]:
            inputs = {each.key for node in changed for each in node.inputs}
            self._dragged_inputs = {key for key in inputs if key in known}
        self._retained = {node.key for node in nodes} | {full_key(plan[-1]) for plan in plans}
        for key in self.values.keys() - self._retained:
            self.drop(key)

    def pending(self, plan: Plan) -> list[Node]:
        return pending(plan, self.values, self._dragged_inputs)

    def make_room(self, byte_count: int, to_run: Sequence[Node]) -> None:
        """For the first node. Drops the oldest results that neither these nor the drag will read.

        Masks have half as much again to themselves, or a long stack's pictures would push them out.
        """
        is_mask = to_run[0].is_mask
        sizes = self._sizes[is_mask]
        excess = byte_count + sum(sizes.values()) - (self.budget // 2 if is_mask else self.budget)
        if excess > 0:
            needed = self._dragged_inputs | {each.key for node in to_run for each in node.inputs}
            for key in [key for key in sizes if key not in needed]:
                if excess > 0:
                    excess -= sizes[key]
                    self.drop(key)

    def put(self, key: Hashable, value: Value, byte_count: int = 0, is_mask: bool = False) -> None:
        """Without a `byte_count` it stays for as long as its plan does."""
        self.drop(key)
        self.values[key] = value
        if byte_count:
            self._sizes[is_mask][key] = byte_count

    def drop(self, key: Hashable) -> None:
        if key in self.values:
            for sizes in self._sizes:
                sizes.pop(key, None)
            self._release(self.values.pop(key))

    def clear(self) -> None:
        self._retained = set()
        for key in list(self.values):
            self.drop(key)
