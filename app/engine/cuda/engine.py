"""The CUDA engine."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence

from culens.engine.base import Engine, Evaluator, FullResult, Output, Value
from culens.engine.cuda.device import Device
from culens.engine.cuda.evaluator import CudaEvaluator
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.result import DeviceResult
from culens.engine.cuda.runner import Runner
from culens.engine.node import Plan
from culens.engine.sinks import Sink
from culens.errors import CulensError

_sharing = threading.RLock()  # a plan may read back pixels that live on a card


class CudaEngine(Engine):
    name = "cuda"

    def __init__(self, device: Device) -> None:
        self.device = device
        self.description = device.name

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        with shared_queue(self.device):
            runner = _runner_of(self.device)
            try:
                return runner.fill(plan, sink)
            finally:
                runner.cache.clear()

    def ask(self, plans: Sequence[Plan], question: Callable[[list[FullResult]], Value]) -> Value:
        with shared_queue(self.device) as queue:
            runner = _runner_of(self.device)
            try:
                return question(
                    [DeviceResult(each, queue, runner.full_surface(each)) for each in plans]
                )
            finally:
                runner.cache.clear()

    def evaluator(self) -> Evaluator:
        return CudaEvaluator(self.device)

    def free_memory(self) -> None:
        with contextlib.suppress(CulensError), shared_queue(self.device) as queue:
            queue.free_all()


@contextlib.contextmanager
def shared_queue(device: Device) -> Iterator[Queue]:
    """The queue for work outside the window, with the device current, to one thread at a time."""
    with _sharing:
        try:
            with device.current():
                queue = _runner_of(device).queue
                queue.start_frame()
                yield queue
        except BaseException:
            # Work that was cut short has not given its images back.
            with contextlib.suppress(CulensError), device.current():
                _runner_of(device).queue.free_all()
            raise


@functools.cache
def _runner_of(device: Device) -> Runner:
    return Runner(Queue(device))
