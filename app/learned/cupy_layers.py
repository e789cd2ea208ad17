"""The same operations on CuPy arrays. Each is one launch, as launches take most of the time."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import cupy
import cupyx
import numpy as np
from cupy.cuda.compiler import CompileException

from culens.engine.cuda.device import Device
from culens.learned.layers import Activation, Layers, Tensor
from culens.model.errors import CudaError
from culens.model.samples import FLOAT32, Array

_SOURCE = Path(__file__).with_suffix(".cu").read_text("utf-8")
_NAMES = "biased", "normalise", "softmax", "thin_product", "tiled_product"
_KERNELS = {name: cupy.RawKernel(_SOURCE, name) for name in _NAMES}
_ACTIVATIONS = get_args(Activation)
_BLOCK, _WARP, _TILE = 256, 32, 64
_CALLS_BEFORE_A_GRAPH = 2


class CupyLayers(Layers):
    xp = cupy
    most_floats = 2**24

    def __init__(self, device: Device) -> None:
        """The memory and the stream are its own, so a program's use of CuPy stays as it was."""
        self._device, self._pool, self._stream = device, cupy.cuda.MemoryPool(), None
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[Any, list[Tensor], Sequence[Tensor]]] = {}
        self._is_repeating = False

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
            self._graphs.clear()
            self._pool.free_all_blocks()

    @staticmethod
    def staging(count: int) -> Array:
        pinned: Array = cupyx.empty_pinned(count, FLOAT32)
        return pinned

    def given(self, values: Array) -> Tensor:
        result = cupy.empty(values.shape, values.dtype)
        result.set(values, stream=self._stream)
        return result

    def repeated(
        self, key: Hashable, function: Callable[..., Sequence[Tensor]], *inputs: Array
    ) -> Sequence[Array]:
        """Soon it runs as a CUDA graph, whose temporary arrays lie in the pool's spare memory."""
        key = key, *(each.shape for each in inputs)
        self._calls[key] += 1
        self._is_repeating = True
        try:
            if self._calls[key] <= _CALLS_BEFORE_A_GRAPH:
                return [each.get() for each in function(*map(self.given, inputs))]
            if key not in self._graphs:
                self._graphs[key] = self._captured(function, [*map(self.given, inputs)])
        finally:
            self._is_repeating = False
        graph, places, results = self._graphs[key]
        for place, values in zip(places, inputs, strict=True):
            place.set(values, stream=self._stream)
        graph.launch(self._stream)
        return [each.get() for each in results]

    def product(self, first: Tensor, second: Tensor) -> Tensor:
        """CuPy cannot put cuBLAS into a graph. Ours take two matrices, or two equal stacks."""
        if not self._is_repeating:
            return first @ second
        (rows, depth), columns = first.shape[-2:], second.shape[-1]
        result = cupy.empty((*first.shape[:-1], columns), FLOAT32)
        name, grid = "tiled_product", (-(-columns // _TILE), -(-rows // _TILE))
        if rows < _TILE < depth:
            name, grid = "thin_product", (-(-columns * _WARP // _BLOCK), rows)
        arguments = *_strided(first), *_strided(second), result, rows, columns, depth
        _KERNELS[name]((*grid, result.size // (rows * columns)), (_BLOCK,), arguments)
        return result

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

    def _captured(
        self, function: Callable[..., Sequence[Tensor]], inputs: list[Tensor]
    ) -> tuple[Any, list[Tensor], Sequence[Tensor]]:
        stream = cupy.cuda.get_current_stream()
        with self._device.capturing:
            stream.begin_capture()
            try:
                results = function(*inputs)
            finally:
                graph = stream.end_capture()
        return graph, inputs, results


def _strided(matrices: Tensor) -> tuple[Tensor, int, int, int]:
    apart, down, across = (0, *matrices.strides)[-3:]
    return matrices, apart // 4, down // 4, across // 4


def _launch(name: str, threads: int, *arguments: object) -> None:
    _KERNELS[name]((-(-threads // _BLOCK),), (_BLOCK,), arguments)
