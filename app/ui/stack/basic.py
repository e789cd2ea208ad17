"""The usual sliders of a photograph in one panel. Each sets a value of an ordinary step."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from culens.edit.step import Stack, Step, with_values
from culens.files.reading import sensor_of
from culens.filters.colour.hue_saturation import HueSaturation
from culens.filters.colour.white_balance import WhiteBalance
from culens.filters.detail.local_contrast import LocalContrast
from culens.filters.framework.filter import Filter
from culens.filters.tone.brightness_contrast import BrightnessContrast
from culens.filters.tone.dehaze import Dehaze
from culens.filters.tone.exposure import Exposure
from culens.filters.tone.tone import Tone
from culens.library.develop import index_of, with_steps
from culens.model.errors import UsageError
from culens.render.developing import opening_steps
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.controls import NumberControl
from culens.ui.stack.folding import FoldingFrame
from culens.ui.stack.link import StepLink
from culens.ui.stack.tools import GreyPicker
from culens.ui.text import Throttle
from culens.ui.widgets import button_for, column, row

if TYPE_CHECKING:
    from culens.ui.stack.raw_card import RawLight

# In groups. Each has its label, its filter and the parameter.
SLIDERS: tuple[dict[str, tuple[type[Filter], str]], ...] = (
    {"Temperature": (WhiteBalance, "temperature"), "Tint": (WhiteBalance, "tint")},
    {"Exposure": (Exposure, "stops"), "Contrast": (BrightnessContrast, "contrast")},
    {name.title(): (Tone, name) for name in ("highlights", "shadows", "whites", "blacks")},
    {"Clarity": (LocalContrast, "detail"), "Dehaze": (Dehaze, "amount")},
    {name.title(): (HueSaturation, name) for name in ("vibrance", "saturation")},
)
_NARROWER = {"Contrast": (-0.5, 0.5), "Clarity": (-1, 1)}  # as far as suits a photograph
_GAP = 6


class BasicLink(StepLink):
    """To a filter's first step without a mask, which it adds when needed and drops when neutral."""

    def __init__(self, kind: type[Filter], document: Document, canvas: Canvas) -> None:
        super().__init__(document, canvas)
        self.kind, self.neutral = kind, Step(kind(**kind._neutral))
        self.is_on = True  # as its panel shows it
        self.dragged = ""  # the change's name in the history

    @property
    def step(self) -> Step:
        at = self.index_in(self.editor.stack)
        return self.neutral if at is None else self.editor.stack[at]

    def index_in(self, stack: Stack) -> int | None:
        return index_of(stack, self.kind)

    def added_to(self, stack: Stack) -> Stack:
        return with_steps(stack, (self.neutral,))

    def shows_all_of(self, step: Step) -> bool:
        """Whether the step has nothing that the usual sliders would not tell."""
        names = [name for group in SLIDERS for kind, name in group.values() if kind is self.kind]
        values = step.filter.values()
        made = self.neutral.filter.changed(**{name: values[name] for name in names})
        own = step.filter, step.enabled, step.opacity, step.blend, step.name
        is_alike = own == (made, self.is_on, 1, self.neutral.blend, self.neutral.name)
        return is_alike and (not step.keys or step.keys.keys() <= {*names})

    def place(self) -> tuple[Stack, int]:
        stack = self.editor.stack
        if self.index_in(stack) is None:
            stack = self.added_to(stack)
        return stack, self.index_in(stack) or 0

    def set(self, **values: Any) -> None:
        stack, at = self.place()
        try:
            step = with_values(stack[at], self.editor.time or 0, values | {"enabled": True})
        except UsageError as error:
            self.refuse(str(error))
            return
        if step.keys != stack[at].keys:
            self.editor.timed.emit()
        elif step.filter == stack[at].filter:
            return
        name = f"Change {_label_of(self.kind, [*values])}"
        self.dragged = name if self.editor.dragging else ""
        kept = () if step == self.neutral and not self.dragged else (step,)
        self.editor.set_stack((*stack[:at], *kept, *stack[at + 1 :]), name)

    def drag(self, **values: Any) -> None:
        if not self.editor.dragging:
            self.editor.begin_drag()
        self.set(**values)

    def release(self) -> None:
        name, self.dragged = self.dragged, ""
        if name and self.editor.dragging and self.step == self.neutral:
            stack, at = self.place()
            self.editor.set_stack((*stack[:at], *stack[at + 1 :]), name)
        super().release()


