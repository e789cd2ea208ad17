"""The Colour Mixer's sliders in three tabs, and the picker that finds a band in the picture."""

import math
from collections.abc import Callable

from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QStackedLayout, QTabBar, QWidget

from culens.edit.step import Stack
from culens.filters.colour.color_mixer import ASPECTS, BANDS, ColorMixer, band_of
from culens.model.placement import Region
from culens.render.mask_probes import PickedRange, Stops
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.controls import NumberControl
from culens.ui.stack.link import StepLink
from culens.ui.stack.tools import ToolControl
from culens.ui.widgets import TAB_FOCUS, column, named

_REACH = 3  # pixels around the pointer
_WHOLE_SLIDER = 400  # the length of a drag on the screen


class BandTool(Tool):
    def __init__(
        self, canvas: Canvas, index: int, control_of: Callable[[str | None], NumberControl | None]
    ) -> None:
        super().__init__(canvas, index)
        self.band: str | None = None
        self._control_of = control_of
        self._grip: tuple[float, float | None] | None = None  # the pointer's y, and the position
        self._on_read(None)

    def shown(self, stack: Stack) -> Stack:
        return stack

    def close(self) -> None:
        self.canvas.pipeline.watch(self._on_read, None)
        self._control_of(None)

    def cursor(self, position: QPointF) -> Qt.CursorShape:
        return Qt.CursorShape.SizeVerCursor if self._grip else Qt.CursorShape.CrossCursor

    def hover(self) -> None:
        if self.pointer is not None and not self._grip:
            self._look_at(self.pointer)

    def press(self, position: QPointF) -> None:
        self._look_at(position)
        self._grip = position.y(), None

    def drag(self, position: QPointF, finished: bool) -> None:
        assert self._grip
        (y, start), control = self._grip, self._control_of(self.band)
        if control and position.y() != y:
            start = control.slider.position if start is None else start
            self._grip = y, start
            control.slider.drag_to(start + (y - position.y()) / _WHOLE_SLIDER)
        if finished:
            self._grip = None
            if control:
                control.link.release()

    def _look_at(self, position: QPointF) -> None:
        x, y = map(math.floor, self.image_point(position))
        region = Region(x - _REACH, y - _REACH, 2 * _REACH + 1, 2 * _REACH + 1)
        self.canvas.pipeline.watch(self._on_read, PickedRange(self.index, region, "hue"))

    def _on_read(self, stops: Stops | str | None) -> None:
        self.band = band_of((stops[1] + stops[2]) / 2) if isinstance(stops, tuple) else None
        self._control_of(self.band)
        start = f"{self.band.title()}: drag up or down" if self.band else "Point at a colour"
        self.hint = f"{start} · Esc ends"
        self.canvas.update()


class MixerControl(ToolControl):
    text, icon = "Pick in the Picture", "picker"

    def __init__(self, link: StepLink, canvas: Canvas) -> None:
        super().__init__(link, canvas)
        self.tabs, pages = QTabBar(drawBase=False, usesScrollButtons=False), QStackedLayout()
        named(self.tabs, "What the sliders change", focus=TAB_FOCUS)
        parameters = {parameter.name: parameter for parameter in ColorMixer.parameters}
        self.sliders = {
            f"{band}_{aspect}": NumberControl(
                parameters[f"{band}_{aspect}"], link, True, band.title()
            )
            for aspect in ASPECTS
            for band in BANDS
        }
        self.inner.update(self.sliders)
        for aspect in ASPECTS:
            self.tabs.addTab(aspect.title())
            rows = (self.sliders[f"{band}_{aspect}"] for band in BANDS)
            column(*rows, parent=(page := QWidget()), margins=(0, 2, 0, 0), spacing=2)
            pages.addWidget(page)
        self.tabs.currentChanged.connect(pages.setCurrentIndex)
        self.column.addWidget(self.tabs)
        self.column.addLayout(pages)

    def start(self, index: int) -> None:
        self.canvas.start_tool(BandTool(self.canvas, index, self._marked))

    def _marked(self, band: str | None) -> NumberControl | None:
        for name, control in self.sliders.items():
            control.slider.set_marked(name.startswith(f"{band}_"))
        return self.sliders.get(f"{band}_{ASPECTS[self.tabs.currentIndex()]}")
