"""The card of a merge's settings, above the steps."""

from typing import Any

from culens.edit.step import Step
from culens.files.reading import merge_of
from culens.filters.merges.mode import Mode
from culens.render.merges import Merge
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.controls import NumberControl, control_for
from culens.ui.stack.folding import FoldingFrame
from culens.ui.stack.raw_card import SourceLink
from culens.ui.text import printable, tooltip
from culens.ui.widgets import column, row


class MergeLink(SourceLink):
    """Its step stands for the mode, under the edit's settings."""

    def __init__(self, document: Document, canvas: Canvas, own: Mode) -> None:
        super().__init__(document, canvas)
        self.own = own  # as the recipe has it

    @property
    def step(self) -> Step:
        return Step(self.own.under(self.editor.edit.source.merge))

    def set(self, **values: Any) -> None:
        wanted: Any = self.step.filter.changed(**values)
        super().set(merge=self.own.setting_for(wanted))


class MergeCard(FoldingFrame):
    """For the merge that is open."""

    def __init__(self, document: Document, canvas: Canvas) -> None:
        merge = merge_of(document.image)
        assert isinstance(merge, Merge)
        super().__init__(f"{merge.mode.label} of {len(merge.frames)} Frames")
        self._link = link = MergeLink(document, canvas, merge.recipe.mode)
        self.title.setToolTip(tooltip(printable(", ".join(merge.frames.names[:30]))))
        self.controls = {each.name: control_for(each, link) for each in link.own.parameters}
        for name, control in self.controls.items():
            if isinstance(control, NumberControl):
                control.slider.default = link.own.values()[name]
        column(*self.controls.values(), parent=self.body, margins=(0, 2, 4, 2), spacing=4)
        self.lay_out(row(self.fold, self.title, stretch=self.title, spacing=3))
        self.show_edit()

    def show_edit(self) -> None:
        for control in self.controls.values():
            control.refresh()
