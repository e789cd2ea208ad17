"""The CUDA engine."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from culens.engine.base import Engine
from culens.engine.cuda import layout
from culens.engine.cuda.device import Device
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.renderer import CudaRenderer
from culens.engine.cuda.stages import run_stages
from culens.engine.plan import Stage
from culens.errors import CulensError
from culens.samples import Array, DType

_exporting = threading.Lock()


class CudaEngine(Engine):
    name = "cuda"

    def __init__(self, device: Device) -> None:
        self.device = device
        self.description = device.name

    def renderer(self) -> CudaRenderer:
        return CudaRenderer(self.device)

    def free_memory(self) -> None:
        with contextlib.suppress(CulensError), shared_queue(self.device) as queue:
            queue.free_all()

    def _render(self, pixels: Array, stages: list[Stage], dtype: DType) -> Array:
        with shared_queue(self.device) as queue:
            source = layout.upload(queue, pixels, stages[0].traits)
            target = queue.image(stages[-1].result, dtype)
            run_stages(queue, stages, source, target)
            queue.release(source)
            result = layout.download(queue, target, stages[-1].result, dtype)
            queue.release(target)
            return result


@contextlib.contextmanager
def shared_queue(device: Device) -> Iterator[Queue]:
    """The queue for work outside the window, with the device current, to one thread at a time."""
    with _exporting:
        try:
            with device.current():
                queue = _queue_of(device)
                queue.pool.start_frame()
                yield queue
        except BaseException:
            # Work that was cut short has not given its images back.
            with contextlib.suppress(CulensError), device.current():
                _queue_of(device).free_all()
            raise


@functools.cache
def _queue_of(device: Device) -> Queue:
    return Queue(device)
