"""The controls of a raw file's settings: its white balance, and a card for the others."""

from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QCheckBox, QPushButton, QSizePolicy, QWidget

from culens.edit.source import SHARPENING, TEMPERATURE, TINT
from culens.edit.step import Stack
from culens.files.reading import sensor_of
from culens.filters.geometry.lens_correction import AUTO
from culens.model.errors import UsageError
from culens.model.temperature import LIGHTS, Light, as_shot, neutralising
from culens.render.developing import USUAL_SETTINGS, lens_correction_of, light_of
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.controls import ChoiceBox, NumberControl
from culens.ui.stack.folding import FoldingFrame
from culens.ui.stack.lens import LensChooser
from culens.ui.stack.link import StepLink
from culens.ui.stack.tools import GreyPicker, PickTool
from culens.ui.text import label, tooltip
from culens.ui.widgets import column, named, on_click, row

_BEFORE_THE_STEPS = -1
_AS_SHOT, _CUSTOM = "As shot", "Custom"
_LINEAR_HELP = (
    "The steps get the light that fell on the sensor, with nothing clipped. "
    "Without it, they start from a finished picture."
)
_EARLIER = "This edit keeps the picture of an earlier release."
_UPDATE_HELP = "Develops the file as this release does. Its framing and its look can change."


class SourceLink(StepLink):
    """For the controls of the source settings, which belong to no step."""

    def __init__(self, document: Document, canvas: Canvas) -> None:
        super().__init__(document, canvas)
        self.index = _BEFORE_THE_STEPS

    def set(self, **values: Any) -> None:
        source, sensor = replace(self.editor.edit.source, **values), sensor_of(self.document.image)
        if sensor and values.keys() & Light._fields:
            # Both or neither, so that the settings give the same light on another picture.
            light = light_of(sensor, source)
            is_own = light == as_shot(sensor)
            source = replace(source, **dict.fromkeys(Light._fields) if is_own else light._asdict())
        self.editor.set_source(source)

    def drag(self, **values: Any) -> None:
        if not self.editor.dragging:
            self.editor.begin_drag()
        self.set(**values)

    def choose(self, **values: Any) -> None:
        self.editor.end_drag()
        self.set(**values)


class SourcePickTool(PickTool):
    def shown(self, stack: Stack) -> Stack:
        return ()


class LightPicker(GreyPicker):
    def start(self, index: int) -> None:
        self.canvas.start_tool(SourcePickTool(self.canvas, index))

    def _on_picked(self, index: int, colour: tuple[float, ...]) -> None:
        if index == _BEFORE_THE_STEPS and (sensor := sensor_of(self.link.document.image)):
            light = light_of(sensor, self.link.editor.edit.source)
            self.link.set(**neutralising(sensor, light, colour)._asdict())


class RawLight(QWidget):
    """The white balance, which is part of the Basic panel."""

    def __init__(self, document: Document, canvas: Canvas) -> None:
        super().__init__()
        self._document, self._link = document, SourceLink(document, canvas)
        self.light = named(ChoiceBox([_AS_SHOT, *LIGHTS], self._choose_light), "White balance")
        self.light.setPlaceholderText(_CUSTOM)
        self.controls = {
            each.name: NumberControl(each, self._link, in_one_line=True)
            for each in (TEMPERATURE, TINT)
        }
        for control in self.controls.values():
            control.align_with([TEMPERATURE.label])
        self.picker = LightPicker(self._link)
        self.picker.row.insertWidget(0, self.light)
        column(self.picker, *self.controls.values(), parent=self, spacing=2)
        document.image_changed.connect(self._show)
        document.editor.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        source, sensor = self._document.editor.edit.source, sensor_of(self._document.image)
        if not sensor or sensor.colours != 3:
            return
        self._link.traits = next(self._document.entering_traits())
        self.picker.button.setEnabled(bool(source.raw))  # a finished picture's values are no light
        light, own = light_of(sensor, source), as_shot(sensor)
        names = {each: name for name, each in LIGHTS.items()} | {own: _AS_SHOT}
        self.light.setCurrentIndex(self.light.findText(names.get(light, _CUSTOM)))
        for control, value, default in zip(self.controls.values(), light, own, strict=True):
            control.show_value(value)
            control.slider.default = default

    def _choose_light(self) -> None:
        light = LIGHTS.get(self.light.currentText())
        self._link.choose(**light._asdict() if light else dict.fromkeys(Light._fields))


class RawCard(FoldingFrame):
    def __init__(self, document: Document, canvas: Canvas) -> None:
        super().__init__("Raw File")
        self._document, link = document, SourceLink(document, canvas)
        self.sharpening = NumberControl(SHARPENING, link)
        self.sharpening.slider.default = USUAL_SETTINGS.sharpening or 0.0
        self.linear = on_click(
            QCheckBox("In linear light"),
            lambda is_on: link.choose(raw="linear" if is_on else None),
            tooltip(_LINEAR_HELP),
        )
        self.update_button = on_click(
            QPushButton("Update"), lambda: link.choose(developer=None), tooltip(_UPDATE_HELP)
        )
        self._settings, self._earlier = QWidget(), QWidget()
        self.lens = LensChooser(lambda lens: link.choose(lens=None if lens == AUTO else lens))
        column(self.sharpening, self.lens, parent=self._settings, spacing=3)
        column(self._settings, self.linear, parent=self.body, margins=(0, 2, 4, 2), spacing=4)
        self.linear.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        notice = label(_EARLIER, dim=True, wrap=True)
        row(notice, self.update_button, parent=self._earlier, stretch=notice)
        self.lay_out(row(self.fold, self.title, stretch=self.title, spacing=3), self._earlier)
        self.set_folded(True)
        document.image_changed.connect(self._show)
        document.editor.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        source, sensor = self._document.editor.edit.source, sensor_of(self._document.image)
        self.linear.setChecked(bool(source.raw))
        self._earlier.setVisible(bool(source.developer))
        self._settings.setVisible(not source.developer)
        if not sensor:
            return
        try:
            self.lens.show_lens(lens_correction_of(source), sensor.shot)
        except UsageError as error:
            self.lens.show_problem(str(error))
        settings = source if source.raw else USUAL_SETTINGS | source
        self.sharpening.show_value(settings.sharpening or 0.0)
