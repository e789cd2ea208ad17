"""The card of a named mask, on which it is drawn and has the usual sliders."""

from dataclasses import replace

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QApplication, QCheckBox, QTabBar

from culens.edit.sharing import holder_of, name_of, users_of, uses, with_mask_renamed
from culens.edit.step import Stack, Step
from culens.filters.blur.lens_blur import LensBlur
from culens.filters.framework.filter import Filter
from culens.library.develop import place_under_mask
from culens.model.errors import UsageError
from culens.session.document import Document
from culens.ui.canvas.view import MaskView
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.basic import SLIDERS, BasicLink, slider_for
from culens.ui.stack.controls import NumberControl
from culens.ui.stack.folding import NamedFrame
from culens.ui.stack.link import StepLink
from culens.ui.stack.local.parts import MaskEditor
from culens.ui.stack.local.section import MaskButton
from culens.ui.text import tooltip
from culens.ui.widgets import TAB_FOCUS, column, named, row, tool_button

_BLUR: dict[str, tuple[type[Filter], str]] = {"Blur": (LensBlur, "radius")}
_SLIDERS = *SLIDERS, _BLUR
_NEUTRAL: dict[type[Filter], Filter] = {LensBlur: LensBlur(radius=0)}


class MaskedLink(BasicLink):
    """To a filter's first step on one side of a mask."""

    def __init__(self, kind: type[Filter], card: "MaskCard") -> None:
        super().__init__(kind, card.link.document, card.link.canvas)
        self.neutral = Step(_NEUTRAL.get(kind, self.neutral.filter))

    def aim(self, name: str, is_outside: bool) -> None:
        self.neutral = Step(self.neutral.filter, mask_name=name, invert_mask=is_outside)

    def index_in(self, stack: Stack) -> int | None:
        found = (
            at
            for at, step in enumerate(stack)
            if type(step.filter) is self.kind
            and step.invert_mask == self.neutral.invert_mask
            and uses(step, name_of(self.neutral))
        )
        return next(found, None)

    def added_to(self, stack: Stack) -> Stack:
        at = place_under_mask(self.neutral, stack)
        return *stack[:at], self.neutral, *stack[at:]


class MaskCard(NamedFrame):
    """Its link is to the step that holds the mask."""

    grown = Signal()

    def __init__(self, name: str, document: Document, canvas: Canvas) -> None:
        super().__init__(name, canvas)
        self.link = StepLink(document, canvas)
        self._editor, self._canvas = document.editor, canvas
        self._has_set_overlay = False
        self.title.setToolTip(tooltip("A mask. Click to fold it, double-click to rename it."))
        self.enabled = named(QCheckBox(), "Enable the mask", "Turn its steps on or off", TAB_FOCUS)
        self.enabled.clicked.connect(self._switch)
        self.thumbnail = named(MaskButton(self.link), "The mask", "What the mask covers")
        self.thumbnail.setCheckable(False)
        self.thumbnail.clicked.connect(self.toggle_fold)
        self.remove = tool_button("Remove the mask and its steps", "close", self._remove)
        parts = self.fold, self.title, self.enabled, self.thumbnail, self.remove
        self.lay_out(row(*parts, stretch=self.title, spacing=3))

        self.masking = MaskEditor(self.link, "Draw")
        self.masking.grown.connect(self._on_tool_started)
        self.sides = named(QTabBar(drawBase=False), "Where the sliders work", focus=TAB_FOCUS)
        self.sides.addTab("Inside")
        self.sides.addTab("Outside")
        self.sides.currentChanged.connect(lambda _: self.show_mask(self.name))
        kinds = (kind for group in _SLIDERS for kind, _ in group.values())
        self._links = {kind: MaskedLink(kind, self) for kind in dict.fromkeys(kinds)}
        self.controls: dict[str, NumberControl] = {}
        groups = []
        for group in _SLIDERS:
            made = {
                text: slider_for(text, self._links[kind], key)
                for text, (kind, key) in group.items()
            }
            self.controls |= made
            groups.append(column(*made.values(), spacing=2))
        column(self.masking, self.sides, *groups, parent=self.body, margins=(0, 0, 0, 2), spacing=6)
        canvas.tool_ended.connect(self._hide_overlay)

    def show_mask(self, name: str) -> None:
        self.name = name
        self.title.set_text(name)
        self.setAccessibleName(name)
        self.link.index = holder_of(self._editor.stack, name)
        self.enabled.setChecked(any(self._editor.stack[at].enabled for at in self._users()))
        for link in self._links.values():
            link.aim(name, self.sides.currentIndex() == 1)
            link.is_on = self.enabled.isChecked()
        self.show_values()

    def show_values(self) -> None:
        if step := self.link.step:
            self.thumbnail.show_step(step)
            if not self.body.isHidden():
                self.masking.show_step(step)
                for control in self.controls.values():
                    control.refresh()
        if self._has_set_overlay and self._has_effect():
            self._hide_overlay()

    def link_to(self, step: Step) -> BasicLink | None:
        """If its sliders are on that step of the stack."""
        link = self._links.get(type(step.filter))
        return link if link and link.step is step else None

    def begin(self) -> None:
        self.set_folded(False)
        self.masking.begin()

    def set_folded(self, is_folded: bool) -> None:
        super().set_folded(is_folded)
        if is_folded and self.masking.tool:
            self._canvas.end_tool()
        self.show_values()

    def toggle_fold(self) -> None:
        """The tool ends a little later, as this may be half of the double click that renames."""
        super().set_folded(not self.body.isHidden())
        self.show_values()
        delay = QApplication.doubleClickInterval()
        QTimer.singleShot(delay, self, lambda: self.set_folded(self.body.isHidden()))

    def take_name(self, name: str) -> None:
        try:
            stack = with_mask_renamed(self._editor.stack, self.name, name)
        except UsageError as error:
            self.link.refuse(str(error))
        else:
            self._editor.set_stack(stack, f"Rename {self.name}")

    def _users(self) -> list[int]:
        return users_of(self._editor.stack, self.name)

    def _has_effect(self) -> bool:
        steps = (self._editor.stack[at] for at in self._users())
        return any(step.enabled and not step.filter._is_neutral for step in steps)

    def _on_tool_started(self) -> None:
        """Until a slider has moved, drawing would show nothing."""
        if self._canvas.look.mask is MaskView.NONE and not self._has_effect():
            self._canvas.set_look(mask=MaskView.OVERLAY)
            self._has_set_overlay = True
        self.grown.emit()

    def _hide_overlay(self) -> None:
        if self._has_set_overlay:
            self._has_set_overlay = False
            self._canvas.set_look(mask=MaskView.NONE)

    def _switch(self, is_on: bool) -> None:
        users = self._users()
        steps = enumerate(self._editor.stack)
        stack = (replace(step, enabled=is_on) if at in users else step for at, step in steps)
        self._editor.set_stack(tuple(stack), f"Turn {self.name} {'On' if is_on else 'Off'}")

    def _remove(self) -> None:
        self._editor.end_drag()
        users = self._users()
        stack = (step for at, step in enumerate(self._editor.stack) if at not in users)
        self._editor.set_stack(tuple(stack), f"Remove {self.name}")
