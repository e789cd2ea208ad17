"""How a card's controls reach their step."""

from typing import Any

from PySide6.QtWidgets import QWidget

from culens.document.document import Document
from culens.filters.framework.traits import Traits
from culens.stack import Step


class StepLink:
    def __init__(self, document: Document) -> None:
        self.document, self.editor = document, document.editor
        self.index: int | None = None  # None once the step has left the stack
        self.traits: Traits | None = None  # of the step's input

    def set(self, **values: Any) -> None:
        if self.index is not None:
            self.editor.set_values(self.index, **values)

    def drag(self, **values: Any) -> None:
        if self.index is not None and not self.editor.dragging:
            self.editor.begin_drag()
        self.set(**values)

    def release(self) -> None:
        self.editor.end_drag()

    def refuse(self, reason: str) -> None:
        self.editor.refused.emit(reason)


class Control(QWidget):
    """Asks its link for changes, and shows only what the document has accepted."""

    def show_step(self, step: Step) -> None:
        """Runs on each frame of a drag, so it does nothing where its value is the same."""
        raise NotImplementedError
