"""What `culens.show` returns, whether its picture is in a window or in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from culens.edit.edit import AnyStep, Edit, FlatEdit, as_edit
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
    def steps(self) -> FlatEdit:
        """The stack as it is now, or as it was when the window closed."""
        return self._edit().flat()

    @steps.setter
    def steps(self, steps: AnyStep | Sequence[AnyStep]) -> None:
        self._set_edit(as_edit([steps]))

    def result(self) -> Any:
        """The newest image through `steps`, of the kind, type and layout that it was given in."""
        engine, stack = open_engine(self._engine), self._edit().steps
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
    def _edit(self) -> Edit: ...

    @abstractmethod
    def _set_edit(self, edit: Edit) -> None: ...
