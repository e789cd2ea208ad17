"""A mask's part in the list on its card, and the controls of the part that is being edited."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

from culens.edit.masks import Brush, FilePart, Linear, Part, Radial, Range
from culens.engine.masks.combine import SPANS
from culens.ui import theme
from culens.ui.actions import tool_button
from culens.ui.layouts import row
from culens.ui.stack.controls import ChoiceControl, control_for
from culens.ui.stack.link import Control, StepLink, ValueLink
from culens.ui.stack.local.brush import BrushTool
from culens.ui.stack.local.part_tool import PartTool
from culens.ui.stack.local.range_editor import RangeEditor
from culens.ui.stack.local.range_tool import RangeTool
from culens.ui.stack.local.shapes import LinearTool, RadialTool
from culens.ui.stack.local.tip import Tip
from culens.ui.text import menu_text

_FIRST_STOPS = 0.4, 0.6, 1, 1  # as shares of a channel's span


class Kind(NamedTuple):
    label: str
    tool: type[PartTool[Any]]
    draft: Part


KINDS: dict[type[Part], Kind] = {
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
        self.name = QPushButton(flat=True)
        self.name.setCheckable(True)
        self.name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.name.clicked.connect(choose)
        self.operation = ChoiceControl(Part.parameters()["op"], link).box
        self.operation.setAccessibleName("How it joins the parts before it")
        self.invert = tool_button("Invert this part", "invert")
        self.invert.setCheckable(True)
        self.invert.clicked.connect(lambda is_on: link.set(invert=is_on))
        self.remove = tool_button("Remove this part", "close", remove)
        parts = self.name, self.operation, self.invert, self.remove
        row(*parts, parent=self, stretch=self.name, margins=(0, 0, 0, 0), spacing=2)

    def show_part(self, part: Part, is_chosen: bool) -> None:
        kind = KINDS.get(type(part))
        text = (
            kind.label if kind else Path(part.file).name if isinstance(part, FilePart) else "Array"
        )
        self.name.setChecked(is_chosen)
        if (shown := (text, part.op, part.invert)) != self._shown:
            self._shown = shown
            self.name.setText(menu_text(text))
            self.name.setIcon(theme.icon(part.kind if kind else "open"))
            self.operation.setCurrentIndex(Part.parameters()["op"].choices.index(part.op))
            self.invert.setChecked(part.invert)


def controls_of(tool: PartTool[Any], step: StepLink) -> dict[str, Control]:
    if isinstance(tool, BrushTool):
        link, own = ValueLink(step, lambda: tool.tip, tool.set_tip), Tip.parameters()
        return {
            name: control_for(own[name], link) for name in ("size", "softness", "flow", "erase")
        }
    if isinstance(tool, RadialTool):
        link = ValueLink(step, lambda: tool.part, tool.adjust)
        return {"softness": control_for(Radial.parameters()["softness"], link)}
    if isinstance(tool, RangeTool):

        def switch_channel(part: Range) -> None:
            if part.channel != tool.part.channel:
                a, b, c, d = (round(share * SPANS[part.channel], 3) for share in _FIRST_STOPS)
                tool.adjust(replace(part, stops=(a, b, c, d)))

        link = ValueLink(step, lambda: tool.part, switch_channel)
        return {"channel": control_for(Range.CHANNEL, link), "stops": RangeEditor(tool)}
    return {}
