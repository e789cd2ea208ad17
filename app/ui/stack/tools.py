"""Controls that hand the mouse on the canvas to a step: grey picker and colour mixer."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QPushButton, QStackedLayout, QTabBar, QWidget

from culens.engine.spaces import encoding_seen
from culens.filters.colour.color_mixer import ASPECTS, BANDS, ColorMixer, band_of
from culens.filters.colour.white_balance import WhiteBalance
from culens.model.image import range_of
from culens.model.placement import Region
from culens.model.samples import to_unit
from culens.render.mask_probes import PickedRange, Stops
from culens.render.probes import Reading, Values
from culens.ui import theme
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.controls import NumberControl
from culens.ui.stack.link import Control, StepLink
from culens.ui.widgets import TAB_FOCUS, column, named, on_click, row

_GREY_REACH, _BAND_REACH = 2, 3  # pixels around the pointer
_WHOLE_SLIDER = 400  # the length of a drag on the screen


class ToolControl(Control):
    text: str
    icon: str
    begins = False  # as soon as its step is added

    def __init__(self, link: StepLink) -> None:
        super().__init__()
        self.link, self.canvas = link, link.canvas
        self.inner: dict[str, Control] = {}  # the controls of parameters that it lays out itself
        self.button = on_click(QPushButton(theme.icon(self.icon), self.text), self._toggle)
        self.button.setCheckable(True)
        self.row = row(self.button)
        self.column = column(self.row, parent=self, margins=(0, 0, 0, 2))
        self.canvas.tool_ended.connect(self._on_ended)

    def start(self, index: int) -> None:
        raise NotImplementedError

    def _toggle(self) -> None:
        is_wanted = self.button.isChecked()
        self.canvas.end_tool()
        if is_wanted and self.link.index is not None and self.link.traits:
            self.start(self.link.index)
        self.button.setChecked(self.canvas.tool is not None)

    def _on_ended(self) -> None:
        self.button.setChecked(False)


def _around(point: tuple[float, float], reach: int) -> Region:
    x, y = map(math.floor, point)
    return Region(x - reach, y - reach, 2 * reach + 1, 2 * reach + 1)


class PickTool(Tool):
    hint = "Click something that should be grey · Esc ends"
    shows_input = True
    canvas: Canvas

    def close(self) -> None:
        self.canvas.pipeline.watch(self._on_read, None)

    def press(self, position: QPointF) -> None:
        point = self.image_point(position)
        if _around(point, 0).within(self.canvas.view.size):
            self.canvas.pipeline.watch(self._on_read, Values(_around(point, _GREY_REACH)))

    def _on_read(self, reading: Reading | None) -> None:
        image = self.canvas.pipeline.image
        if reading and image:
            colour = reading.result[..., : 1 if reading.result.shape[2] < 3 else 3]
            mean = np.nan_to_num(to_unit(colour, range_of(image)), posinf=1, neginf=0).mean((0, 1))
            self.canvas.picked.emit(self.index, tuple(np.broadcast_to(mean, 3).tolist()))
            self.canvas.end_tool()


class GreyPicker(ToolControl):
    text, icon = "Pick a Grey", "picker"

    def __init__(self, link: StepLink) -> None:
        super().__init__(link)
        self.canvas.picked.connect(self._on_picked)

    def start(self, index: int) -> None:
        self.canvas.start_tool(PickTool(self.canvas, index))

    def _on_picked(self, index: int, colour: tuple[float, ...]) -> None:
        if self.button.isChecked() and self.link.step and self.link.traits:
            encoding = encoding_seen((self.link.step,), 0, self.link.traits)
            self.link.set(**WhiteBalance.neutralising(colour, encoding).values())


class BandTool(Tool):
    def __init__(
        self, canvas: Canvas, index: int, control_of: Callable[[str | None], NumberControl | None]
    ) -> None:
        super().__init__(canvas, index)
        self.band: str | None = None
        self._control_of = control_of
        self._grip: tuple[float, float | None] | None = None  # the pointer's y, and the position
        self._on_read(None)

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
        region = _around(self.image_point(position), _BAND_REACH)
        self.canvas.pipeline.watch(self._on_read, PickedRange(self.index, region, "hue"))

    def _on_read(self, stops: Stops | str | None) -> None:
        self.band = band_of((stops[1] + stops[2]) / 2) if isinstance(stops, tuple) else None
        self._control_of(self.band)
        start = f"{self.band.title()}: drag up or down" if self.band else "Point at a colour"
        self.hint = f"{start} · Esc ends"
        self.canvas.update()


class MixerControl(ToolControl):
    """The sliders in three tabs, and the picker that finds a band in the picture."""

    text, icon = "Pick in the Picture", "picker"

    def __init__(self, link: StepLink) -> None:
        super().__init__(link)
        self.tabs, pages = QTabBar(drawBase=False, usesScrollButtons=False), QStackedLayout()
        named(self.tabs, "What the sliders change", focus=TAB_FOCUS)
        parameters = {parameter.name: parameter for parameter in ColorMixer.parameters}
        self.sliders: dict[str, NumberControl] = {}
        for aspect in ASPECTS:
            self.tabs.addTab(aspect.title())
            rows = [
                NumberControl(parameters[f"{band}_{aspect}"], link, True, band.title())
                for band in BANDS
            ]
            self.sliders |= {each.parameter.name: each for each in rows}
            column(*rows, parent=(page := QWidget()), margins=(0, 2, 0, 0), spacing=2)
            pages.addWidget(page)
        self.inner.update(self.sliders)
        self.tabs.currentChanged.connect(pages.setCurrentIndex)
        self.column.addWidget(self.tabs)
        self.column.addLayout(pages)

    def start(self, index: int) -> None:
        self.canvas.start_tool(BandTool(self.canvas, index, self._marked))

    def _marked(self, band: str | None) -> NumberControl | None:
        for name, control in self.sliders.items():
            control.slider.set_marked(name.startswith(f"{band}_"))
        return self.sliders.get(f"{band}_{ASPECTS[self.tabs.currentIndex()]}")
