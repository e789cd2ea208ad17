"""The part of a step's card for its mask."""

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QPaintEvent, QPixmap
from PySide6.QtWidgets import QCheckBox, QToolButton

from culens.edit.masks import ABOVE, Mask, NamedMask
from culens.edit.sharing import free_name, mask_names, name_of, uses
from culens.edit.step import BLEED, INVERT_MASK, Step
from culens.filters.framework.area import BlurFilter
from culens.model.samples import Array
from culens.render.mask_probes import MaskThumbnail
from culens.ui import theme
from culens.ui.exchange import as_qimage
from culens.ui.stack.controls import ChoiceBox
from culens.ui.stack.link import StepLink
from culens.ui.stack.local.parts import MaskEditor
from culens.ui.stack.local.tool import own_mask, set_mask
from culens.ui.text import printable, tooltip
from culens.ui.widgets import TAB_FOCUS, named, on_click, row, tool_button

_NAME = "Mask"


class MaskSection(MaskEditor):
    """A step draws a mask of its own here, or chooses a named one, which has its own card."""

    def __init__(self, link: StepLink) -> None:
        super().__init__(link, "Mask")
        self.above = tool_button("Share the mask above", "above", self._toggle_above, True)
        self.buttons.insertWidget(self.buttons.count() - 1, self.above)
        self.chooser = named(ChoiceBox((), self._use), "Which mask")
        self._choices: list[str] = []
        self.outside = on_click(
            QCheckBox("Outside"),
            lambda is_on: link.set_mix(invert_mask=is_on),
            tooltip(INVERT_MASK.help),
        )
        self.bleed = on_click(
            QCheckBox("Let other colours bleed in"),
            lambda is_on: link.set_mix(bleed=is_on),
            tooltip(BLEED.help),
        )
        self.whole.insertLayout(1, row(self.chooser, self.outside, stretch=self.chooser))
        self.whole.addWidget(self.bleed)

    def show_step(self, step: Step) -> None:
        if self.isHidden() or self.link.index is None:
            return
        super().show_step(step)
        stack, is_shared = self.link.editor.stack, step.mask == ABOVE or bool(name_of(step))
        for button in self.add.values():
            button.setEnabled(not is_shared)
        can_share = any(each.mask for each in stack[: self.link.index])
        self.above.setEnabled(can_share or step.mask == ABOVE)
        self.above.setChecked(step.mask == ABOVE)
        self.outside.setVisible(is_shared or step.invert_mask)
        self.outside.setChecked(step.invert_mask)
        self.bleed.setVisible(bool(step.mask) and isinstance(step.filter, BlurFilter))
        self.bleed.setChecked(step.bleed)
        self._show_choices(step, mask_names(stack))

    def _show_choices(self, step: Step, names: list[str]) -> None:
        is_drawn = bool(self._mask().parts)
        first = "Its own" if is_drawn else "The mask above" if step.mask == ABOVE else "None"
        choices = [first, *map(printable, names), *["Name it, to share it"] * is_drawn]
        if choices != self._choices:
            self._choices = choices
            self.chooser.clear()
            self.chooser.addItems(choices)
        self.chooser.setVisible(len(choices) > 1)
        used = (at for at, name in enumerate(names, 1) if uses(step, name))
        self.chooser.setCurrentIndex(next(used, 0))

    def _mask(self) -> Mask:
        mask = own_mask(self.link)
        return Mask() if mask.name else mask

    def _use(self, choice: int) -> None:
        names, step = mask_names(self.link.editor.stack), self.link.step
        if not step:
            return
        self._canvas.end_tool()
        if choice > len(names):
            set_mask(self.link, self._mask().named(free_name("Mask", names)))
        elif choice and not uses(step, names[choice - 1]):
            self.link.set_mix(mask=NamedMask(names[choice - 1]))
        elif not choice and name_of(step):
            self.link.set_mix(mask=None)

    def _toggle_above(self) -> None:
        self._canvas.end_tool()
        self.link.set_mix(mask=ABOVE if self.above.isChecked() else None)


class MaskButton(QToolButton):
    """It shows the mask in small."""

    def __init__(self, link: StepLink) -> None:
        super().__init__()
        self.setCheckable(True)
        self.thumbnail: Array | None = None
        self.link, self._pipeline = link, link.canvas.pipeline
        self._has_mask = False
        self._followed: int | None = None
        self.setIcon(theme.icon("mask"))
        self.setIconSize(QSize(24, 16))
        named(self, _NAME, _NAME, TAB_FOCUS)
        pipeline, reader = self._pipeline, self._show_thumbnail
        self.destroyed.connect(lambda: pipeline.watch(reader, None))

    def show_step(self, step: Step) -> None:
        self._has_mask = step.mask is not None
        self._follow()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._has_mask and self._followed is None:
            QTimer.singleShot(0, self, self._follow)
        super().paintEvent(event)

    def _follow(self) -> None:
        """A thumbnail that is out of sight is not made."""
        is_seen = self._has_mask and not self.visibleRegion().isEmpty()
        if (index := self.link.index if is_seen else None) != self._followed:
            self._followed = index
            probe = None if index is None else MaskThumbnail(index)
            self._pipeline.watch(self._show_thumbnail, probe)
        if not self._has_mask and self.thumbnail is not None:
            self._show_thumbnail(None)

    def _show_thumbnail(self, values: Array | None) -> None:
        self.thumbnail = values
        self.setIcon(theme.icon("mask") if values is None else QPixmap(as_qimage(values)))
