"""Gets a stack ready to be dragged: compiles its variants and sizes its working memory."""

import contextlib
import threading
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from culens import heap
from culens.engine.cuda.launching import rehearse, stand_in
from culens.engine.cuda.library import AT_ONCE, Library, Variant
from culens.engine.cuda.queue import Rehearsal
from culens.engine.cuda.screen import halve_frame, screen_target
from culens.engine.plan import Apply, Node, pending, plan
from culens.engine.sinks import Screen
from culens.errors import CulensError
from culens.filters.framework.mix import Mix
from culens.filters.framework.traits import Traits
from culens.samples import UINT8, ValueRange
from culens.stack import Stack

# The screen's display range, and whether the result is also kept at full depth.
Shown = tuple[ValueRange, bool]
# Between rehearsals. A thread that never pauses makes the window wait 5 ms for each Python call.
_PAUSE_SECONDS = 0.0005


def variants_of(order: Sequence[Node], shown: Shown | None) -> list[Variant]:
    """Of nodes whose last goes to the screen, or without `shown` to the source's depth."""
    last, needs = order[-1], [rehearse(node) for node in order[:-1]]
    if shown:
        halve_frame(zoomed_out := Rehearsal(), Screen(0, (2, 2), on_device=True, halvings=1))
        needs += _rehearse(last, shown), zoomed_out
    else:
        needs.append(rehearse(last, stand_in(last.traits, last.traits.depth)))
    return [variant for need in needs for variant in need.variants]


class Preparation:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._worker: ThreadPoolExecutor | None = None
        self._running: Future[None] | None = None
        self._superseded = threading.Event()
        self._subject: object = None
        self._swept: dict[tuple[Hashable, ...], Rehearsal] = {}  # for the steps of the last stack
        self.working_bytes: int | None = None

    def start(self, stack: Stack, traits: Traits, shown: Shown) -> None:
        if (stack, traits, shown) != self._subject:
            self._superseded.set()
            self._subject, self._superseded = (stack, traits, shown), threading.Event()
            self._worker = worker = self._worker or ThreadPoolExecutor(1, "culens-prepare")
            with contextlib.suppress(RuntimeError):  # the interpreter is exiting
                self._running = worker.submit(self._prepare, stack, traits, shown, self._superseded)

    def wait(self) -> None:
        if self._running:
            self._running.result()

    def stop(self) -> None:
        self._superseded.set()
        if self._worker:
            self._worker.shutdown()
        self._worker = self._running = self._subject = self.working_bytes = None

    def _prepare(self, stack: Stack, traits: Traits, shown: Shown, stop: threading.Event) -> None:
        # The frame that needs a failing step or kernel reports it.
        with contextlib.suppress(CulensError):
            order = pending(plan(stack, traits))
            swept: dict[tuple[Hashable, ...], Rehearsal] = {}
            self._load(variants_of(order, shown), stop)
            for node in order:
                target, source = shown if node is order[-1] else None, node.inputs[0]
                key = node.operation, source.traits, bool(source.inputs), target
                swept[key] = self._swept.get(key) or _sweep(node, target, stop)
                if stop.is_set():
                    return
            operations = {node.operation for node in order}
            known = (self._swept | swept).items()
            self._swept = {key: need for key, need in known if key[0] in operations}
            self.working_bytes = max(need.byte_count for need in swept.values())
            self._load([variant for need in swept.values() for variant in need.variants], stop)

    def _load(self, variants: list[Variant], stop: threading.Event) -> None:
        missing = [each for each in dict.fromkeys(variants) if not self._library.has(each, True)]
        # A few at a time, so that closing the window waits for one round only.
        for start in range(0, len(missing), AT_ONCE):
            if not stop.is_set():
                self._library.get_all(missing[start : start + AT_ONCE])
        if missing:
            heap.give_back_freed()


def _rehearse(node: Node, shown: Shown | None) -> Rehearsal:
    if shown is None:
        return rehearse(node)
    traits = node.traits
    full = stand_in(traits, traits.depth) if shown[1] and not node.is_copy else None
    return rehearse(node, screen_target(stand_in(traits, UINT8), traits, shown[0], full))


def _sweep(node: Node, shown: Shown | None, stop: threading.Event) -> Rehearsal:
    """All the variants and the most memory that dragging one of the node's controls can need."""
    whole = _rehearse(node, shown)
    if not isinstance(operation := node.operation, Apply):
        return whole  # a run of point filters has one variant
    traits = node.inputs[0].traits
    for filter in operation.filter.sweep(traits):
        if stop.wait(_PAUSE_SECONDS):
            break
        with contextlib.suppress(CulensError):
            result = filter.result_traits(traits)
            need = _rehearse(
                replace(node, operation=Apply(filter, operation.mix), traits=result), shown
            )
            whole.variants |= need.variants
            whole.byte_count = max(whole.byte_count, need.byte_count)
    if not operation.filter.changes_size:
        for need in _with_other_opacities(replace(node, operation=Apply(operation.filter)), shown):
            whole.variants |= need.variants
    return whole


def _with_other_opacities(unmixed: Node, shown: Shown | None) -> Iterator[Rehearsal]:
    """While its opacity is dragged, the filter's result is cached and only the Mix runs."""
    yield rehearse(unmixed)
    yield _rehearse(unmixed, shown)
    yield _rehearse(replace(unmixed, operation=Mix(0.5), inputs=(*unmixed.inputs, unmixed)), shown)
