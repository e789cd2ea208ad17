"""The column of cards, kept in step with the stack."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QAction, QPalette
from PySide6.QtWidgets import QPushButton, QScrollArea, QWidget

from culens.edit.framing import is_straightening
from culens.edit.step import Step
from culens.files.metadata.record import MERGE
from culens.render.finish import TONE_MAP
from culens.session.document import Document
from culens.ui.canvas.route import FrameReport
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.basic import BasicLink, BasicPanel
from culens.ui.stack.link import StepLink
from culens.ui.stack.local.mask_cards import MaskCards
from culens.ui.stack.slider import Slider
from culens.ui.text import Throttle, duration, label
from culens.ui.widgets import NO_FOCUS, TAB_FOCUS, column, discard, named, on_click

if TYPE_CHECKING:
    from culens.ui.stack.card import Card
    from culens.ui.stack.merge_card import MergeCard
    from culens.ui.stack.raw_card import RawCard

_SPACING = 4
_MOST_UNFOLDED = 4
_FOLDED_AMONG_MANY = ("deconvolve", "tone_map", "color_mixer", "color_grade")
# How long a dragged control waits for its frame, so that the two share one repaint.
_WAIT_MILLISECONDS = 12
_FOLLOWING_SECONDS = 0.05
_HINT = "For more, search above or open the Filters menu."
_MORE_HELP = "Each slider above sets a step, which has a card of its own."


class Cards(QScrollArea):
    def __init__(self, document: Document, canvas: Canvas, auto: QAction) -> None:
        super().__init__(widgetResizable=True)
        self.cards: list[Card] = []
        self.basic = BasicPanel(document, canvas, auto)
        self.masks = MaskCards(document, canvas, _SPACING)
        self.masks.grown.connect(self._on_grown)
        self._shows_times = self._shows_all = False
        self._added: set[Card] = set()  # by name, so their user looks for them
        self.more: QPushButton | None = None  # made for the first card that is left out
        self.raw_card: RawCard | None = None  # made for the first raw file
        self.merge_card: MergeCard | None = None
        self._merge: object = None  # the file that this card is for
        self._document, self._editor, self._canvas = document, document.editor, canvas
        self._times: dict[Card, float | None] = {}  # None for a step fused into a later one
        self._has_problem = False
        self._shown: tuple[int, object] | None = None
        named(self, "Steps", focus=NO_FOCUS)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._sheet = QWidget()
        self.setWidget(self._sheet)
        self._hint = label(_HINT, dim=True, wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._hint.setMargin(12)
        self._column = column(self._hint, spacing=_SPACING)
        self._whole = column(
            self.basic,
            self.masks,
            self._column,
            parent=self._sheet,
            margins=(8, 2, 8, 8),
            spacing=_SPACING,
        )
        self._column.addStretch()
        self._marker = QWidget(self._sheet, autoFillBackground=True, visible=False)
        self._marker.setBackgroundRole(QPalette.ColorRole.Highlight)

        self._values_timer = QTimer(self, singleShot=True, interval=_WAIT_MILLISECONDS)
        self._values_timer.timeout.connect(self._show_values)
        self._following = Throttle(self, self._show_steps, _FOLLOWING_SECONDS)
        self._throttle = Throttle(self, self._show_times)
        self._moving = Throttle(self, self._show_frame)
        self._editor.changed.connect(self._on_changed)
        self._editor.changed_track.connect(self._show_frame)
        self._editor.drag_ending.connect(self._let_go)
        self._editor.added.connect(self._reveal)
        self._editor.refused.connect(lambda reason: self._on_changed())
        document.image_changed.connect(self._on_image_changed)
        canvas.drawn.connect(self._on_drawn)
        canvas.failed.connect(self._show_problem)
        document.settled.connect(self._on_settled)
        self._on_image_changed()

    def start_tool(self, index: int) -> None:
        self._scroll_soon(self.cards[index])
        self.cards[index].start_tool()

    def show_times(self, is_wanted: bool) -> None:
        self._shows_times = is_wanted
        for card in self.cards:
            card.title.set_time("")
        self._show_times()
        self._leave_out()

    def _let_go(self) -> None:
        self._marker.hide()
        for card in self.cards:
            card.let_go()

    def _on_changed(self) -> None:
        if self.merge_card:
            self.merge_card.show_edit()
        if not self._editor.dragging or len(self._editor.stack) != len(self.cards):
            self._match_stack()
        elif not self._values_timer.isActive():
            self._values_timer.start()

    def _on_image_changed(self) -> None:
        if self._document.is_raw_file and not self.raw_card:
            from culens.ui.stack.raw_card import RawCard

            self.raw_card = RawCard(self._document, self._canvas)
            self._whole.insertWidget(1, self.raw_card)
            self._order_tabs()
        if self.raw_card:
            self.raw_card.setVisible(self._document.is_raw_file)
        own = self._document.metadata
        if (merge := own.origin if own.file_format == MERGE else None) != self._merge:
            self._show_merge(merge)
        count, traits = self._document.opened_count, next(self._document.entering_traits(), None)
        kind = traits, self._editor.time is None
        last, self._shown = self._shown, (count, kind)
        # With a new picture the editor's signal follows.
        if not last or (count == last[0] and kind != last[1]):
            self._match_stack()
        elif count == last[0] and [step for step in self._editor.stack if step._is_keyed]:
            self._moving.request()

    def _show_frame(self) -> None:
        """Values that have keys, and what the masks offer there."""
        self.masks.show_values()
        for card, step in zip(self.cards, self._editor.stack, strict=False):
            if step._is_keyed and card.step is step:
                card.show_step(step)
        for control in self.basic.controls.values():
            if control.key and control.key.state != "key":
                control.refresh()

    def _show_merge(self, merge: object) -> None:
        if self.merge_card:
            discard(self.merge_card)
        self._merge, self.merge_card = merge, None
        if merge:
            from culens.ui.stack.merge_card import MergeCard

            self.merge_card = MergeCard(self._document, self._canvas)
            self._whole.insertWidget(0, self.merge_card)
            self._order_tabs()

    def _on_drawn(self, report: FrameReport) -> None:
        if self._values_timer.isActive():
            self._show_values()
        for timing in report.timings:
            for index in timing.indices:
                if index < len(self.cards):
                    is_last = index == timing.indices[-1]
                    self._times[self.cards[index]] = timing.seconds if is_last else None
        if self._shows_times:
            self._throttle.request()

    def _on_settled(self, topic: str) -> None:
        if topic == "drawing":
            self._show_problem("")

    def _show_problem(self, message: str) -> None:
        if message or self._has_problem:
            self._has_problem = bool(message)
            for card in self.cards:
                card.show_problem(message)
            self._leave_out()

    def _show_values(self) -> None:
        """Each control that is painted delays the frame, so only a held slider follows each."""
        self._values_timer.stop()
        if isinstance(held := self.focusWidget(), Slider) and held.is_held:
            held.update()
            self._following.request()
        else:
            self._show_steps()

    def _show_steps(self) -> None:
        self.masks.show_values()
        for card, step in zip(self.cards, self._editor.stack, strict=False):
            if card.step is not step:
                if not card.suits(step):
                    self._match_stack()
                    return
                card.show_step(step)
                self.basic.show_change_of(step)

    def _show_times(self) -> None:
        for card, seconds in self._times.items():
            if self._shows_times and card.step.enabled:
                card.title.set_time("fused" if seconds is None else duration(seconds))

    def _match_stack(self) -> None:
        """Cards outlive changes, and so keep the focus, the mouse and their folding."""
        self._values_timer.stop()
        self._following.stop()
        stack, old, spare = self._editor.stack, self.cards, list(self.cards)

        def take(step: Step, exactly: bool) -> "Card | None":
            for card in spare:
                if card.step is step if exactly else card.suits(step):
                    spare.remove(card)
                    return card
            return None

        unchanged = [take(step, True) for step in stack]
        self.cards = [
            card or take(step, False) or self._new_card(step)
            for card, step in zip(unchanged, stack, strict=True)
        ]
        raw_light = self.basic.raw_light
        self.basic.show_edit()
        self.masks.show_edit()
        self._fold_the_unused([card for card in self.cards if card not in old])
        for card in spare:
            card.link.index = None
            self._times.pop(card, None)
            self._added.discard(card)
        entering = self._document.entering_traits()
        for index, card in enumerate(self.cards):
            card.link.index, card.link.traits = index, next(entering, None)
        if self._canvas.tool and self._canvas.tool.has_lost_its_card:
            self._canvas.end_tool()
        for card, step in zip(self.cards, stack, strict=True):
            card.show_step(step)
        if self.cards != old:
            self._lay_out(spare)
            return
        self._leave_out()
        if self.basic.raw_light is not raw_light:
            self._order_tabs()

    def _link_to(self, step: Step) -> BasicLink | None:
        links = (card.link_to(step) for card in self.masks.cards)
        return self.basic.link_to(step) or next(filter(None, links), None)

    def _adds_nothing(self, index: int, card: "Card") -> bool:
        """Whether the panels and the Crop card tell all there is to know of its step."""
        if card in self._added or not (card.body.isHidden() and card.problem.isHidden()):
            return False
        if link := self._link_to(step := card.step):
            return link.shows_all_of(step)
        if step.filter == TONE_MAP and self._editor.edit.source.raw:
            return step == Step(TONE_MAP)
        return is_straightening(self._editor.stack, index)

    def _leave_out(self) -> None:
        """Hides the cards that add nothing, behind one button."""
        spare = {card for at, card in enumerate(self.cards) if self._adds_nothing(at, card)}
        spare = set() if self._shows_times else spare
        for card in self.cards:
            card.setVisible(self._shows_all or card not in spare)
        if spare and not self.more:
            self.more = on_click(QPushButton(flat=True), self._toggle_all, _MORE_HELP)
            self.more.setObjectName("more")
            self.more.setFocusPolicy(TAB_FOCUS)
            self._column.insertWidget(self._column.count() - 1, self.more)
        if self.more:
            text = f"Show All {len(self.cards)} Steps" if len(self.cards) > 1 else "Show the Step"
            self.more.setText("Show Fewer Steps" if self._shows_all else text)
            self.more.setVisible(bool(spare))

    def _toggle_all(self) -> None:
        self._shows_all = not self._shows_all
        self._leave_out()
        assert self.more
        self._scroll_soon(self.more)

    def _fold_the_unused(self, new: list["Card"]) -> None:
        """Those that the Basic panel or a crop sets, and more where many arrive at once."""
        stack = self._editor.stack
        for card in new:
            is_unused = not card.step.enabled or card.step.filter.name in _FOLDED_AMONG_MANY
            is_set_elsewhere = bool(self._link_to(card.step))
            is_set_elsewhere |= is_straightening(stack, self.cards.index(card))
            if is_set_elsewhere or (is_unused and len(new) > _MOST_UNFOLDED):
                card.set_folded(True)

    def _new_card(self, step: Step) -> "Card":
        from culens.ui.stack.card import Card  # not before the first picture

        card = Card(step, self._document, self._canvas)
        card.carried.connect(partial(self._carry, card.link))
        card.grown.connect(self._on_card_grown)
        return card

    def _lay_out(self, gone: list["Card"]) -> None:
        for card in gone:
            if card.isAncestorOf(self.window().focusWidget() or self):
                self._canvas.setFocus()
            self._column.removeWidget(card)
            discard(card)
        self._whole.setEnabled(False)  # or each card that is shown lays out all the others
        for index, card in enumerate(self.cards):
            if self._column.indexOf(card) != index:
                self._column.removeWidget(card)
                self._column.insertWidget(index, card)
        self._leave_out()
        self._whole.setEnabled(True)
        self._column.invalidate()
        self._whole.activate()
        self._hint.setHidden(bool(self.cards))
        self._order_tabs()

    def _on_card_grown(self) -> None:
        self._on_grown(cast("Card", self.sender()))

    def _on_grown(self, card: QWidget) -> None:
        self._order_tabs()
        self._scroll_soon(card)

    def _order_tabs(self) -> None:
        cards: list[QWidget | None] = [
            self.merge_card,
            self.basic,
            self.raw_card,
            self.masks,
            *self.cards,
        ]
        stops = [stop for card in cards if card for stop in _tab_stops(card)]
        for first, second in itertools.pairwise(stops):
            self.setTabOrder(first, second)

    def _reveal(self, index: int) -> None:
        if index < len(self.cards):
            self._added.add(self.cards[index])
            self.cards[index].show()
            self.cards[index].begin()
            self._scroll_soon(self.cards[index])

    def _scroll_soon(self, card: QWidget) -> None:
        """Once the column has grown."""
        QTimer.singleShot(0, card, lambda: self._scroll_to(card))

    def _scroll_to(self, card: QWidget) -> None:
        self._sheet.resize(self._sheet.width(), max(self._sheet.sizeHint().height(), 1))
        self._whole.activate()
        self.ensureWidgetVisible(card, 0, _SPACING)
        self.ensureVisible(0, card.mapTo(self._sheet, QPoint()).y(), 0, 0)  # a tall one's title

    def _carry(self, link: StepLink, pointer: QPoint, dropped: bool) -> None:
        y = self._sheet.mapFromGlobal(pointer).y()
        shown = [card for card in self.cards if not card.isHidden()]
        above = [card for card in shown if card.geometry().center().y() < y]
        self._marker.setVisible(not dropped)
        if link.index is None:
            return
        if dropped:
            # Next to the card that it has passed last, whatever is left out beyond that.
            own = shown.index(self.cards[link.index])
            self._editor.move(link.index, self.cards.index(shown[len(above) - (len(above) > own)]))
            return
        top = above[-1].geometry().bottom() + _SPACING // 2 if above else shown[0].y() - 2
        self._marker.setGeometry(8, top, self._sheet.width() - 16, 2)
        self._marker.raise_()
        self.ensureVisible(0, y, 0, 24)


def _tab_stops(widget: QWidget) -> Iterator[QWidget]:
    """Level by level, or PySide would keep a wrapper of each deleted grandchild with the card."""
    for child in widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
        if not child.isWindow():
            yield from [child] if child.focusPolicy() & Qt.FocusPolicy.TabFocus else []
            yield from _tab_stops(child)
