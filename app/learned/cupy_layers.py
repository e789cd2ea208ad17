"""The same operations on CuPy arrays. Each is one launch, as launches take most of the time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

import cupy
import cupyx
import numpy as np
from cupy.cuda.compiler import CompileException

from culens.engine.cuda.device import Device
from culens.learned.layers import Activation, Layers, Tensor
from culens.model.errors import CudaError
from culens.model.samples import FLOAT32, Array

_SOURCE = Path(__file__).with_suffix(".cu").read_text("utf-8")
_KERNELS = {name: cupy.RawKernel(_SOURCE, name) for name in ("biased", "normalise", "softmax")}
_ACTIVATIONS = get_args(Activation)
_BLOCK, _WARP = 256, 32


class CupyLayers(Layers):
    xp = cupy
    most_floats = 2**24

    def __init__(self, device: Device) -> None:
        """The memory and the stream are its own, so a program's use of CuPy stays as it was."""
        self._device, self._pool, self._stream = device, cupy.cuda.MemoryPool(), None

    @contextmanager
    def current(self) -> Iterator[None]:
        """Raises CudaError, also where CuPy's libraries are missing or the card is full."""
        try:
            with self._device.current(), cupy.cuda.Device(self._device.ordinal):
                stream = self._stream = self._stream or cupy.cuda.Stream(non_blocking=True)
                with stream, cupy.cuda.using_allocator(self._pool.malloc):
                    yield
        except (RuntimeError, MemoryError, ImportError, OSError, CompileException) as error:
            raise CudaError(f"CuPy failed: {error}") from None

    def free(self) -> None:
        with self.current():
            self._pool.free_all_blocks()

    @staticmethod
    def staging(count: int) -> Array:
        pinned: Array = cupyx.empty_pinned(count, FLOAT32)
        return pinned

    def given(self, values: Array) -> Tensor:
        result = cupy.empty(values.shape, values.dtype)
        result.set(values, stream=self._stream)
        return result

    def taken(self, values: Tensor) -> Array:
        return np.asarray(values.get())

    def mapped(self, function: Callable[[Tensor], Tensor], items: Tensor, floats: int) -> Tensor:
        count = max(1, self.most_floats // floats)
        parts = [function(items[start : start + count]) for start in range(0, len(items), count)]
        return cupy.concatenate(parts) if len(parts) > 1 else parts[0]

    def biased(self, values: Tensor, bias: Tensor, activation: Activation) -> Tensor:
        kind = _ACTIVATIONS.index(activation)
        _launch("biased", values.size, values, bias, values.size, bias.size, kind)
        return values

    def norm(self, values: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        values, result = cupy.ascontiguousarray(values), cupy.empty(values.shape, FLOAT32)
        rows = values.size // weight.size
        sizes = rows, weight.size, np.float32(epsilon)
        _launch("normalise", rows * _WARP, values, result, weight, bias, *sizes)
        return result

    def softmax(self, values: Tensor, scale: float) -> Tensor:
        rows = values.size // values.shape[-1]
        _launch("softmax", rows * _WARP, values, rows, values.shape[-1], np.float32(scale))
        return values


def _launch(name: str, threads: int, *arguments: object) -> None:
    _KERNELS[name]((-(-threads // _BLOCK),), (_BLOCK,), arguments)
