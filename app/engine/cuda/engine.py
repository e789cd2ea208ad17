"""The CUDA engine."""

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain

from culens.edit.step import Stack
from culens.engine.base import Engine, Evaluator, FullResult, Output, Value
from culens.engine.cache import BUDGET_BYTES
from culens.engine.cuda.device import Device
from culens.engine.cuda.preparation import Preparation, Shown, variants_of
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.result import results_of
from culens.engine.cuda.runner import Runner
from culens.engine.node import Plan
from culens.engine.sinks import Screen, Sink
from culens.filters.framework.traits import Traits
from culens.model.errors import CulensError, NotEnoughMemoryError
from culens.model.samples import ValueRange

_MOST_LEAN_FRAMES = 256


class CudaEngine(Engine):
    name = "cuda"

    def __init__(self, device: Device) -> None:
        self.device = device
        self.description = device.name

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        with shared_runner(self.device) as runner:
            return runner.run_or_tile([plan], lambda: runner.fill(plan, sink))

    def ask(self, plans: Sequence[Plan], question: Callable[[list[FullResult]], Value]) -> Value:
        with shared_runner(self.device) as runner:
            return runner.run_or_tile(plans, lambda: question(results_of(runner, plans)))

    def evaluator(self) -> Evaluator:
        return CudaEvaluator(self.device)

    def free_memory(self) -> None:
        with contextlib.suppress(CulensError), shared_queue(self.device) as queue:
            queue.free_all()


class SharedEngine(CudaEngine):
    """Works on a runner that its owner holds, for several plans in a row."""

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner.queue.device)
        self._runner = runner

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        output = self._runner.run_or_tile([plan], lambda: self._runner.fill(plan, sink))
        self._runner.cache.clear()
        return output


@contextlib.contextmanager
def shared_runner(device: Device) -> Iterator[Runner]:
    """Lends a runner for work outside the window, with the device current, to one thread at a time.

    Work inside that work, such as a Python filter that calls `culens.apply`, gets another.
    """
    (lock, idle), runner = _idle_runners(device), None
    with lock:
        try:
            with device.current():
                runner = idle.pop() if idle else Runner(Queue(device))
                try:
                    runner.queue.start_frame()
                    yield runner
                finally:
                    idle.append(runner)
                    runner.cache.clear()
        except BaseException:
            if runner:  # work that was cut short has not given its images back
                with contextlib.suppress(CulensError), device.current():
                    runner.queue.free_all()
            raise


@contextlib.contextmanager
def shared_queue(device: Device) -> Iterator[Queue]:
    with shared_runner(device) as runner:
        yield runner.queue


@functools.cache
def _idle_runners(device: Device) -> tuple[AbstractContextManager[bool], list[Runner]]:
    return threading.RLock(), []


class CudaEvaluator(Evaluator):
    """The window's: it caches, takes quick builds, and uses less on a full card."""

    def __init__(self, device: Device) -> None:
        with device.current():
            self._queue = Queue(device)
        self.stream = self._queue.stream.handle
        self._device, self._runner = device, Runner(self._queue)
        self._preparation = Preparation(self._queue.library)
        self._arena_bytes: int | None = None
        self._arena_subject: object = None
        # After a failed allocation, so many frames cache only the dragged step's input.
        self._lean_frames = self._last_lean_frames = 0
        # The source and the length of the last plan that needed tiles, and the error of its whole.
        self._tiled: dict[Hashable, NotEnoughMemoryError] = {}

    def retain(self, plans: Sequence[Plan]) -> None:
        self._runner.cache.retain(plans)

    def evaluate(self, plan: Plan, sink: Sink, keep: bool = False) -> Output:
        self._lean_frames = max(self._lean_frames - 1, 0)
        self._queue.start_frame()
        kernels = self._device.counts["kernels"]
        shown = (sink.display_range, keep) if isinstance(sink, Screen) else None
        output = self._attempt([plan], shown, lambda: self._runner.fill(plan, sink, keep))
        # Only a frame that used the whole cache shows that the memory is back.
        if not self._lean_frames and len(output.timings) >= sum(bool(n.indices) for n in plan):
            self._last_lean_frames = 0
        output.has_compiled = self._device.counts["kernels"] != kernels
        return output

    def full_results(self, plans: Sequence[Plan]) -> list[FullResult]:
        return self._attempt(plans, None, lambda: results_of(self._runner, plans))

    def prepare(self, stack: Stack, traits: Traits, shown: ValueRange, keep: bool) -> None:
        # A frame that came before its preparation may have grown the arena past `_arena_bytes`.
        if (subject := (traits, [type(step.filter) for step in stack])) != self._arena_subject:
            self._arena_subject, self._arena_bytes = subject, None
        self._preparation.start(stack, traits, (shown, keep))

    def wait_until_prepared(self) -> None:
        self._preparation.wait()

    def close(self) -> None:
        self._preparation.stop()
        self._free_all()

    def _attempt(
        self, plans: Sequence[Plan], shown: Shown | None, work: Callable[[], Value]
    ) -> Value:
        cache = self._runner.cache

        def compile_all() -> None:
            # A kernel that does not compile raises at its own launch, which knows its filter.
            with contextlib.suppress(CulensError):
                due = (plan for plan in plans if shown or not self._runner.has_full(plan))
                needed = (variants_of(cache.pending(plan), shown) for plan in due)
                self._queue.library.load_fastest_build(chain.from_iterable(needed))

        self._queue.before_compiling = compile_all
        cache.budget = 0 if self._lean_frames else BUDGET_BYTES
        outline = plans[0][0].key, len(plans[0])
        try:
            if shown and self._lean_frames and outline in self._tiled:
                with contextlib.suppress(NotEnoughMemoryError), self._device.current():
                    return self._runner.in_tiles(plans, work, self._tiled[outline])
            try:
                with self._device.current():
                    self._reserve_prepared_memory()
                    return work()
            except NotEnoughMemoryError:
                self._free_all()
            # Each try of the whole cache that fails costs an upload, so the tries grow rarer.
            self._last_lean_frames = min(2 * self._last_lean_frames or 1, _MOST_LEAN_FRAMES)
            self._lean_frames, cache.budget = self._last_lean_frames, 0
            with self._device.current():
                try:
                    self._runner.load(plans[0][0])
                    self._queue.arena.close()  # the upload may have needed more than any step
                    return work()
                except NotEnoughMemoryError as error:
                    self._tiled = {outline: NotEnoughMemoryError(*error.args)}
                    return self._runner.in_tiles(plans, work, error)
        except NotEnoughMemoryError:
            self._free_all()
            raise
        finally:
            self._queue.before_compiling = lambda: None

    def _reserve_prepared_memory(self) -> None:
        wanted = self._preparation.working_bytes
        if wanted is not None and wanted != self._arena_bytes:
            self._arena_bytes = wanted
            with contextlib.suppress(NotEnoughMemoryError):
                self._queue.arena.resize(wanted)

    def _free_all(self) -> None:
        self._runner.cache.clear()
        self._arena_bytes = None
        with contextlib.suppress(CulensError), self._device.current():
            self._queue.free_all()
