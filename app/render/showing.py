"""What `culens.show` returns, whether its picture is in a window or in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from culens.edit.step import AnyStep, Stack, Step, as_stack
from culens.engine.choice import open_engine
from culens.render.live import LiveSource
from culens.render.renderer import render_image
from culens.render.sources import Still


class Showing(ABC):
    """Only `update` and `is_open` are for other threads."""

    def __init__(self, source: LiveSource, engine: str) -> None:
        self._source, self._engine, self._is_open = source, engine, True

    @property
    def is_open(self) -> bool:
        return self._is_open

    @property
    def steps(self) -> tuple[Step, ...]:
        """The stack as it is now, or as it was when the window closed."""
        return self._stack()

    @steps.setter
    def steps(self, steps: AnyStep | Sequence[AnyStep]) -> None:
        self._set_stack(as_stack([steps]))

    def result(self) -> Any:
        """The newest image through `steps`, of the kind, type and layout that it was given in."""
        engine, stack = open_engine(self._engine), self.steps
        return self._source.as_given(lambda image: render_image(engine, Still(image), stack))

    @abstractmethod
    def update(self, array: Any) -> None:
        """Shows a copy of the array, which may change once this returns. Keeps the window alive.

        It does nothing after the window has closed.
        """

    @abstractmethod
    def wait(self) -> None:
        """Returns when the window has closed."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _stack(self) -> Stack: ...

    @abstractmethod
    def _set_stack(self, stack: Stack) -> None: ...
