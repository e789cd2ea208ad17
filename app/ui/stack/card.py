"""One step of the stack."""

import functools
from collections.abc import Callable

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QLabel, QLayout, QMenu

from culens.edit.sharing import name_of
from culens.edit.step import BLEND, FIRST_ON_STILLS, IDLE_ON_STILLS, OPACITY, Step
from culens.filters.colour.color_grade import ColorGrade
from culens.filters.colour.color_mixer import ColorMixer
from culens.filters.colour.white_balance import WhiteBalance
from culens.filters.detail.heal import Heal
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import GeometryFilter
from culens.filters.framework.parameters import Parameter
from culens.filters.geometry.crop import Crop
from culens.filters.geometry.lens_correction import LensCorrection
from culens.filters.geometry.perspective import Perspective
from culens.library.presets import Placeholder, label_of
from culens.model.colour import DISPLAY, LIGHT, SOURCE
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas
from culens.ui.stack import controls
from culens.ui.stack.controls import MatrixEditor
from culens.ui.stack.corners import CornerControl
from culens.ui.stack.cropping import CropControl
from culens.ui.stack.curve_editor import CurveEditor
from culens.ui.stack.folding import NamedFrame
from culens.ui.stack.lens import LensControl
from culens.ui.stack.link import Control, StepLink, ValueLink
from culens.ui.stack.local.heal import HealControl
from culens.ui.stack.local.section import MaskButton, MaskSection
from culens.ui.stack.tools import GreyPicker, MixerControl, ToolControl
from culens.ui.stack.wheels import GradeControl
from culens.ui.text import label, printable, tooltip
from culens.ui.widgets import (
    TAB_FOCUS,
    add_action,
    add_toggle,
    column,
    named,
    row,
    tool_button,
)

_LONGEST_PROBLEM = 400
_HANDLING = "Drag to move the step, click to fold it, double-click to rename it."
_SPACES = {LIGHT: "Linear &Light", DISPLAY: "&Display Values", SOURCE: "&Source Values"}
_CONTROLS: dict[str, Callable[[Parameter, StepLink], Control]] = {
    "float": controls.NumberControl,
    "int": controls.NumberControl,
    "bool": controls.SwitchControl,
    "choice": controls.ChoiceControl,
    "colour": controls.ColourControl,
    "path": controls.PathControl,
    "text": controls.TextControl,
    "points": CurveEditor,
    "matrix": MatrixEditor,
}
_TOOLS: dict[type[Filter], Callable[[StepLink], ToolControl | LensControl | GradeControl]] = {
    ColorGrade: GradeControl,
    ColorMixer: MixerControl,
    Perspective: CornerControl,
    Crop: CropControl,
    Heal: HealControl,
    LensCorrection: LensControl,
    WhiteBalance: GreyPicker,
}


