"""The cards of the named masks, kept in step with the stack."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from culens.edit.masks import Mask
from culens.edit.sharing import free_name, mask_names
from culens.edit.step import Step
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.local.tool import own_mask
from culens.ui.widgets import column, discard

if TYPE_CHECKING:
    from culens.ui.stack.local.mask_card import MaskCard


class MaskCards(QWidget):
    grown = Signal(QWidget)  # that card

    def __init__(self, document: Document, canvas: Canvas, spacing: int) -> None:
        super().__init__(visible=False)
        self.cards: list[MaskCard] = []
        self._document, self._editor, self._canvas = document, document.editor, canvas
        self._column = column(parent=self, spacing=spacing)

    def start(self) -> Step | None:
        """Goes on with a mask that is still empty, or else adds one and returns its step."""
        holder = None
        if all(own_mask(card.link).parts for card in self.cards):
            # A mask is held by a step, and Exposure is the one that most masks get.
            mask = Mask(name=free_name("Mask", mask_names(self._editor.stack)))
            holder = Step("exposure:stops=0", mask=mask)
            self._editor.set_edit(self._editor.edit.with_added((holder,)), f"Add {mask.name}")
        if empty := next((card for card in self.cards if not own_mask(card.link).parts), None):
            for card in self.cards:
                card.set_folded(card is not empty)
            empty.begin()
        return holder

    def show_edit(self) -> None:
        """A card outlives the renaming of its mask."""
        names = mask_names(self._editor.stack)
        kept = {card.name: card for card in self.cards if card.name in names}
        spare = [card for card in self.cards if card.name not in names]
        self.cards = [
            kept.get(name) or (spare.pop(0) if spare else self._new_card(name, len(names)))
            for name in names
        ]
        for card in spare:
            card.link.index = None
            if card.isAncestorOf(self.window().focusWidget() or self):
                self._canvas.setFocus()
            card.set_folded(True)  # which ends its tool
            self._column.removeWidget(card)
            discard(card)
        for at, (card, name) in enumerate(zip(self.cards, names, strict=True)):
            if self._column.indexOf(card) != at:
                self._column.removeWidget(card)
                self._column.insertWidget(at, card)
            card.show_mask(name)
        self.setVisible(bool(names))

    def show_values(self) -> None:
        for card in self.cards:
            card.show_values()

    def _new_card(self, name: str, count: int) -> "MaskCard":
        from culens.ui.stack.local.mask_card import MaskCard  # not before a mask has a name

        card = MaskCard(name, self._document, self._canvas)
        card.grown.connect(lambda: self.grown.emit(card))
        card.set_folded(count > 1)
        return card
