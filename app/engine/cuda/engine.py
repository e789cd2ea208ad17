"""The CUDA engine, with the window's evaluator and its results."""

import contextlib
import contextvars
import functools
import mmap
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any

import numpy as np

from culens.edit.step import Stack
from culens.engine.analyses import Analyses
from culens.engine.base import Engine, Evaluator, FullResult, Output, Value, host_output
from culens.engine.cache import BUDGET_BYTES
from culens.engine.cuda import layout
from culens.engine.cuda.device import Device
from culens.engine.cuda.library import library_of
from culens.engine.cuda.preparation import Preparation, Shown, variants_of
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.runner import Runner
from culens.engine.measuring import on_cuda
from culens.engine.measuring.questions import Differences, Map, Painting, Survey
from culens.engine.node import Plan, pending
from culens.engine.scopes import Scope, vertices_on_cuda
from culens.engine.screen import halve_frame
from culens.engine.sinks import HostArray, Memory, Screen, Sink
from culens.filters.framework.arguments import Buffer, Surface
from culens.filters.framework.traits import Traits
from culens.model.errors import CulensError, NotEnoughMemoryError
from culens.model.placement import Region
from culens.model.samples import Array, DType, ValueRange

_MOST_LEAN_FRAMES = 256


class CudaEngine(Engine):
    name = "cuda"

    def __init__(self, device: Device) -> None:
        self.device = device
        self.description = device.name

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        if isinstance(sink, HostArray):
            return host_output(plan, sink, functools.partial(self._downloaded, plan))
        with shared_runner(self.device) as runner:
            return runner.run_or_tile([plan], lambda: runner.fill(plan, sink))

    def _downloaded(self, plan: Plan, dtype: DType) -> Array:
        traits = plan[-1].traits
        pixels = np.empty((traits.height, traits.width, traits.channels), dtype)
        # Paging in takes longer than the download, and other threads must not wait for it.
        pixels.reshape(-1)[:: mmap.PAGESIZE // pixels.itemsize] = 0
        with shared_runner(self.device, plan) as runner:
            return runner.run_or_tile([plan], lambda: runner.download(plan, dtype, pixels))

    def ask(self, plans: Sequence[Plan], question: Callable[[list[FullResult]], Value]) -> Value:
        with shared_runner(self.device) as runner:
            return runner.run_or_tile(plans, lambda: question(_results_of(runner, plans)))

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
def shared_runner(device: Device, plan: Plan | None = None) -> Iterator[Runner]:
    """Lends a runner for work outside the window, with the device current, to one thread at a time.

    Work inside that work, such as a Python filter that calls `culens.apply`, gets another.
    If a kernel is missing, all those of `plan` are compiled side by side.
    """

    def compile_all() -> None:
        # A kernel that does not compile raises at its own launch, which knows its filter.
        with contextlib.suppress(CulensError):
            needed = variants_of(pending(plan), None) if plan else []
            library_of(device).get_all(dict.fromkeys(needed))

    (lock, idle), runner = _idle_runners(device), None
    with lock:
        try:
            with device.current():
                runner = idle.pop() if idle else Runner(Queue(device))
                try:
                    runner.queue.start_frame()
                    runner.queue.before_compiling = compile_all
                    yield runner
                finally:
                    runner.queue.before_compiling = lambda: None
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
        self._analyses = Analyses(self._queue.kept.give_back)
        self._device, self._runner = device, Runner(self._queue, self._analyses)
        self._cache = self._runner.cache
        self._preparation = Preparation(self._queue.library)
        self._arena_bytes: int | None = None
        self._arena_subject: object = None
        self._may_analyse = False
        # After a failed allocation, so many frames cache only the dragged step's input.
        self._lean_frames = self._last_lean_frames = 0
        # The source and the length of the last plan that needed tiles, and the error of its whole.
        self._tiled: dict[Hashable, NotEnoughMemoryError] = {}

    def evaluate(self, plan: Plan, sink: Sink, keep: bool = False) -> Output:
        self._lean_frames = max(self._lean_frames - 1, 0)
        self._queue.start_frame()
        kernels = self._device.counts["kernels"]
        shown = (sink.display_range, keep) if isinstance(sink, Screen) else None
        output = self._attempt([plan], shown, lambda: self._runner.fill(plan, sink, keep))
        # Only a frame that used the whole cache shows that the memory is back.
        is_trying = self._last_lean_frames and not self._lean_frames
        if is_trying and len(output.timings) >= sum(bool(node.indices) for node in plan):
            self._last_lean_frames = 0
        output.has_compiled = self._device.counts["kernels"] != kernels
        return output

    def full_results(self, plans: Sequence[Plan]) -> list[FullResult]:
        return self._attempt(plans, None, lambda: _results_of(self._runner, plans))

    def prepare(self, stack: Stack, traits: Traits, shown: ValueRange, keep: bool) -> None:
        # A frame that came before its preparation may have grown the arena past `_arena_bytes`.
        if (subject := (traits, [type(step.filter) for step in stack])) != self._arena_subject:
            self._arena_subject, self._arena_bytes = subject, None
            self._may_analyse = any(step.filter._has_analysis for step in stack)
        self._preparation.start(stack, traits, (shown, keep))

    def wait_until_prepared(self) -> None:
        self._preparation.wait()

    def close(self) -> None:
        self._preparation.stop()
        self._free_all()
        self._analyses.retain([])
        with contextlib.suppress(CulensError), self._device.current():
            self._queue.kept.close()

    def _cut(self, pixels: Any, region: Region) -> Any:
        return layout.cut(self._device, pixels, region)

    def _attempt(
        self, plans: Sequence[Plan], shown: Shown | None, work: Callable[[], Value]
    ) -> Value:
        cache, outline = self._cache, (plans[0][0].key, len(plans[0]))
        # It runs in the middle of a step, whose analysis its rehearsals must not touch.
        self._queue.before_compiling = lambda: contextvars.Context().run(
            self._compile, plans, shown
        )
        cache.budget = 0 if self._lean_frames else BUDGET_BYTES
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

    def _compile(self, plans: Sequence[Plan], shown: Shown | None) -> None:
        # A kernel that does not compile raises at its own launch, which knows its filter.
        with contextlib.suppress(CulensError):
            due = (plan for plan in plans if shown or not self._runner.has_full(plan))
            needed = (variants_of(self._cache.pending(plan), shown) for plan in due)
            self._queue.library.load_fastest_build(chain.from_iterable(needed))

    def _reserve_prepared_memory(self) -> None:
        wanted = self._preparation.working_bytes
        if wanted is not None and wanted != self._arena_bytes:
            self._arena_bytes = wanted
            with contextlib.suppress(NotEnoughMemoryError):
                self._queue.arena.resize(wanted)
                if self._may_analyse:
                    self._queue.kept.add_spare()

    def _free_all(self) -> None:
        self._runner.cache.clear()
        self._arena_bytes = None
        with contextlib.suppress(CulensError), self._device.current():
            self._queue.free_all()


def _results_of(runner: Runner, plans: Sequence[Plan]) -> list[FullResult]:
    return [DeviceResult(each, runner.queue, runner.full_surface(each)) for each in plans]


class DeviceResult(FullResult):
    def __init__(self, plan: Plan, queue: Queue, surface: Surface) -> None:
        super().__init__(plan)
        self._queue, self._surface = queue, surface

    def write_scope(self, scope: Scope, traits: Traits, shown: ValueRange, target: Memory) -> None:
        with self._writing(target) as address:
            vertices = Buffer("float4", address)
            vertices_on_cuda(self._queue, scope, self._surface, traits, shown, vertices)

    def read_native(self, region: Region) -> Array:
        with self._queue.device.current():
            traits = self.traits.in_tile(self._held)
            return layout.read_region(self._queue, self._surface, traits, region)

    def differences(self, reference: FullResult) -> Differences:
        with self._working():
            sums = self._read(self._compare(reference, "absolute"))
        return Differences.of(sums, self.pair_with(reference))

    def score(self, reference: FullResult, name: Map) -> float:
        with self._working():
            totals, counts, *_ = self._read(self._compare(reference, name)).T
        return float(totals.sum() / counts.sum())

    def write_map(
        self, reference: FullResult, name: Map, target: Memory, channel: int = -1
    ) -> None:
        with self._writing(target) as address:
            plane = Surface(address, self.traits.size, "float", 1, raw=True)
            self._compare(reference, name, plane, channel)

    def survey(self) -> Survey:
        with self._working() as queue:
            return self._survey_of(on_cuda.survey(queue, self._surface, self.traits))

    def paint(self, reference: FullResult | None, painting: Painting, sink: Screen) -> ValueRange:
        queue = self._queue
        with self._writing(sink.memory) as address:
            plane, ends = queue.scratch(self.traits.size, 1), painting.ends
            if reference and painting.error:
                self._compare(reference, painting.error, plane, painting.channel)
            else:
                sums = on_cuda.survey(queue, self._surface, self.traits, plane)
                ends = ends or self._survey_of(sums).ends
            assert ends
            screen = Surface(address, sink.size, "uchar4", 4, raw=True)
            on_cuda.paint(queue, plane, painting._replace(ends=ends), screen)
            if sink.on_device:
                halve_frame(queue, sink)
        return ends

    @contextlib.contextmanager
    def _working(self) -> Iterator[Queue]:
        with self._queue.device.current():
            self._queue.arena.start_step()
            yield self._queue

    @contextlib.contextmanager
    def _writing(self, target: Memory) -> Iterator[int]:
        """Gives the address at which kernels fill the target, even one on the host."""
        with self._working() as queue:
            address = target.address if target.on_device else queue.arena.take(target.byte_count)
            yield address
            if not target.on_device:
                queue.device.download(target.host_array(np.uint8), address, queue.stream)
            queue.stream.synchronize()

    def _compare(
        self, reference: FullResult, name: Map, plane: Surface | None = None, channel: int = -1
    ) -> on_cuda.Sums:
        assert isinstance(reference, DeviceResult)
        pair, surfaces = self.pair_with(reference, channel), (reference._surface, self._surface)
        if name == "flip" and any(pair.may_be_hdr):
            sums, luminances = on_cuda.survey_light(self._queue, pair, *surfaces)
            brightest, most = self._read(sums)[:, 2:].max(axis=0)
            pair = pair.exposed(brightest, most, self._read(luminances, 1))
        return on_cuda.compare(self._queue, pair, *surfaces, name, plane)

    def _read(self, sums: on_cuda.Sums, width: int = 4) -> Array:
        return self._queue.read(sums[0].address, (sums[1], width), np.float32).astype(float)

    def _survey_of(self, sums: on_cuda.Sums) -> Survey:
        rows = self._read(sums)
        (nans, infinities), (high, negated) = rows[:, :2].sum(axis=0), rows[:, 2:].max(axis=0)
        return Survey(float(-negated), float(high), int(nans), int(infinities))
