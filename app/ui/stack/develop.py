"""Develop, Auto and Straighten, which each set ordinary steps."""

from dataclasses import replace

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from culens.edit.edit import Edit
from culens.edit.step import Stack, Step
from culens.filters.geometry.rotate import Rotate
from culens.filters.tone.exposure import Exposure
from culens.filters.tone.tone import Tone
from culens.library import develop
from culens.render.probes import ToneProposal
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.cards import Cards
from culens.ui.widgets import configure_action


class DevelopActions(QObject):
    def __init__(self, document: Document, canvas: Canvas, cards: Cards) -> None:
        super().__init__(cards)
        self._document, self._editor = document, document.editor
        self._canvas, self._cards = canvas, cards
        self.all = [QAction(text, self) for text in ("De&velop", "&Auto", "Strai&ghten")]
        calls = self._develop, self._ask, self._straighten
        for action, call, key in zip(self.all, calls, ("Ctrl+D", "Ctrl+U", "L"), strict=True):
            configure_action(action, key)
            action.triggered.connect(call)
        document.image_changed.connect(self._on_image_changed)
        self._on_image_changed()

    def _on_image_changed(self) -> None:
        self._canvas.pipeline.watch(self._propose, None)
        for action in self.all:
            action.setEnabled(self._document.image is not None and not self._document.is_preview)

    def _develop(self) -> None:
        usual, own = develop.usual_edit(self._document.is_raw_file), self._editor.edit
        stack = develop.with_steps(own.steps, usual.steps)
        self._set(Edit(stack, own.source or usual.source), "Develop")

    def _with_both(self) -> tuple[Stack, int, int]:
        stack = develop.with_steps(self._editor.stack, (Step(Exposure()), Step(Tone())))
        return stack, develop.index_of(stack, Exposure) or 0, develop.index_of(stack, Tone) or 0

    def _ask(self) -> None:
        stack, exposure, _ = self._with_both()
        is_tone_mapped = any(step.enabled and step.filter.name == "tone_map" for step in stack)
        self._canvas.pipeline.watch(self._propose, ToneProposal(stack[:exposure], is_tone_mapped))

    def _propose(self, values: dict[str, float] | None) -> None:
        self._canvas.pipeline.watch(self._propose, None)
        if values:
            (stack, exposure, tone), values = self._with_both(), dict(values)
            made = {exposure: Exposure(stops=values.pop("stops")), tone: Tone(**values)}
            steps = (
                replace(step, filter=made[at], enabled=True) if at in made else step
                for at, step in enumerate(stack)
            )
            self._set(self._editor.edit.with_steps(steps), "Auto")

    def _straighten(self) -> None:
        if (index := develop.index_of(self._editor.stack, Rotate)) is None:
            self._editor.add(Rotate(degrees=0, fit="crop"))
            index = len(self._editor.stack) - 1
        self._cards.start_tool(index)

    def _set(self, edit: Edit, label: str) -> None:
        self._editor.end_drag()
        self._editor.set_edit(edit, label)
