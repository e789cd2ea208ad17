"""The part of a card for the step's blend mode and mask."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QToolButton, QWidget

from culens.edit.masks import ABOVE, FilePart, Mask, Part, Range, Refine
from culens.edit.step import BLEND, Step
from culens.ui.actions import tool_button
from culens.ui.canvas.look import MaskView
from culens.ui.canvas.widget import Canvas
from culens.ui.file_dialogs import Mode, choose, folder_near
from culens.ui.layouts import column, discard, row
from culens.ui.stack.controls import control_for, moving
from culens.ui.stack.link import Control, StepLink, ValueLink
from culens.ui.stack.local.part_tool import PartTool, own_mask, set_mask
from culens.ui.stack.local.parts import KINDS, PartRow, controls_of
from culens.ui.text import label, tooltip

_FLUSH = 0, 0, 0, 0
_REFINING = "Moves the mask's edges onto the picture's."


class MaskSection(Control):
    grown = Signal()

    def __init__(self, link: StepLink, canvas: Canvas) -> None:
        super().__init__()
        self.tool: PartTool[Any] | None = None
        self.rows: list[PartRow] = []
        self.tool_controls: dict[str, Control] = {}
        self._link, self._canvas = link, canvas
        whole = ValueLink(link, partial(own_mask, link), partial(set_mask, link))
        refine = ValueLink(
            link, lambda: own_mask(link).refine or Refine(), lambda made: whole.set(refine=made)
        )
        blend = ValueLink(link, self._step, lambda step: self._set_mix(blend=step.blend))
        self.controls: dict[str, Control] = {"blend": control_for(BLEND, blend)}
        self.controls |= {name: control_for(it, whole) for name, it in Mask.parameters().items()}
        self.controls |= {name: control_for(it, refine) for name, it in Refine.parameters().items()}
        self.refine = QCheckBox("Snap to edges")
        self.refine.setToolTip(tooltip(_REFINING))
        self.refine.clicked.connect(lambda is_on: whole.set(refine=Refine() if is_on else None))

        self.add: dict[str, QToolButton] = {
            kind.draft.kind: tool_button(
                kind.label, kind.draft.kind, partial(self._add, kind.draft)
            )
            for kind in KINDS.values()
        }
        self.add["file"] = tool_button("From a file", "open", self._choose_file)
        self.above = tool_button("Share the mask above", "above", self._toggle_above)
        self.overlay = tool_button("Show the mask (M)", "original", self._toggle_overlay)
        for button in self.above, self.overlay:
            button.setCheckable(True)
        title = label("Mask")
        buttons = row(title, *self.add.values(), self.above, self.overlay, stretch=title, spacing=3)
        self._list, self._details = column(spacing=1), column(spacing=3)
        self._finish = QWidget()
        feather, *refining = (self.controls[name] for name in ("feather", *Refine.parameters()))
        switches = row(self.controls["invert"], self.refine)
        column(feather, switches, *refining, parent=self._finish, margins=_FLUSH, spacing=3)
        parts = self.controls["blend"], buttons, self._list, self._details, self._finish
        column(*parts, parent=self, margins=(0, 4, 0, 0), spacing=4)

        canvas.tool_ended.connect(self._on_tool_ended)
        canvas.look_changed.connect(self._refresh)

    def set_open(self, is_open: bool) -> None:
        self.setVisible(is_open)
        if is_open:
            self._canvas.set_look(mask_step=self._link.index)
        elif self.tool:
            self._canvas.end_tool()

    def show_step(self, step: Step) -> None:
        if self.isHidden() or self._link.index is None:
            return
        mask, parts, look = own_mask(self._link), self._parts(), self._canvas.look
        self._match_rows(len(parts))
        for position, (shown, part) in enumerate(zip(self.rows, parts, strict=True)):
            shown.show_part(part, bool(self.tool and self.tool.position == position))
        for control in (*self.controls.values(), *self.tool_controls.values()):
            control.show_step(step)
        for name in Refine.parameters():
            self.controls[name].setVisible(mask.refine is not None)
        self.refine.setChecked(mask.refine is not None)
        self._finish.setVisible(bool(mask.parts))
        for button in self.add.values():
            button.setEnabled(step.mask != ABOVE)
        stack = self._link.editor.stack
        can_share = any(isinstance(each.mask, Mask) for each in stack[: self._link.index])
        self.above.setEnabled(can_share or step.mask == ABOVE)
        self.above.setChecked(step.mask == ABOVE)
        self.overlay.setChecked(
            look.mask is not MaskView.NONE and look.mask_step == self._link.index
        )

    def _step(self) -> Step:
        assert self._link.index is not None
        return self._link.editor.stack[self._link.index]

    def _refresh(self) -> None:
        if self._link.index is not None and self._link.index < len(self._link.editor.stack):
            self.show_step(self._step())

    def _set_mix(self, **values: Any) -> None:
        if self._link.index is not None:
            self._link.editor.set_mix(self._link.index, **values)

    def _parts(self) -> tuple[Part, ...]:
        """With the draft, if there is one."""
        parts = own_mask(self._link).parts
        return (*parts, self.tool.draft) if self.tool and not self.tool.is_drawn else parts

    def _match_rows(self, count: int) -> None:
        while len(self.rows) > count:
            discard(self.rows.pop())
        while (at := len(self.rows)) < count:
            link = ValueLink(self._link, partial(self._part_at, at), partial(self._put, at))
            self.rows.append(PartRow(link, partial(self._choose, at), partial(self._remove, at)))
            self._list.addWidget(self.rows[-1])

    def _part_at(self, position: int) -> Part:
        return self._parts()[position]

    def _put(self, position: int, part: Part) -> None:
        if self.tool and self.tool.position == position:
            self.tool.adjust(part)
        else:
            set_mask(self._link, own_mask(self._link).with_part(position, part))

    def _remove(self, position: int) -> None:
        self._canvas.end_tool()
        mask = own_mask(self._link)
        set_mask(
            self._link, replace(mask, parts=mask.parts[:position] + mask.parts[position + 1 :])
        )

    def _add(self, draft: Part) -> None:
        self._canvas.end_tool()
        count = len(own_mask(self._link).parts)
        # A range is most often there to narrow what is drawn.
        self._start(
            count, replace(draft, op="intersect") if count and isinstance(draft, Range) else draft
        )

    def _choose(self, position: int) -> None:
        part, was_chosen = self._part_at(position), self.tool and self.tool.position == position
        self._canvas.end_tool()
        if isinstance(part, FilePart):
            self._choose_file(position)
        elif type(part) in KINDS and not was_chosen:
            self._start(position, KINDS[type(part)].draft)
        self._refresh()

    def _start(self, position: int, draft: Part) -> None:
        if self._link.index is None or self._canvas.image is None:
            return
        self.tool = tool = KINDS[type(draft)].tool(self._canvas, self._link, position, draft)
        tool.changed, self.tool_controls = self._refresh, controls_of(tool, self._link)
        for control in self.tool_controls.values():
            self._details.addWidget(control)
        self._canvas.start_tool(tool)
        self._canvas.set_look(mask_step=self._link.index)
        self.grown.emit()

    def _on_tool_ended(self) -> None:
        if self.tool:
            self.tool = None
            while self.tool_controls:
                discard(self.tool_controls.popitem()[1])
            self._refresh()

    def _choose_file(self, position: int | None = None) -> None:
        def chosen(paths: list[Path]) -> None:
            parts, name = own_mask(self._link).parts, str(moving(paths[0], self._link))
            old = parts[position] if position is not None and position < len(parts) else None
            if isinstance(old, FilePart):
                self._put(parts.index(old), replace(old, file=name))
            else:
                self._put(len(parts), FilePart(name))

        self._canvas.end_tool()
        start = folder_near(self._link.document.path)
        choose(self, "Choose a Mask", start, Mode.ExistingFile, chosen)

    def _toggle_above(self) -> None:
        self._canvas.end_tool()
        self._set_mix(mask=ABOVE if self.above.isChecked() else None)

    def _toggle_overlay(self) -> None:
        view = MaskView.OVERLAY if self.overlay.isChecked() else MaskView.NONE
        self._canvas.set_look(mask=view, mask_step=self._link.index)
