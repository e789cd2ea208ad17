"""Crop, Straighten, Heal, Mask and Select as the tool bar and the menu offer them."""

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction

from culens.edit.step import Step
from culens.filters.framework.filter import Filter
from culens.filters.registry import find_filter
from culens.session.document import Document
from culens.session.history import Change, EditChange, EditHolder
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.cards import Cards
from culens.ui.stack.link import StepLink
from culens.ui.widgets import configure_action


class ToolActions(QObject):
    """A tool works on the last step of its filter. One that it adds goes again if unused."""

    wanted = Signal()  # a tool is about to start, and needs the picture and its card in view

    def __init__(self, document: Document, canvas: Canvas, cards: Cards) -> None:
        super().__init__(cards)
        self._document, self._editor = document, document.editor
        self._canvas, self._cards = canvas, cards
        self._added: tuple[EditHolder, Step, Change | None] | None = None
        self._scrolled_from: int | None = None
        self.crop, self.heal = (QAction(text, self, checkable=True) for text in ("Cro&p", "&Heal"))
        self.straighten, self.mask = QAction("Strai&ghten", self), QAction("&Mask", self)
        self._filters = {self.crop: "crop", self.heal: "heal"}
        for action, key in (self.crop, "Shift+C"), (self.heal, "Shift+H"):
            configure_action(action, key, icon=self._filters[action])
        self.crop.triggered.connect(lambda is_on: self._switch("crop", is_on))
        self.heal.triggered.connect(lambda is_on: self._switch("heal", is_on))
        configure_action(self.straighten, "L").triggered.connect(self._straighten)
        configure_action(self.mask, "Q", icon="mask").triggered.connect(self._mask)
        self.select = configure_action(QAction("Select &Object", self), "Shift+Q", icon="object")
        self.select.setIconText("Select")
        self.select.triggered.connect(self._select)
        self.on_tool_bar = [self.crop, self.heal, self.mask, self.select]
        self.all = [self.crop, self.straighten, self.heal, self.mask, self.select]
        document.image_changed.connect(self._enable)
        canvas.tool_started.connect(self._show)
        canvas.tool_ended.connect(self._on_ended)
        self._enable()

    def _enable(self) -> None:
        """It is called for each frame of a film."""
        is_usable = self._document.image is not None and not self._document.is_preview
        if is_usable != self.crop.isEnabled():
            for action in self.all:
                action.setEnabled(is_usable)

    def _show(self) -> None:
        tool = self._canvas.tool
        steps = self._editor.stack[tool.index : tool.index + 1] if tool else ()
        for action, name in self._filters.items():
            action.setChecked(any(step.filter.name == name for step in steps))

    def _on_ended(self) -> None:
        if self._scrolled_from is not None:  # back to where the work was
            self._cards.verticalScrollBar().setValue(self._scrolled_from)
            self._scrolled_from = None
        self._show()
        QTimer.singleShot(0, self, self._drop_unused)  # the stack may be changing just now

    def _drop_unused(self) -> None:
        if not self._added or self._canvas.tool:
            return
        (holder, step, change), self._added = self._added, None
        editor = self._editor
        if editor.dragging or step not in (steps := holder.edit.steps):
            return
        if isinstance(change, EditChange) and change is editor.history.last:
            editor.history.forget(change)
            editor.put(holder, change.replacements[holder].before)  # it may no longer be shown
        elif holder is editor.holder:
            editor.remove(steps.index(step))

    def _end_tool(self) -> None:
        self._editor.end_drag()
        self._canvas.end_tool()
        self._drop_unused()

    def _switch(self, name: str, is_on: bool) -> None:
        self._end_tool()
        if is_on:
            self.wanted.emit()
            self._scrolled_from = self._cards.verticalScrollBar().value()
            if (index := self._last(kind := find_filter(name))) is None:
                self._editor.add(kind())
                self._added = self._editor.holder, Step(kind()), self._editor.history.last
            else:
                self._editor.set_values(index, enabled=True)
                self._cards.start_tool(index)
        self._show()

    def _last(self, kind: type[Filter]) -> int | None:
        steps = enumerate(self._editor.stack)
        return max((at for at, step in steps if type(step.filter) is kind), default=None)

    def _straighten(self) -> None:
        from culens.ui.stack.cropping import FrameTool

        if not self.crop.isChecked():
            self._switch("crop", True)
        if isinstance(tool := self._canvas.tool, FrameTool):
            tool.set_levelling(True)

    def _select(self) -> None:
        from culens.ui.models import with_model
        from culens.ui.stack.local.objects import ObjectTool

        def start() -> None:
            self._end_tool()
            self.wanted.emit()
            link = StepLink(self._document, self._canvas)
            self._canvas.start_tool(ObjectTool.before_its_card(link, self._add_mask))

        with_model(self._canvas, self._document, start)

    def _mask(self) -> None:
        self._end_tool()
        self.wanted.emit()
        self._add_mask()

    def _add_mask(self) -> None:
        if self._editor.dragging:
            self._editor.end_drag()
        if step := self._cards.masks.start():
            self._added = self._editor.holder, step, self._editor.history.last
