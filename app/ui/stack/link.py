"""How a card's controls reach their step and the canvas."""

import dataclasses
from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from culens.edit.step import Step
from culens.filters.framework.traits import Traits
from culens.model.errors import UsageError
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas


class StepLink:
    def __init__(self, document: Document, canvas: Canvas) -> None:
        self.document, self.editor, self.canvas = document, document.editor, canvas
        self.index: int | None = None  # None once the step has left the stack
        self.traits: Traits | None = None  # of the step's input

    @property
    def step(self) -> Step | None:
        stack = self.editor.stack
        return stack[self.index] if self.index is not None and self.index < len(stack) else None

    def read(self, step: Step, name: str) -> Any:
        return step.opacity if name == "opacity" else step.filter.values()[name]

    def set(self, **values: Any) -> None:
        if self.index is not None:
            self.editor.set_values(self.index, **values)

    def set_mix(self, **values: Any) -> None:
        if self.index is not None:
            self.editor.set_mix(self.index, **values)

    def drag(self, **values: Any) -> None:
        """Without values it only begins the drag."""
        if self.index is not None and not self.editor.dragging:
            self.editor.begin_drag()
        if values:
            self.set(**values)

    def release(self) -> None:
        self.editor.finish_drag()

    def refuse(self, reason: str) -> None:
        self.editor.refused.emit(reason)


class ValueLink(StepLink):
    """For the controls of a frozen value inside a step, or of a tool's settings."""

    def __init__(self, step: StepLink, get: Callable[[], Any], put: Callable[[Any], None]) -> None:
        super().__init__(step.document, step.canvas)
        self._step, self._get, self._put = step, get, put

    def read(self, step: Step, name: str) -> Any:
        return getattr(self._get(), name)

    def set(self, **values: Any) -> None:
        if self._step.index is not None:
            try:
                self._put(dataclasses.replace(self._get(), **values))
            except UsageError as error:
                self.refuse(str(error))

    def drag(self, **values: Any) -> None:
        self._step.drag()
        self.set(**values)


class Control(QWidget):
    """Asks its link for changes, and shows only what the document has accepted."""

    link: StepLink

    def refresh(self) -> None:
        if step := self.link.step:
            self.show_step(step)

    def show_step(self, step: Step) -> None:
        """Runs on each frame of a drag, so it does nothing where its value is the same."""
