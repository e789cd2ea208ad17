"""Chooses the engine."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from culens.engine.base import Engine, FullResult, Output, Value
from culens.engine.cpu import CpuEngine
from culens.engine.cuda import driver
from culens.engine.cuda.engine import CudaEngine
from culens.engine.node import Apply, Plan
from culens.engine.sinks import Sink
from culens.filters.custom.family import CustomFilter
from culens.model.errors import CudaError, NotEnoughMemoryError

ENGINES = ("auto", "cuda", "cpu")


class _CudaWithFallback(CudaEngine):
    """Exports on the CPU what the card cannot. Its evaluators raise, since their route differs."""

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        try:
            return super().evaluate(plan, sink)
        except (CudaError, NotEnoughMemoryError) as error:
            filters = (node.operation.filter for node in plan if isinstance(node.operation, Apply))
            if any(isinstance(filter, CustomFilter) for filter in filters):
                raise
            self.notice = fallback_notice(error)
        return CpuEngine().evaluate(plan, sink)

    def ask(self, plans: Sequence[Plan], question: Callable[[list[FullResult]], Value]) -> Value:
        try:
            return super().ask(plans, question)
        except (CudaError, NotEnoughMemoryError) as error:
            self.notice = fallback_notice(error)
        return CpuEngine().ask(plans, question)


def open_engine(choice: str = "auto", card: int | None = None) -> Engine:
    """Cheap after the first call. `cuda` raises CudaError where `auto` would fall back."""
    if choice == "cpu":
        return CpuEngine()
    if choice == "cuda":
        return CudaEngine(driver.open_device(card))
    try:
        return _CudaWithFallback(driver.open_device(card))
    except CudaError as error:
        return CpuEngine(fallback_notice(error))


def start_engine(choice: str) -> Future[Engine]:
    """CUDA takes up to seconds to start, in which a file can be decoded or a window built."""
    pool = ThreadPoolExecutor(1, "culens-engine")
    started = pool.submit(open_engine, choice)
    pool.shutdown(wait=False)
    return started


def fallback_notice(error: object) -> str:
    return f"Using the CPU engine: {error}"
