"""How a card's controls reach their step and the canvas."""

import dataclasses
from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from culens.edit.keys import Keys
from culens.edit.moving import step_with_keys
from culens.edit.step import Stack, Step, keyable, values_at
from culens.filters.framework.traits import Traits
from culens.model.errors import UsageError
from culens.model.placement import Region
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

    @property
    def time(self) -> float:
        return self.editor.time or 0

    def place(self) -> tuple[Stack, int]:
        """The stack with the step in it, and where that is."""
        return self.editor.stack, self.index or 0

    def read(self, step: Step, name: str) -> Any:
        if name in step.keys:
            return values_at(step, self.time)[name]
        return step.opacity if name == "opacity" else step.filter.values()[name]

    def keys_for(self, name: str) -> Keys | None:
        """Those among which it may have its own. None if it can have none."""
        step = self.step
        return step.keys if step and name in keyable(type(step.filter)) else None

    def toggle_key(self, name: str) -> None:
        """At the frame that is shown. A crop's sides get their keys together."""
        self.editor.end_drag()
        self.editor.timed.emit()
        stack, at = self.place()
        step, time = stack[at], self.time
        values = {name: self.read(step, name)}
        if step.filter.name == "crop" and self.traits:
            region = Region(*(self.read(step, side) for side in Region._fields))
            values |= (region.within(self.traits.size) or region)._asdict()
        label = "Delete the Key" if step.keys.has_key(name, time) else "Set a Key"
        step = step_with_keys(step, step.keys.toggled(time, values), time)
        self.editor.set_stack((*stack[:at], step, *stack[at + 1 :]), label)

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
