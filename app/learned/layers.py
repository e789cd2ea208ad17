"""The few operations that a network is written in, on NumPy arrays of float32."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from culens.filters.framework.strips import fill_rows
from culens.model.samples import FLOAT32, Array

Tensor = Any  # a NumPy or a CuPy array
Activation = Literal["none", "relu", "gelu"]

# A network takes all the cores, or much of the card's memory.
ONE_AT_A_TIME = threading.RLock()


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class Layers:
    """An operation may overwrite the array that it is given first, unless it is `norm`."""

    xp: Any = np
    most_floats = 2**19  # in a temporary array, so that it stays in the cache

    @contextmanager
    def current(self) -> Iterator[None]:
        """Goes round all work on its arrays."""
        # The parts share the cores. Threads of BLAS's own would spin, and starve them.
        with ONE_AT_A_TIME, _thread_pools().limit(limits=1, user_api="blas"):
            yield

    def free(self) -> None:
        """Gives back the memory of all arrays that are no longer held."""

    @staticmethod
    def staging(count: int) -> Array:
        """Floats on the host, from which `given` is quickest."""
        return np.empty(count, FLOAT32)

    def given(self, values: Array) -> Tensor:
        return values

    def repeated(
        self, key: Hashable, function: Callable[..., Sequence[Tensor]], *inputs: Array
    ) -> Sequence[Array]:
        """From the host and back. With equal keys and shapes, the function must do the same."""
        return function(*inputs)

    def product(self, first: Tensor, second: Tensor) -> Tensor:
        return first @ second

    def mapped(self, function: Callable[[Tensor], Tensor], items: Tensor, floats: int) -> Tensor:
        """`function` of a few items at a time. It needs so many floats for each."""
        count = max(1, self.most_floats // floats)
        return fill_rows(len(items), count, lambda start, end: function(items[start:end]))

    def biased(self, values: Tensor, bias: Tensor, activation: Activation) -> Tensor:
        """The bias has the shape of the last axes."""
        values += bias
        if activation == "relu":
            np.maximum(values, 0, out=values)
        elif activation == "gelu":
            # Within 3e-5 of the exact form, whose erf takes five times as long.
            square = np.minimum(values * values, 50)
            gate = ((-3.51517e-4 * square + 0.0370056) * square + 0.797508) * values
            values *= np.tanh(gate, out=gate) * 0.5 + 0.5
        return values

    def norm(self, values: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        """Over the last axis."""
        centred = values - values.mean(axis=-1, keepdims=True)
        variance = np.vecdot(centred, centred)[..., None] / values.shape[-1]
        centred *= (variance + epsilon) ** -0.5
        centred *= weight
        centred += bias
        return centred

    def softmax(self, values: Tensor, scale: float) -> Tensor:
        """Of the values times `scale`, over the last axis."""
        values -= values.max(axis=-1, keepdims=True)
        values *= scale
        # Any smaller result would slow the next product, as a subnormal number.
        np.exp(np.maximum(values, -50, out=values), out=values)
        values /= values.sum(axis=-1, keepdims=True)
        return values
