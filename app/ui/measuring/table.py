"""The table of all open pictures and their scores."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QHeaderView, QPushButton, QTreeWidget, QTreeWidgetItem, QWidget

from culens.files.folders import distinct_names, natural_order
from culens.model.placement import Region
from culens.render.scoring import HIGHER_IS_BETTER, LABELS, METRICS, as_csv, loss_of, score_text
from culens.session.candidates import MOST_CANDIDATES, Candidates
from culens.session.session import Session
from culens.ui.canvas.widget import Canvas
from culens.ui.measuring.saving import choose_target, save_figure
from culens.ui.text import Readout, printable, sentence, tooltip
from culens.ui.theme import DIM, TEXT
from culens.ui.widgets import NO_FOCUS, column, named, on_click, row

_LINES = 10
_UP, _DOWN = Qt.SortOrder.AscendingOrder, Qt.SortOrder.DescendingOrder


class TableSection(QWidget):
    """The panel places its button. Nothing is scored while it is out of sight."""

    def __init__(
        self, session: Session, canvas: Canvas, selected: Callable[[], Region | None]
    ) -> None:
        super().__init__()
        self._session, self._canvas, self._selected = session, canvas, selected
        self.candidates = Candidates(session)
        self.order: list[Path] = []
        self._names: dict[Path, str] = {}
        self._score, self._is_reversed, self._is_seen = "", False, False  # no score is by name
        tip = "Scores all open pictures. Shift+W shows the next in the table."
        self.button = on_click(QPushButton("Table"), lambda: self.set_seen(self._is_seen), tip)
        self.button.setCheckable(True)
        self.rows = rows = named(QTreeWidget(), "Scores of all pictures", focus=NO_FOCUS)
        rows.setHeaderLabels(["Name", *LABELS.values()])
        rows.setRootIsDecorated(False)
        rows.setUniformRowHeights(True)
        rows.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        rows.setMinimumHeight(_LINES * self.fontMetrics().lineSpacing())
        rows.itemClicked.connect(
            lambda item: session.browser.turn_to(self.order[rows.indexOfTopLevelItem(item)])
        )
        header = rows.header()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        header.setSectionsMovable(False)
        header.setSectionsClickable(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(0, _UP)
        header.sectionClicked.connect(self._sort_by)
        self.state = Readout("Progress")
        self.copy = on_click(QPushButton("Copy as CSV"), self._copy)
        tip = "Saves the rectangle, or else the part that is in view, of every picture"
        self.figure = on_click(QPushButton("Save Figure…"), self._save_figure, tip)
        column(rows, self.state, row(self.copy, self.figure, spacing=4), parent=self, spacing=4)
        self.candidates.changed.connect(self._show)
        self.hide()

    def set_seen(self, is_seen: bool) -> None:
        self._is_seen = is_seen
        self.setVisible(self.button.isChecked())
        self.candidates.set_on(is_seen and self.button.isChecked())

    def open(self) -> None:
        self.button.setChecked(True)
        self.set_seen(self._is_seen)

    def flip(self) -> None:
        """Opens the table, or else the picture in its next row."""
        if not self.button.isChecked():
            self.open()
        elif order := self.order:
            shown = self._session.browser.playlist.current
            at = order.index(shown) + 1 if shown in order else 0
            self._session.browser.turn_to(order[at % len(order)])

    def show_live(self, scores: dict[str, float]) -> None:
        """The open picture's row follows a drag."""
        document = self._session.document
        if document.editor.dragging and self.isVisible() and document.path in self.order:
            self._fill(self.order.index(document.path), scores, is_current=True)

    def _scores(self, path: Path) -> dict[str, float]:
        found = self.candidates.rows.get(path)
        return found.scores if found else {}

    def _sort_by(self, section: int) -> None:
        """The best come first, until a second click."""
        score = ("", *METRICS)[section]
        self._score, self._is_reversed = score, score == self._score and not self._is_reversed
        falls = (score in HIGHER_IS_BETTER) != self._is_reversed
        self.rows.header().setSortIndicator(section, _DOWN if falls else _UP)
        self._show()

    def _show(self) -> None:
        candidates, rows, score = self.candidates, self.rows, self._score
        if (*self._names,) != (paths := candidates.paths):
            self._names = dict(zip(paths, distinct_names(paths), strict=True))
        self.order = sorted(paths, key=lambda path: natural_order(self._names[path]))
        if score:
            self.order.sort(key=lambda it: loss_of(score, self._scores(it).get(score, math.nan)))
        if self._is_reversed:
            self.order.reverse()
        while rows.topLevelItemCount() > len(paths):
            rows.takeTopLevelItem(0)
        rows.addTopLevelItems([QTreeWidgetItem() for _ in paths[rows.topLevelItemCount() :]])
        rows.clearSelection()
        done = {*filter(candidates.is_current, paths)}
        for index, path in enumerate(self.order):
            item = self._fill(index, self._scores(path), path in done)
            problem = sentence(found.problem) if (found := candidates.rows.get(path)) else ""
            item.setText(0, printable(self._names[path]))
            item.setSelected(path == self._session.document.path)
            for place in 0, 1:
                item.setToolTip(place, tooltip(problem or self._names[path]))
        is_whole, is_cut = len(done) == len(paths), len(paths) == MOST_CANDIDATES
        whole = f"The first {MOST_CANDIDATES} pictures" if is_cut else ""
        self.state.set_text(whole if is_whole else f"Scored {len(done)} of {len(paths)}")
        for button in self.copy, self.figure:
            button.setEnabled(is_whole and any(map(self._scores, paths)))

    def _fill(self, index: int, scores: dict[str, float], is_current: bool) -> QTreeWidgetItem:
        item = self.rows.topLevelItem(index)
        assert item
        for place, name in enumerate(METRICS, 1):
            item.setText(place, score_text(name, scores[name]) if name in scores else "–")
            item.setForeground(place, TEXT if is_current else DIM)
        return item

    def _copy(self) -> None:
        text = as_csv((self._names[path], self._scores(path)) for path in self.order)
        QGuiApplication.clipboard().setText(text)
        self._session.document.say("Copied the scores as CSV.", "clipboard")

    def _save_figure(self) -> None:
        canvas, score = self._canvas, self._score or "psnr"
        region = self._selected() or canvas.view.visible(canvas.view.size)
        labelled = [
            (self.candidates.rows[path].candidate, self._names[path], f"{LABELS[score]} {text}")
            for path in self.order
            if (scores := self._scores(path)) and (text := score_text(score, scores[score]))
        ]
        if region:
            save = partial(save_figure, self._session, canvas, labelled, region)
            choose_target(self, self._session, "figure", save, [it[0].path for it in labelled])
