"""The CUDA engine."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from culens.engine.base import Engine, Evaluator, FullResult, Output, Value
from culens.engine.cuda.device import Device
from culens.engine.cuda.evaluator import CudaEvaluator
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.result import results_of
from culens.engine.cuda.runner import Runner
from culens.engine.node import Plan
from culens.engine.sinks import Sink
from culens.model.errors import CulensError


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
        self.queue, self._runner = runner.queue, runner

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        output = self._runner.run_or_tile([plan], lambda: self._runner.fill(plan, sink))
        self._runner.cache.clear()
        return output


class _Runners:
    """Lends a runner for work outside the window, with the device current, to one thread at a time.

    Work inside that work, such as a Python filter that calls `culens.apply`, gets another.
    """

    def __init__(self, device: Device) -> None:
        self._device, self._lock = device, threading.RLock()
        self._runners: list[Runner] = []
        self._depth = 0

    @contextlib.contextmanager
    def lend(self) -> Iterator[Runner]:
        with self._lock:
            depth = self._depth
            try:
                with self._device.current():
                    if depth == len(self._runners):
                        self._runners.append(Runner(Queue(self._device)))
                    runner, self._depth = self._runners[depth], depth + 1
                    runner.queue.start_frame()
                    try:
                        yield runner
                    finally:
                        runner.cache.clear()
            except BaseException:
                # Work that was cut short has not given its images back.
                with contextlib.suppress(CulensError, IndexError), self._device.current():
                    self._runners[depth].queue.free_all()
                raise
            finally:
                self._depth = depth


def shared_runner(device: Device) -> AbstractContextManager[Runner]:
    return _runners_of(device).lend()


@contextlib.contextmanager
def shared_queue(device: Device) -> Iterator[Queue]:
    with shared_runner(device) as runner:
        yield runner.queue


_runners_of = functools.cache(_Runners)
