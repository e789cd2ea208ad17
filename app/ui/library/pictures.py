"""What the filmstrip and the grid have in common: the playlist as cells."""

import itertools
from pathlib import Path

from PySide6.QtCore import (
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QSize,
    QStringListModel,
    Qt,
)
from PySide6.QtGui import QColor, QHelpEvent, QPainter
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
    QWidget,
)

from culens.session.session import Session
from culens.session.shoot import Facts
from culens.ui.library.thumbnails import Thumbnails
from culens.ui.names import printable
from culens.ui.text import tooltip
from culens.ui.theme import ACCENT, DIM, TEXT, WELL

Index = QModelIndex | QPersistentModelIndex
_STARS = QColor("#ffd65a")
_CENTRE, _BOTTOM = Qt.AlignmentFlag.AlignCenter, Qt.AlignmentFlag.AlignBottom


def rating_text(rating: int) -> str:
    return "Rejected" if rating < 0 else "★" * rating


class _Cells(QStyledItemDelegate):
    def __init__(self, view: "Pictures") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.cell

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        QToolTip.showText(event.globalPos(), tooltip(index.data() or ""), view)
        return True

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        view, area = self._view, option.rect.adjusted(5, 7, -5, -5)
        path, metrics = view.paths[index.row()], option.fontMetrics
        facts = view.session.shoot.facts(path)
        name = metrics.elidedText(index.data(), Qt.TextElideMode.ElideMiddle, area.width() - 6)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            # A whole cell of colour, with a dark line that parts it from a picture of that colour.
            is_current = index == view.currentIndex()
            painter.fillRect(
                option.rect.adjusted(1, 3, -1, -1), ACCENT if is_current else ACCENT.darker(170)
            )
            painter.fillRect(area.adjusted(-1, -1, 1, 1), WELL)
        if view.has_names:
            painter.setPen(DIM)
            painter.drawText(area, _BOTTOM | Qt.AlignmentFlag.AlignHCenter, name)
            area.setBottom(area.bottom() - metrics.height() - 2)
        if picture := view.thumbnails.get(path, area.width() * view.devicePixelRatioF()):
            centre = area.center()
            area.setSize(picture.size().scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio))
            area.moveCenter(centre)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setOpacity(0.3 if facts and facts.rating < 0 else 1)
            painter.drawPixmap(area, picture)
            painter.setOpacity(1)
        else:
            painter.fillRect(area, WELL)
            painter.setPen(DIM)
            painter.drawText(area, _CENTRE, "" if view.has_names else name)
        if facts:
            _paint_marks(painter, area, facts)
        painter.restore()


def _paint_marks(painter: QPainter, area: QRect, facts: Facts) -> None:
    if text := rating_text(facts.rating):
        box = painter.boundingRect(
            area.adjusted(3, 0, 0, 0), _BOTTOM | Qt.AlignmentFlag.AlignLeft, text
        )
        painter.fillRect(box.adjusted(-3, 0, 3, 0), QColor(0, 0, 0, 170))
        painter.setPen(_STARS if facts.rating > 0 else TEXT)
        painter.drawText(box, _CENTRE, text)
    if facts.is_edited:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(WELL)
        painter.setBrush(ACCENT)
        painter.drawEllipse(area.topRight() + QPoint(-7, 8), 4, 4)


class Pictures(QListView):
    """Its current cell is the browser's."""

    has_names = False

    def __init__(
        self, parent: QWidget, session: Session, thumbnails: Thumbnails, cell: QSize
    ) -> None:
        super().__init__(parent, flow=QListView.Flow.LeftToRight, uniformItemSizes=True)
        self.session, self.thumbnails, self.cell = session, thumbnails, cell
        self.paths: tuple[Path, ...] = ()
        self.is_following = False
        # Laying out asks the model about every row, which must not mean a call into Python.
        self._model = QStringListModel(self)
        self.setModel(self._model)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setItemDelegate(_Cells(self))
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        thumbnails.changed.connect(self._repaint)
        session.shoot.changed.connect(self._repaint)

    def selected(self) -> list[Path]:
        ranges = self.selectionModel().selection().toList()
        spans = sorted((each.top(), each.bottom()) for each in ranges)
        return [path for first, last in spans for path in self.paths[first : last + 1]]

    def follow(self) -> None:
        playlist, selection = self.session.browser.playlist, self.selectionModel()
        is_new = playlist.paths is not self.paths and playlist.paths != self.paths
        self.is_following, current = True, self._current_path()
        if is_new:
            kept, self.paths = set(self.selected()), playlist.paths
            place = self.verticalScrollBar().value()
            names = printable("/".join(path.name for path in self.paths))
            self._model.setStringList(names.split("/") if self.paths else [])
            if len(kept) > 1:
                selection.select(self._selection_of(kept), QItemSelectionModel.SelectionFlag.Select)
            if place:
                self.doItemsLayout()
                self.verticalScrollBar().setValue(place)
        if is_new or current != playlist.current:
            index, flag = self._model.index(playlist.position), QItemSelectionModel.SelectionFlag
            self.setAutoScroll(current != playlist.current)
            selection.setCurrentIndex(
                index, flag.NoUpdate if selection.isSelected(index) else flag.ClearAndSelect
            )
            self.setAutoScroll(True)
            if current != playlist.current:
                self.scrollTo(index)
        self.is_following = False

    def _current_path(self) -> Path | None:
        return self.paths[row] if (row := self.currentIndex().row()) >= 0 else None

    def _selection_of(self, paths: set[Path]) -> QItemSelection:
        selection, row = QItemSelection(), 0
        for is_in, run in itertools.groupby(self.paths, paths.__contains__):
            first, row = row, row + len(list(run))
            if is_in:
                selection.select(self._model.index(first), self._model.index(row - 1))
        return selection

    def _repaint(self) -> None:
        self.viewport().update()
