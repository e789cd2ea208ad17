"""Gets a stack ready to be dragged: compiles its variants and sizes its working memory."""

import contextlib
import threading
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

from culens.edit.step import Stack
from culens.engine import heap
from culens.engine.cuda.launching import Rehearsal, rehearse, stand_in
from culens.engine.cuda.library import AT_ONCE, Library, Variant
from culens.engine.masks.combine import Combine, inversion
from culens.engine.masks.feather import Feather
from culens.engine.masks.paint import Paint
from culens.engine.masks.resample import Resample
from culens.engine.node import Apply, Cut, Node, Points, pending
from culens.engine.plan import plan
from culens.engine.screen import halve_frame, screen_target
from culens.engine.sinks import Screen
from culens.filters.framework.analysis import Analysis, analysing
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import PointFilter
from culens.filters.framework.traits import Traits
from culens.model.errors import CulensError
from culens.model.placement import Placement, Region
from culens.model.samples import UINT8, ValueRange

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
                target, node = shown if node is order[-1] else None, _in_region(node, None)
                inputs = [(each.traits, each.is_load) for each in node.inputs]
                key = node.operation, target, *inputs
                swept[key] = self._swept.get(key) or _sweep(node, target, stop)
                if stop.is_set():
                    return
            operations = {key[0] for key in swept}
            known = (self._swept | swept).items()
            self._swept = {key: need for key, need in known if key[0] in operations}
            self.working_bytes = max(need.byte_count for need in swept.values())
            self._load([variant for need in swept.values() for variant in need.variants], stop)
            for other in _across_neutral(stack):
                if not stop.wait(_PAUSE_SECONDS):
                    self._load(variants_of(pending(plan(other, traits)), shown), stop)

    def _load(self, variants: list[Variant], stop: threading.Event) -> None:
        missing = [each for each in dict.fromkeys(variants) if not self._library.has(each, True)]
        # A few at a time, so that closing the window waits for one round only.
        for start in range(0, len(missing), AT_ONCE):
            if not stop.is_set():
                self._library.get_all(missing[start : start + AT_ONCE])
        if missing:
            heap.give_back_freed()


def _across_neutral(stack: Stack) -> Iterator[Stack]:
    """A neutral step is left out of the plan, so moving to or from there changes its neighbours."""
    for at, step in enumerate(stack):
        if step.enabled and (own := step.filter)._neutral and not isinstance(own, PointFilter):
            other = own.changed(**(own.example if own._is_neutral else own._neutral))
            yield *stack[:at], replace(step, filter=other), *stack[at + 1 :]


def _rehearse(node: Node, shown: Shown | None) -> Rehearsal:
    if shown is None:
        return rehearse(node)
    traits = node.traits
    full = stand_in(traits, traits.depth) if shown[1] and not node.is_copy else None
    return rehearse(node, screen_target(stand_in(traits, UINT8), traits, shown[0], full))


def _sweep(node: Node, shown: Shown | None, stop: threading.Event) -> Rehearsal:
    """All the variants and the most memory that dragging one of the node's controls can need."""
    whole = _rehearse(node, shown)
    if isinstance(operation := node.operation, Apply):
        traits = node.inputs[0].traits
        for filter in operation.filter.sweep(traits):
            if stop.wait(_PAUSE_SECONDS):
                break
            with contextlib.suppress(CulensError):
                dragged, result = operation._replace(filter=filter), filter.result_traits(traits)
                for need in _at_any_size(replace(node, operation=dragged, traits=result), shown):
                    whole.variants |= need.variants
                    whole.byte_count = max(whole.byte_count, need.byte_count)
    elif isinstance(operation, Points):
        for changed in _with_other_tables(operation):
            whole.variants |= _rehearse(replace(node, operation=changed), shown).variants
    for need in chain(_for_other_drags(node, shown), _for_regions(node, shown)):
        whole.variants |= need.variants
    return whole


def _with_other_tables(points: Points) -> Iterator[Points]:
    """A choice can decide whether a table stands in for a filter."""
    for at, step in enumerate(points.steps):
        for filter in step.filter.sweep(step.traits, 2) if step.filter.per_channel else ():
            if filter._is_per_channel != step.filter._is_per_channel:
                steps = (*points.steps[:at], step._replace(filter=filter), *points.steps[at + 1 :])
                yield points._replace(steps=steps)


def _in_region(node: Node, region: Region | None) -> Node:
    if isinstance(node.operation, Apply):
        return replace(node, operation=node.operation._replace(region=region))
    return node


def _at_any_size(node: Node, shown: Shown | None) -> Iterator[Rehearsal]:
    """A filter with a reach runs in a region while its mask is small."""
    yield _rehearse(node, shown)
    if len(node.inputs) > 1 and node.can_run_in_region:
        width, height = node.traits.size
        yield _rehearse(_in_region(node, Region(0, 0, width, -(-height // 2))), shown)


def _for_other_drags(node: Node, shown: Shown | None) -> Iterator[Rehearsal]:
    """While opacity or a mask is dragged, the filter's result is cached and only the Mix runs."""
    operation = node.operation
    if isinstance(operation, Combine):
        yield from _for_mask_tools(node)
    elif isinstance(operation, Apply | Points):
        if isinstance(operation, Apply) and not operation.filter.changes_size:
            yield from _at_any_size(node, shown)
        elif not operation.mix:
            return
        reads_mask = isinstance(operation, Apply) and operation.is_confined
        read = tuple(each for each in node.inputs if reads_mask or not each.is_mask)
        unmixed = replace(node, operation=operation._replace(mix=None), inputs=read)
        yield rehearse(unmixed)
        yield _rehearse(unmixed, shown)
        mix = operation.mix or Mix.of(0.5, "normal", node.traits)
        yield _rehearse(replace(node, operation=mix, inputs=(*node.inputs, unmixed)), shown)


def _for_regions(node: Node, shown: Shown | None) -> Iterator[Rehearsal]:
    """Zoomed in, its inputs are cut, and it may run with an earlier analysis."""
    for each in node.inputs:
        yield rehearse(replace(each, operation=Cut(Region(0, 0, 1, 1)), inputs=(each,)))
    operation = node.operation
    if isinstance(operation, Apply) and operation.filter._adapts_analysis and node.analysed_values:
        with analysing(analysis := Analysis(), in_tile=False):
            rehearse(node)
        given, *others = node.inputs
        tile = replace(given, traits=given.traits.in_tile(Region(0, 0, *given.traits.size)))
        dragged = operation._replace(filter=operation.filter.changed(**operation.filter.example))
        with analysing(analysis, in_tile=True):
            need = _rehearse(replace(node, operation=dragged, inputs=(tile, *others)), shown)
        yield need


def _for_mask_tools(mask: Node) -> Iterator[Rehearsal]:
    """The stages that a first stroke or a feather adds, and the mask as an overlay."""
    size = mask.traits.size
    for stage in Paint(size, Placement(), ()), Feather(size, (9, 9)), inversion(size):
        yield rehearse(replace(mask, operation=stage, inputs=(mask,), traits=stage.traits))
    overlay = replace(mask, operation=Resample(size, Placement()), inputs=(mask,))
    yield rehearse(overlay, stand_in(mask.traits, UINT8))