class Card(NamedFrame):
    """Made for one filter class. Dragging it by anything but a control moves the step."""

    carried = Signal(QPoint, bool)  # where the pointer is on the screen, and whether it let go
    grown = Signal()

    def __init__(self, step: Step, document: Document, canvas: Canvas) -> None:
        super().__init__(label_of(step), canvas)
        self.step, self.link = step, StepLink(document, canvas)
        self.controls: dict[str, Control] = {}
        self.masking: MaskSection | None = None  # made when it is first opened
        self._idle_note: QLabel | None = None  # made for the first step that needs a film
        self._grip: QPoint | None = None
        self._is_carried = False
        self._mix: dict[str, Control] = {}  # opacity and blend mode
        self._offers_mix = False  # otherwise each is shown only where it is used
        self.problem = label(wrap=True)
        self.problem.setObjectName("problem")
        self.problem.hide()
        self.lay_out(self._header(), self.problem)
        self._fill_body()

    def suits(self, step: Step) -> bool:
        if isinstance(step.filter, Placeholder):
            return step.filter == self.step.filter
        return type(step.filter) is type(self.step.filter)

    def show_step(self, step: Step) -> None:
        self.step, self.name = step, "" if isinstance(step.filter, Placeholder) else label_of(step)
        self.enabled.setChecked(step.enabled)
        mode = "" if step.blend == BLEND.default else f" · {controls.choice_label(step.blend)}"
        mode += f" · {name_of(step)}" if name_of(step) and not step.name else ""
        self.title.set_text(label_of(step) + mode)
        self.mask_button.show_step(step)
        if self.masking:
            self.masking.show_step(step)
        if step._is_keyed or step.filter._needs_film or self._idle_note:
            self._show_idle()
        if not step.enabled:
            self.title.set_time("")
        for parameter in OPACITY, BLEND:
            if control := self._mix.get(parameter.name):
                is_used = getattr(step, parameter.name) != parameter.default
                is_used |= parameter is OPACITY and (
                    self.link.editor.time is not None or parameter.name in step.keys
                )
                is_held = self.link.editor.dragging and not control.isHidden()
                control.setVisible(self._offers_mix or is_used or is_held)
        for control in self.controls.values():
            control.show_step(step)

    def show_problem(self, message: str) -> None:
        """Only if it is of this step's filter."""
        own = message.removeprefix(f"{self.step.filter.name}: ")
        self.problem.setText(printable(own[:_LONGEST_PROBLEM]))
        self.problem.setVisible(own != message and self.step.enabled)

    def begin(self) -> None:
        """Offers a new step's first move."""
        self.set_folded(False)
        if isinstance(tool := self.controls.get("tool"), ToolControl) and tool.begins:
            self.start_tool()

    def start_tool(self) -> None:
        if isinstance(tool := self.controls["tool"], ToolControl) and not tool.button.isChecked():
            self.set_folded(False)
            tool.button.click()

    def take_name(self, name: str) -> None:
        if self.link.index is not None:
            self.link.editor.rename(self.link.index, "" if name == self.step.filter.label else name)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self._grip = event.globalPosition().toPoint()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = event.globalPosition().toPoint()
        if self._grip is not None:
            self._is_carried |= abs(place.y() - self._grip.y()) >= QApplication.startDragDistance()
            if self._is_carried:
                self.setCursor(Qt.CursorShape.ClosedHandCursor)
                self.carried.emit(place, False)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_held, was_carried = self._grip is not None, self._is_carried
        self.let_go()
        if was_carried:
            self.carried.emit(event.globalPosition().toPoint(), True)
        elif was_held:
            super().mouseReleaseEvent(event)

    def let_go(self) -> None:
        """Leaves it where it was."""
        if self._grip is not None:
            self._is_carried, self._grip = False, None
            self.unsetCursor()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._open_menu(event.globalPos())

    def _header(self) -> QLayout:
        name = label_of(self.step)
        self.enabled = named(QCheckBox(), f"Enable {name}", "Turn the step on or off", TAB_FOCUS)
        self.enabled.clicked.connect(lambda: self.link.set(enabled=self.enabled.isChecked()))
        self.title.setToolTip(tooltip(self.step.filter.help) + tooltip(_HANDLING))
        self.title.setCursor(Qt.CursorShape.OpenHandCursor)
        self.more = tool_button("More", "more", self._open_menu)
        self.remove = tool_button("Remove", "close", self._acting(self.link.editor.remove))
        self.mask_button = MaskButton(self.link)
        self.mask_button.toggled.connect(self._show_masking)
        if isinstance(own := self.step.filter, GeometryFilter | Placeholder) or own.changes_size:
            self.mask_button.hide()
        parts = self.fold, self.title, self.enabled, self.mask_button, self.more, self.remove
        return row(*parts, stretch=self.title, spacing=3)

    def _fill_body(self) -> None:
        chosen, link = self.step.filter, self.link
        layout = self._rows = column(parent=self.body, margins=(0, 2, 4, 2), spacing=3)
        if isinstance(chosen, Placeholder):
            self.enabled.setEnabled(False)
            layout.addWidget(label(f"Left out: {chosen.reason}", dim=True, wrap=True))
            return
        inner: dict[str, Control] = {}
        if make_tool := _TOOLS.get(type(chosen)):
            self.controls["tool"] = tool = make_tool(self.link)
            self.controls |= (inner := tool.inner)
        for parameter in chosen.parameters:
            # Spots and corners have only their tool.
            if parameter.name not in inner and (make := _CONTROLS.get(parameter.kind)):
                self.controls[parameter.name] = make(parameter, self.link)
        if not chosen.changes_size:
            self.controls["opacity"] = self._mix["opacity"] = controls.control_for(OPACITY, link)
        if not (isinstance(chosen, GeometryFilter) or chosen.changes_size):
            blend = ValueLink(link, lambda: link.step, lambda step: link.set_mix(blend=step.blend))
            # A custom filter may have a parameter called blend.
            self.controls["@blend"] = self._mix["blend"] = controls.control_for(BLEND, blend)
        for control in (each for name, each in self.controls.items() if name not in inner):
            layout.addWidget(control)

    def _show_idle(self) -> None:
        if not self._idle_note:
            self._idle_note = label(dim=True, wrap=True)
            self._rows.insertWidget(0, self._idle_note)
            self.link.canvas.drawn.connect(self._show_idle)
        needs_film, is_still = (
            self.step.filter._needs_film,
            not self.link.document.metadata.is_in_film,
        )
        self._idle_note.setText(f"It {IDLE_ON_STILLS if needs_film else FIRST_ON_STILLS}.")
        self._idle_note.setVisible(is_still and (needs_film or self.step._is_keyed))

    def _show_masking(self, is_open: bool) -> None:
        if self.masking is None:
            self.masking = MaskSection(self.link)
            self.masking.grown.connect(self.grown)
            self._rows.addWidget(self.masking)
        self.masking.set_open(is_open)
        if is_open:
            self.set_folded(False)
            self.masking.show_step(self.step)
            self.grown.emit()

    def _toggle_mix(self) -> None:
        self._offers_mix = not self._offers_mix
        self.set_folded(False)
        self.show_step(self.step)

    def _acting(self, call: Callable[[int], object]) -> Callable[[], object]:
        return lambda: self.link.index is not None and call(self.link.index)

    def _open_menu(self, place: QPoint | None = None) -> None:
        editor, menu = self.link.editor, QMenu(self)
        is_last = self.link.index == len(editor.stack) - 1
        for text, call, is_possible in (
            ("&Duplicate", editor.duplicate, True),
            ("Re&name", lambda at: self.rename(), self.enabled.isEnabled()),
            ("Re&set", editor.reset, bool(self.controls)),
            ("Move &Up", lambda at: editor.move(at, at - 1), self.link.index != 0),
            ("Move Do&wn", lambda at: editor.move(at, at + 1), not is_last),
            ("Un&fold" if self.body.isHidden() else "&Fold", lambda at: self.toggle_fold(), True),
            ("&Remove", editor.remove, True),
        ):
            add_action(menu, text, self._acting(call)).setEnabled(is_possible)
        if self._mix:
            mix = add_toggle(menu, "O&pacity and Blend Mode", lambda is_on: self._toggle_mix())
            mix.setChecked(self._offers_mix)
        if self.controls:
            spaces = menu.addMenu("Works &On")
            for space, text in _SPACES.items():
                choose = self._acting(functools.partial(editor.set_mix, space=space))
                action = add_action(spaces, text, choose)
                action.setCheckable(True)
                action.setChecked(space == self.step.space)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(place or self.more.mapToGlobal(self.more.rect().bottomLeft()))
