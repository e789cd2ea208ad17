"""Chooses the engine."""

from culens.engine.base import Engine
from culens.engine.cpu import CpuEngine
from culens.engine.cuda import driver
from culens.engine.cuda.engine import CudaEngine
from culens.engine.plan import Stage
from culens.errors import CudaError, NotEnoughMemoryError
from culens.filters.custom.family import CustomFilter
from culens.samples import Array, DType

ENGINES = ("auto", "cuda", "cpu")


class _CudaWithFallback(CudaEngine):
    """Exports on the CPU what the card cannot. Its renderers raise, since their route differs."""

    def _render(self, pixels: Array, stages: list[Stage], dtype: DType) -> Array:
        try:
            return super()._render(pixels, stages, dtype)
        except (CudaError, NotEnoughMemoryError) as error:
            if any(stage.step and isinstance(stage.step.filter, CustomFilter) for stage in stages):
                raise
            self.notice = _fallback_notice(error)
        return CpuEngine()._render(pixels, stages, dtype)


def open_engine(choice: str = "auto", card: int | None = None) -> Engine:
    """Cheap after the first call. `cuda` raises CudaError where `auto` would fall back."""
    if choice == "cpu":
        return CpuEngine()
    if choice == "cuda":
        return CudaEngine(driver.open_device(card))
    try:
        return _CudaWithFallback(driver.open_device(card))
    except CudaError as error:
        return CpuEngine(_fallback_notice(error))


def _fallback_notice(error: Exception) -> str:
    return f"Using the CPU engine: {error}"
