"""Keeps what each step last measured on the whole picture, for the tiles that follow."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

from culens.engine.node import Apply, Key, Node, Plan
from culens.filters.framework.analysis import Analysis, analysing


class _Kept(NamedTuple):
    analysis: Analysis
    subject: object  # the kind of filter, and the shape of its input
    values: Hashable  # those of the filter's that it depends on
    given: Key  # of the input that was measured


class Analyses:
    """One for each step on each source. It outlasts changes to the steps above."""

    def __init__(self, release: Callable[[int], None] = lambda address: None) -> None:
        self._release = release
        self._kept: dict[tuple[Key, tuple[int, ...]], _Kept] = {}

    def retain(self, plans: Sequence[Plan]) -> None:
        """Drops those of other sources."""
        sources = {plan[0].key for plan in plans}
        for slot in [slot for slot in self._kept if slot[0] not in sources]:
            self._drop(slot)

    def of(self, node: Node) -> tuple[Analysis, bool] | None:
        """One that the node can run with, and whether that gives the bits of a whole run."""
        if (values := node.analysed_values) is None:
            return None
        kept = self._kept.get((node.source.key, node.indices))
        if not kept or kept.subject != _subject(node):
            return None
        assert isinstance(node.operation, Apply)
        if kept.values != values and not node.operation.filter._adapts_analysis:
            return None
        return kept.analysis, kept.values == values and kept.given is node.inputs[0].key

    def around(self, node: Node) -> AbstractContextManager[None]:
        """Run each node inside this."""
        if isinstance(node.operation, Apply) and node.operation.analysis:
            return analysing(node.operation.analysis, in_tile=True)
        values = None if node.traits.window else node.analysed_values
        return nullcontext() if values is None else self._recording(node, values)

    @contextmanager
    def _recording(self, node: Node, values: Hashable) -> Iterator[None]:
        slot, analysis = (node.source.key, node.indices), Analysis()
        # The card's memory is used again. On the CPU the last one stays if this run is cancelled.
        if slot in self._kept and self._kept[slot].analysis.addresses:
            self._drop(slot)
        try:
            with analysing(analysis, in_tile=False):
                yield
        except BaseException:
            self._free(analysis)
            raise
        self._kept[slot] = _Kept(analysis, _subject(node), values, node.inputs[0].key)

    def _drop(self, slot: tuple[Key, tuple[int, ...]]) -> None:
        self._free(self._kept.pop(slot).analysis)

    def _free(self, analysis: Analysis) -> None:
        while analysis.addresses:
            self._release(analysis.addresses.pop())


def _subject(node: Node) -> object:
    assert isinstance(node.operation, Apply)
    return type(node.operation.filter), node.inputs[0].traits, node.inputs[0].placement
