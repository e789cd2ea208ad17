"""The controls of a Heal card."""

from culens.edit.step import Step
from culens.filters.detail.heal import Heal
from culens.ui.canvas.widget import Canvas
from culens.ui.layouts import column
from culens.ui.stack.controls import control_for
from culens.ui.stack.link import StepLink, ValueLink
from culens.ui.stack.local.heal_tool import HealTool
from culens.ui.stack.local.tip import Tip, tips
from culens.ui.stack.tools import ToolControl
from culens.ui.text import Readout


class HealControl(ToolControl):
    """The settings are those of the next spot, and change the chosen one too."""

    begins = True

    def __init__(self, link: StepLink, canvas: Canvas) -> None:
        super().__init__("Retouch", "heal", link, canvas)
        self.count = Readout("Spots", "00000 spots", right=True)
        self.row.addWidget(self.count)
        own, tip = Tip.parameters(), ValueLink(link, lambda: tips["heal"], self._set_tip)
        self.controls = {name: control_for(own[name], tip) for name in ("mode", "size", "softness")}
        self.column.addLayout(column(*self.controls.values(), spacing=3))

    @property
    def tool(self) -> HealTool | None:
        tool = self.canvas.tool
        return tool if isinstance(tool, HealTool) and tool.link is self.link else None

    def start(self, index: int) -> None:
        self.canvas.start_tool(tool := HealTool(self.canvas, self.link))
        tool.changed = self._refresh
        self._refresh()

    def show_step(self, step: Step) -> None:
        count = len(step.filter.spots) if isinstance(step.filter, Heal) else 0
        self.count.set_text(f"{count} spot" + "s" * (count != 1))
        for control in self.controls.values():
            control.show_step(step)

    def _refresh(self) -> None:
        if self.link.index is not None:
            self.show_step(self.link.editor.stack[self.link.index])

    def _set_tip(self, tip: Tip) -> None:
        if self.tool:
            self.tool.set_tip(tip)
        tips["heal"] = tip
        self._refresh()
