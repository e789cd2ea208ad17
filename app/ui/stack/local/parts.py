"""The controls of one mask: its parts, the tool that draws one of them, and its edge."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QPushButton, QSizePolicy, QWidget

from culens.edit.masks import (
    STORED_NAMES,
    Brush,
    FilePart,
    Linear,
    Mask,
    ObjectPart,
    Part,
    Radial,
    Range,
    Refine,
)
from culens.edit.step import Step
from culens.engine.masks.combine import SPANS
from culens.ui import theme
from culens.ui.canvas.view import MaskView
from culens.ui.file_dialogs import Mode, choose, folder_near
from culens.ui.models import with_model
from culens.ui.stack.controls import ChoiceControl, control_for, file_or_sequence
from culens.ui.stack.link import Control, StepLink, ValueLink
from culens.ui.stack.local.brush import BrushTool, Tip
from culens.ui.stack.local.following import Following, KeyedLink, PlaceKey
from culens.ui.stack.local.objects import DRAFT, ObjectButtons, ObjectTool
from culens.ui.stack.local.range import RangeEditor, RangeTool
from culens.ui.stack.local.shapes import LinearTool, RadialTool
from culens.ui.stack.local.tool import PartTool, own_mask, set_mask
from culens.ui.text import label, menu_text, tooltip
from culens.ui.widgets import column, discard, on_click, row, tool_button

_FIRST_STOPS = 0.4, 0.6, 1, 1  # as shares of a channel's span
_KINDS_IN_A_ROW = 3
_REFINING = "Moves the mask's edges onto the picture's."


class Kind(NamedTuple):
    label: str
    tool: type[PartTool[Any]]
    draft: Part


KINDS: dict[type[Part], Kind] = {
    ObjectPart: Kind("Object", ObjectTool, DRAFT),
    Linear: Kind("Gradient", LinearTool, Linear((0, 0), (0, 1))),
    Radial: Kind("Ellipse", RadialTool, Radial((0, 0), (1, 1))),
    Brush: Kind("Brush", BrushTool, Brush()),
    Range: Kind("Range", RangeTool, Range("lightness", _FIRST_STOPS)),
}


class PartRow(QWidget):
    def __init__(
        self, link: ValueLink, choose: Callable[[], None], remove: Callable[[], None]
    ) -> None:
        super().__init__()
        self._shown: object = None
        self.name = on_click(QPushButton(flat=True), choose)
        self.name.setCheckable(True)
        self.name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.operation = ChoiceControl(Part.parameters()["op"], link).box
        self.operation.setAccessibleName("How it joins the parts before it")
        self.invert = tool_button("Invert this part", "invert", checkable=True)
        self.invert.clicked.connect(lambda is_on: link.set(invert=is_on))
        self.remove = tool_button("Remove this part", "close", remove)
        parts = self.name, self.operation, self.invert, self.remove
        row(*parts, parent=self, stretch=self.name, spacing=2)

    def show_part(self, part: Part, is_chosen: bool) -> None:
        kind = KINDS.get(type(part))
        other = Path(part.file).name if isinstance(part, FilePart) else "Array"
        text = kind.label if kind else other
        self.name.setChecked(is_chosen)
        if (shown := (text, part.op, part.invert)) != self._shown:
            self._shown = shown
            self.name.setText(menu_text(text))
            self.name.setIcon(theme.icon(part.kind if kind else "open"))
            self.operation.setCurrentIndex(Part.parameters()["op"].choices.index(part.op))
            self.invert.setChecked(part.invert)


def controls_of(tool: PartTool[Any]) -> dict[str, Control]:
    controls = _own_controls(tool)
    if tool.link.editor.time is not None and (place := tool.draft.place):
        link = KeyedLink(tool.link, lambda: tool.part, tool.adjust, tool.position)
        controls["place"] = PlaceKey(link, STORED_NAMES.get(place[0], place[0]))
    return controls


def _own_controls(tool: PartTool[Any]) -> dict[str, Control]:
    if isinstance(tool, BrushTool):
        link, own = ValueLink(tool.link, lambda: tool.tip, tool.set_tip), Tip.parameters()
        return {
            name: control_for(own[name], link) for name in ("size", "softness", "flow", "erase")
        }
    if isinstance(tool, ObjectTool):
        return {"uses": ObjectButtons(tool)}
    if isinstance(tool, RadialTool):
        link = KeyedLink(tool.link, lambda: tool.part, tool.adjust, tool.position)
        return {"softness": control_for(Radial.parameters()["softness"], link)}
    if isinstance(tool, RangeTool):

        def switch_channel(part: Range) -> None:
            if part.channel != tool.part.channel:
                a, b, c, d = (round(share * SPANS[part.channel], 3) for share in _FIRST_STOPS)
                tool.adjust(replace(part, stops=(a, b, c, d)))

        link = ValueLink(tool.link, lambda: tool.part, switch_channel)
        return {"channel": control_for(Range.CHANNEL, link), "stops": RangeEditor(tool)}
    return {}


class MaskEditor(Control):
    """For the mask that its link's step holds."""

    grown = Signal()

    def __init__(self, link: StepLink, title: str) -> None:
        super().__init__()
        self.tool: PartTool[Any] | None = None
        self.rows: list[PartRow] = []
        self.following: Following | None = None  # made for the first film
        self.tool_controls: dict[str, Control] = {}
        self.link, self._canvas = link, link.canvas
        whole = KeyedLink(link, partial(own_mask, link), partial(set_mask, link))
        refine = ValueLink(
            link, lambda: own_mask(link).refine or Refine(), lambda made: whole.set(refine=made)
        )
        self.controls = {name: control_for(it, whole) for name, it in Mask.parameters().items()}
        self.controls |= {name: control_for(it, refine) for name, it in Refine.parameters().items()}
        self.refine = QCheckBox("Snap to edges")
        self.refine.setToolTip(tooltip(_REFINING))
        self.refine.clicked.connect(lambda is_on: whole.set(refine=Refine() if is_on else None))

        self.add = {
            draft.kind: tool_button(name, draft.kind, partial(self._add, draft))
            for name, _, draft in KINDS.values()
        }
        self.add["file"] = tool_button("File", "open", self._choose_file)
        kinds = QGridLayout()
        kinds.setSpacing(3)
        for at, button in enumerate(self.add.values()):
            button.setObjectName("labelled")
            button.setText(button.accessibleName())
            button.setToolTip("")
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            kinds.addWidget(button, *divmod(at, _KINDS_IN_A_ROW))
        self.overlay = tool_button("Show the mask (M)", "original", self._toggle_overlay, True)
        words = label(title)
        self.buttons = row(words, self.overlay, stretch=words, spacing=3)
        self._list, self._details = column(spacing=1), column(spacing=3)
        self._finish = QWidget()
        feather, *refining = (self.controls[name] for name in ("feather", *Refine.parameters()))
        switches = row(self.controls["invert"], self.refine)
        column(feather, switches, *refining, parent=self._finish, spacing=3)
        parts = self.buttons, kinds, self._list, self._details, self._finish
        self.whole = column(*parts, parent=self, margins=(0, 4, 0, 0), spacing=4)

        self._canvas.tool_ended.connect(self._on_tool_ended)
        self._canvas.look_changed.connect(self.refresh)

    def begin(self) -> None:
        """With the Select tool if that is waiting for its card, and else with the brush."""
        if isinstance(tool := self._canvas.tool, ObjectTool):
            tool.join(self.link)
            self._hold(tool)
            self.refresh()
        else:
            self._add(Brush())

    def set_open(self, is_open: bool) -> None:
        self.setVisible(is_open)
        if is_open:
            self._canvas.set_look(mask_step=self.link.index)
        elif self.tool:
            self._canvas.end_tool()

    def show_step(self, step: Step) -> None:
        if self.isHidden() or self.link.index is None:
            return
        mask, parts, look = self._mask(), self._parts(), self._canvas.look
        self._match_rows(len(parts))
        for position, (shown, part) in enumerate(zip(self.rows, parts, strict=True)):
            shown.show_part(part, bool(self.tool and self.tool.position == position))
        for control in (*self.controls.values(), *self.tool_controls.values()):
            control.show_step(step)
        for name in Refine.parameters():
            self.controls[name].setVisible(mask.refine is not None)
        self.refine.setChecked(mask.refine is not None)
        self._finish.setVisible(bool(mask.parts))
        can_follow = self.link.editor.time is not None and any(part.drawn for part in mask.parts)
        if can_follow and not self.following:
            self.following = Following(self.link)
            self.whole.insertWidget(self.whole.indexOf(self._finish), self.following)
        if self.following:
            self.following.setVisible(can_follow)
            self.following.show_step(step)
        is_own = look.mask_step == self.link.index
        self.overlay.setChecked(is_own and look.mask is not MaskView.NONE)

    def _mask(self) -> Mask:
        return own_mask(self.link)

    def _parts(self) -> tuple[Part, ...]:
        """With the draft, if there is one."""
        parts = self._mask().parts
        return (*parts, self.tool.draft) if self.tool and not self.tool.is_drawn else parts

    def _match_rows(self, count: int) -> None:
        while len(self.rows) > count:
            discard(self.rows.pop())
        while (at := len(self.rows)) < count:
            link = ValueLink(self.link, partial(self._part_at, at), partial(self._put, at))
            self.rows.append(PartRow(link, partial(self._choose, at), partial(self._remove, at)))
            self._list.addWidget(self.rows[-1])

    def _part_at(self, position: int) -> Part:
        return self._parts()[position]

    def _put(self, position: int, part: Part) -> None:
        if self.tool and self.tool.position == position:
            self.tool.adjust(part)
        else:
            set_mask(self.link, own_mask(self.link).with_part(position, part))

    def _remove(self, position: int) -> None:
        self._canvas.end_tool()
        mask = own_mask(self.link)
        parts = mask.parts[:position] + mask.parts[position + 1 :]
        set_mask(self.link, replace(mask, parts=parts))

    def _add(self, draft: Part) -> None:
        self._canvas.end_tool()
        count = len(own_mask(self.link).parts)
        # A range is most often there to narrow what is drawn.
        narrows = count and isinstance(draft, Range)
        self._start(count, replace(draft, op="intersect") if narrows else draft)

    def _choose(self, position: int) -> None:
        part, was_chosen = self._part_at(position), self.tool and self.tool.position == position
        self._canvas.end_tool()
        if isinstance(part, FilePart):
            self._choose_file(position)
        elif type(part) in KINDS and not was_chosen:
            self._start(position, KINDS[type(part)].draft)
        self.refresh()

    def _start(self, position: int, draft: Part) -> None:
        start = partial(self._start_tool, position, draft)
        with_model(self, self.link.document, start) if isinstance(draft, ObjectPart) else start()

    def _start_tool(self, position: int, draft: Part) -> None:
        if self.link.index is None or self._canvas.image is None:
            return
        self._hold(KINDS[type(draft)].tool(self.link, position, draft))

    def _hold(self, tool: PartTool[Any]) -> None:
        self.tool = tool
        tool.changed, self.tool_controls = self.refresh, controls_of(tool)
        for control in self.tool_controls.values():
            self._details.addWidget(control)
        if self._canvas.tool is not tool:
            self._canvas.start_tool(tool)
        self._canvas.set_look(mask_step=self.link.index)
        self.grown.emit()

    def _on_tool_ended(self) -> None:
        if self.tool:
            self.tool = None
            while self.tool_controls:
                discard(self.tool_controls.popitem()[1])
            self.refresh()

    def _choose_file(self, position: int | None = None) -> None:
        def chosen(path: Path) -> None:
            self._canvas.end_tool()
            parts, name = own_mask(self.link).parts, str(file_or_sequence(path, self.link))
            old = parts[position] if position is not None and position < len(parts) else None
            if isinstance(old, FilePart):
                self._put(parts.index(old), replace(old, file=name))
            else:
                self._put(len(parts), FilePart(name))

        start = folder_near(self.link.document.path)
        choose(self, "Choose a Mask", start, Mode.ExistingFile, chosen)

    def _toggle_overlay(self) -> None:
        view = MaskView.OVERLAY if self.overlay.isChecked() else MaskView.NONE
        self._canvas.set_look(mask=view, mask_step=self.link.index)
