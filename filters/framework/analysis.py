"""Lets a filter that measures the whole picture run in a tile, on what a whole run has measured."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from culens.filters.framework.gpu import Gpu

Value = TypeVar("Value")


class Analysis:
    """What a step has measured, in the order of its calls to `analysed`."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.addresses: list[int] = []  # of the card's memory that they hold


_current: ContextVar[Analysis | Iterator[Any] | None] = ContextVar("analysis", default=None)


@contextmanager
def analysing(analysis: Analysis, in_tile: bool) -> Iterator[None]:
    """Around a step. A whole run fills the analysis, and a tile reads it."""
    token = _current.set(iter(analysis.values) if in_tile else analysis)
    try:
        yield
    finally:
        _current.reset(token)


def analysed(measure: Callable[[], Value], gpu: Gpu | None = None) -> Value:
    """What `measure` gives on the whole picture. A tile gets that without the call.

    Each run must make the same calls. Memory that `measure` takes from `gpu` is kept too.
    """
    if (current := _current.get()) is None:
        return measure()
    if not isinstance(current, Analysis):
        return cast(Value, next(current))
    with gpu.keeping(current.addresses) if gpu else nullcontext():
        current.values.append(value := measure())
    return value


def analysed_on_demand(measure: Callable[[], Value]) -> Callable[[], Value]:
    """The same on the CPU, for what a whole run can do without."""
    return analysed(lambda: functools.cache(measure))
