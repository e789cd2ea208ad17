"""Gets a stack ready to be dragged: compiles its variants and sizes its working memory."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import cv2

from culens import heap
from culens.engine.base import Frame
from culens.engine.cuda.library import Library, Variant
from culens.engine.cuda.queue import Rehearsal
from culens.engine.cuda.screen import halve_frame
from culens.engine.cuda.stages import rehearse
from culens.engine.plan import Stage, plan
from culens.errors import CulensError
from culens.filters.framework.arguments import Picture
from culens.filters.framework.traits import Traits
from culens.stack import Stack, Step

# Gives a stand-in for the last stage's target, from the result's traits.
TargetFor = Callable[[Traits], Picture]
_AT_ONCE = max(1, cv2.getNumberOfCPUs() - 2)  # two cores are left to the window


class Preparation:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._worker: ThreadPoolExecutor | None = None
        self._job: Future[None] | None = None
        self._superseded = threading.Event()
        self._subject: object = None
        self.working_bytes: int | None = None

    def start(self, stack: Stack, traits: Traits, target_for: TargetFor) -> None:
        subject = stack, traits, target_for(traits).declaration
        if subject == self._subject:
            return
        self._superseded.set()
        self._subject, self._superseded = subject, threading.Event()
        self._worker = self._worker or ThreadPoolExecutor(1, "culens-prepare")
        self._job = self._worker.submit(self._prepare, stack, traits, target_for, self._superseded)

    def wait(self) -> None:
        if self._job:
            self._job.result()

    def stop(self) -> None:
        self._superseded.set()
        if self._worker:
            self._worker.shutdown()
        self._worker = self._job = self._subject = self.working_bytes = None

    def _prepare(
        self, stack: Stack, traits: Traits, target_for: TargetFor, superseded: threading.Event
    ) -> None:
        # The frame that needs a failing step or kernel reports it.
        with contextlib.suppress(CulensError):
            stages = plan(stack, traits)
            target = target_for(stages[-1].result)
            needs = [rehearse(stages, index, target) for index in range(len(stages))]
            halve_frame(zoomed_out := Rehearsal(), Frame(0, 2, 2, on_device=True, halvings=1))
            variants = [variant for need in (*needs, zoomed_out) for variant in need.variants]
            most_bytes = max(need.byte_count for need in needs)
            self._load(variants, superseded)
            for index, stage in enumerate(stages):
                for step in _neighbours(stage):
                    if superseded.wait(0):
                        return
                    with contextlib.suppress(CulensError):
                        result = step.filter.result_traits(stage.traits)
                        stages[index] = dataclasses.replace(stage, step=step, result=result)
                        need = rehearse(stages, index, target_for(result))
                        variants += need.variants
                        # A blend needs a whole image more, which is too much to hold unasked.
                        if stage.step and step.opacity == stage.step.opacity:
                            most_bytes = max(most_bytes, need.byte_count)
            self.working_bytes = most_bytes
            self._load(variants, superseded)

    def _load(self, variants: list[Variant], superseded: threading.Event) -> None:
        missing = [variant for variant in dict.fromkeys(variants) if not self._library.has(variant)]
        # A few at a time, so that closing the window waits for one round only.
        for start in range(0, len(missing), _AT_ONCE):
            if not superseded.is_set():
                self._library.get_all(missing[start : start + _AT_ONCE])
        if missing:
            heap.give_back_freed()


def _neighbours(stage: Stage) -> Iterator[Step]:
    """What a drag can make of a stage's step. A run of point filters has one variant only."""
    if stage.step:
        yield from _swept(stage.step, stage.traits)


@functools.lru_cache(maxsize=32)
def _swept(step: Step, traits: Traits) -> tuple[Step, ...]:
    steps = [dataclasses.replace(step, filter=filter) for filter in step.filter.sweep(traits)]
    if not step.filter.changes_size:
        steps.append(dataclasses.replace(step, opacity=0.5 if step.opacity == 1 else 1.0))
    return tuple(steps)
