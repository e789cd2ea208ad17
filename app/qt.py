"""The canvas as a widget for other PySide6 programs."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from culens.api.applying import EngineChoice
from culens.edit.edit import AnyStep, as_edit
from culens.edit.step import Stack
from culens.engine.choice import ENGINES
from culens.model.image import Layout
from culens.render.arrays import Order, check_choice
from culens.render.live import LiveSource
from culens.ui.canvas.widget import Canvas
from culens.ui.widgets import column

__all__ = ["Viewer"]


class Viewer(QWidget):
    """Shows arrays through a stack, with pan and zoom. No method waits for a filter."""

    drawn = Signal()
    failed = Signal(str)  # the last picture stays
    _arrived = Signal()

    def __init__(
        self,
        parent: QWidget | None = None,
        *,
        engine: EngineChoice = "auto",
        layout: Layout = "hwc",
        order: Order = "rgb",
    ) -> None:
        check_choice("engine", engine, ENGINES)
        source = LiveSource(layout, order)
        super().__init__(parent)
        self._source, self._canvas = source, Canvas(engine)
        self._stack: Stack = ()
        self._arrived.connect(self._show)
        source.arrived = self._arrived.emit
        column(self._canvas, parent=self)
        self._canvas.drawn.connect(self.drawn)
        self._canvas.failed.connect(self.failed)

    def set_image(self, image: Any) -> None:
        """Shows a copy of whatever `culens.show` takes. Safe on any thread."""
        self._source.push(image)

    def set_steps(self, *steps: AnyStep | Sequence[AnyStep]) -> None:
        self._stack = as_edit(steps).steps
        self._show()

    def fit(self) -> None:
        self._canvas.fit()

    def set_zoom(self, zoom: float) -> None:
        """1 is one device pixel to a pixel of the result."""
        self._canvas.zoom_to(zoom)

    def _show(self) -> None:
        if len(self._source):
            self._canvas.set_content(self._source, self._stack, time=self._source.take())