def _label_of(kind: type[Filter], names: list[str]) -> str:
    labels = (text for group in SLIDERS for text, own in group.items() if own == (kind, *names))
    return next(labels, kind.label)


def slider_for(text: str, link: BasicLink, name: str) -> NumberControl:
    (own,) = (each for each in link.kind.parameters if each.name == name)
    neutral, slider = link.neutral.filter.values()[name], _NARROWER.get(text, own.slider)
    own = replace(own, title=text, default=neutral, slider=slider)
    control = NumberControl(own, link, in_one_line=True)
    control.align_with(SLIDERS[0])
    return control


class BasicPanel(FoldingFrame):
    def __init__(self, document: Document, canvas: Canvas, auto: QAction) -> None:
        super().__init__("Basic")
        self._document, self._canvas = document, canvas
        self._links: dict[type[Filter], BasicLink] = {}
        self._of_steps: dict[str, NumberControl] = {}
        self.raw_light: RawLight | None = None  # made for the first raw file
        self._changed: BasicLink | None = None
        self._following = Throttle(self, self._show_changed)
        self.auto = button_for(auto)
        self.auto.setObjectName("labelled")
        balance, *others = (
            column(*(self._control(text, *own) for text, own in group.items()), spacing=2)
            for group in SLIDERS
        )
        self.picker = GreyPicker(self._links[WhiteBalance])
        self._balance = QWidget()
        column(self.picker, balance, parent=self._balance, spacing=2)
        self._rows = column(
            self._balance, *others, parent=self.body, margins=(0, 2, 0, 2), spacing=_GAP
        )
        self.lay_out(row(self.fold, self.title, self.auto, stretch=self.title, spacing=3))

    @property
    def controls(self) -> dict[str, NumberControl]:
        """The twelve that are shown, by their labels."""
        is_raw = self.raw_light and not self.raw_light.isHidden()
        light = self.raw_light.controls if self.raw_light and is_raw else {}
        return self._of_steps | {name.title(): control for name, control in light.items()}

    def link_to(self, step: Step) -> BasicLink | None:
        """If its sliders are on that step of the stack."""
        link = self._links.get(type(step.filter))
        return link if link and link.step is step else None

    def show_edit(self) -> None:
        document = self._document
        self.setEnabled(document.image is not None)
        sensor = sensor_of(document.image)
        has_light = document.is_preview or bool(sensor and sensor.colours == 3)
        if has_light and not self.raw_light:
            from culens.ui.stack.raw_card import RawLight

            self.raw_light = RawLight(document, self._canvas)
            self._rows.insertWidget(0, self.raw_light)
        if self.raw_light:
            self.raw_light.setVisible(has_light)
        self._balance.setHidden(has_light)
        balance = self._links[WhiteBalance]
        balance.index = balance.place()[1]
        balance.traits = dict(enumerate(document.entering_traits())).get(balance.index)
        opening = opening_steps(document.editor.edit.source)
        stops = (step.filter.stops for step in opening if isinstance(step.filter, Exposure))
        self._of_steps["Exposure"].slider.default = next(stops, 0)
        for control in self._of_steps.values():
            control.refresh()

    def show_change_of(self, step: Step) -> None:
        """During a drag. Where that is on the step's card, these follow at leisure."""
        if link := self._links.get(type(step.filter)):
            self._changed = link
            (self._show_changed if link.dragged else self._following.request)()

    def _show_changed(self) -> None:
        for control in self._of_steps.values():
            if control.link is self._changed:
                control.refresh()

    def _control(self, text: str, kind: type[Filter], name: str) -> NumberControl:
        if kind not in self._links:
            self._links[kind] = BasicLink(kind, self._document, self._canvas)
        self._of_steps[text] = slider_for(text, self._links[kind], name)
        return self._of_steps[text]
