"""Leaves custom filters out of the picture without CUDA, and switches off one that crashes."""

from culens.edit.step import Stack
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import CudaEngine
from culens.session.custom import without_custom
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas

_TOPIC = "needs CUDA"


class CustomFilterFallback:
    def __init__(self, document: Document, canvas: Canvas) -> None:
        self._document, self._canvas = document, canvas
        self._device: Device | None = None
        self._left_out: list[str] = []
        canvas.context_lost.connect(lambda _: self._switch_off_culprit())

    def runnable(self, stack: Stack) -> Stack:
        engine, shown = self._canvas.engine, stack
        if isinstance(engine, CudaEngine):
            self._device = engine.device
        elif engine:
            shown = without_custom(stack)
        left_out = [a.filter.name for a, b in zip(stack, shown, strict=True) if a is not b]
        if left_out != self._left_out:
            self._left_out = left_out
            self._document.settled.emit(_TOPIC)
            if left_out and engine:
                self._document.complain(
                    f"Kept in the stack, but left out of the picture: {left_out[0]} needs CUDA. "
                    f"{engine.notice or 'This window was started with the CPU engine'}.",
                    _TOPIC,
                )
        return shown if left_out else stack

    def _switch_off_culprit(self) -> None:
        """The change is saved, so that a restart does not run the crashing kernel again."""
        if self._device and self._device.culprit:
            editor = self._document.editor
            editor.end_drag()
            self._document.pin.amend(
                editor.edit.with_steps(without_custom(editor.stack, self._device.culprit)),
                "Switch Off",
            )
            self._document.complain(f"{self._device.lost}. The step is switched off.", "engine")
