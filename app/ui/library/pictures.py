"""The playlist as cells with thumbnails, for both the filmstrip and the grid."""

import itertools
from collections import OrderedDict
from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import (
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QSize,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
    QWidget,
)

from culens.edit.edit import NO_EDIT
from culens.files.folders import name_of
from culens.files.marks import Marks
from culens.files.reading import is_named_merge
from culens.files.stamps import stamp_of
from culens.library.develop import with_default_edit
from culens.library.edits import edits_file, read_saved
from culens.library.pairs import Facts
from culens.model.errors import FileError
from culens.session.session import Session
from culens.session.tasks import THUMBNAILS_AT_ONCE
from culens.ui.exchange import as_qimage
from culens.ui.text import printable, tooltip
from culens.ui.theme import ACCENT, DIM, TEXT, WELL

_SIDES = 192, 256, 384, 768
_MOST_PIXELS = 25_000_000
Index = QModelIndex | QPersistentModelIndex
_STARS = QColor("#ffd65a")
LABEL_COLOURS = {
    "Red": QColor("#e5534b"),
    "Yellow": QColor("#e3c341"),
    "Green": QColor("#57ab5a"),
    "Blue": QColor("#4a7fe8"),
    "Purple": QColor("#b07ae0"),
}
_CENTRE, _BOTTOM = Qt.AlignmentFlag.AlignCenter, Qt.AlignmentFlag.AlignBottom


class _Entry(NamedTuple):
    picture: QPixmap | None  # None for a file that cannot be read
    side: int  # 0 once it is out of date
    stamps: Hashable


class Thumbnails(QObject):
    """Reads only what is being painted, and queues nothing, so scrolling leaves no work behind."""

    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._tasks = session.document.tasks
        self._entries: OrderedDict[Path, _Entry] = OrderedDict()
        self._reading: dict[Path, bool] = {}  # whether it has changed meanwhile
        self._pixels, self._has_started = 0, False
        session.culling.edited.connect(self._outdate)

    def start(self) -> None:
        """Once the main image is shown, with which they must not compete."""
        if not self._has_started:
            self._has_started = True
            self.changed.emit()

    def get(self, path: Path, side: float = 1) -> QPixmap | None:
        """The best that there is now. `changed` follows when there is a better one."""
        wanted = next((each for each in _SIDES if each >= side), _SIDES[-1])
        if entry := self._entries.get(path):
            self._entries.move_to_end(path)
        is_free = self._has_started and len(self._reading) < THUMBNAILS_AT_ONCE
        if is_free and path not in self._reading and (not entry or entry.side < wanted):
            self._reading[path] = False
            self._tasks.run(
                "thumbnails", partial(_read, path, wanted), partial(self._keep, path, wanted)
            )
        return entry.picture if entry else None

    def refresh(self) -> None:
        """Reads again the files and edits that have changed."""
        entries = [(path, entry.stamps) for path, entry in self._entries.items()]
        self._tasks.run(
            "thumbnails",
            lambda: [path for path, stamps in entries if stamps != _stamps(path)],
            self._outdate,
        )

    def _keep(self, path: Path, side: int, found: tuple[QImage | None, Hashable]) -> None:
        picture = None if found[0] is None else QPixmap.fromImage(found[0])
        self._pixels -= _cost(self._entries.pop(path, None))
        self._entries[path] = _Entry(picture, 0 if self._reading.pop(path) else side, found[1])
        self._pixels += _cost(self._entries[path])
        while self._pixels > _MOST_PIXELS:
            self._pixels -= _cost(self._entries.popitem(last=False)[1])
        self.changed.emit()

    def _outdate(self, paths: Collection[Path]) -> None:
        for path in paths:
            if path in self._entries:
                self._entries[path] = self._entries[path]._replace(side=0)
            if path in self._reading:
                self._reading[path] = True
        if paths:
            self.changed.emit()


def _cost(entry: _Entry | None) -> int:
    picture = entry and entry.picture
    return max(picture.width() * picture.height() if picture else 0, 10_000) if entry else 0


def _stamps(path: Path) -> Hashable:
    return stamp_of(path), (file := edits_file(path)) and stamp_of(file)


def _read(path: Path, side: int) -> tuple[QImage | None, Hashable]:
    from culens.render.thumbnails import file_thumbnail  # not before the first picture

    stamps = _stamps(path)
    edit = NO_EDIT
    with suppress(FileError):
        saved = read_saved(path)
        edit = (with_default_edit(saved, path) if is_named_merge(path) else saved).edit
    with suppress(Exception):  # opening the picture says what is wrong
        pixels = file_thumbnail(path, side, edit.steps, edit.source if edit else "preview")
        return as_qimage(pixels), stamps
    return None, stamps


def rating_text(rating: int) -> str:
    return "Rejected" if rating < 0 else "★" * rating


def marks_text(marks: Marks) -> list[str]:
    """Its rating, its label and its keywords, as far as it has them."""
    keywords = (each.rpartition("|")[2] for each in own_keywords(marks))
    parts = rating_text(marks.rating), ", ".join(marks.labels), ", ".join(keywords)
    return [*filter(None, parts)]


def own_keywords(marks: Marks) -> list[str]:
    """darktable keeps notes to itself among them."""
    return [each for each in marks.keywords if not each.startswith("darktable|")]


class _Cells(QStyledItemDelegate):
    def __init__(self, view: "Pictures") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.cell

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        if index.isValid():
            facts = self._view.session.shoot.facts(self._view.paths[index.row()])
            lines = index.data(), *((*marks_text(facts.marks), *facts.versions) if facts else ())
            QToolTip.showText(event.globalPos(), "".join(map(tooltip, lines)), view)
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
        line = QRect(area.bottomLeft(), area.bottomRight()).adjusted(0, 1 - metrics.height(), 0, 0)
        colours = [*filter(None, map(LABEL_COLOURS.get, facts.marks.labels))] if facts else []
        for at, colour in enumerate(colours):
            painter.fillRect(line.adjusted(line.width() * at // len(colours), 0, 0, 0), colour)
        painter.setPen(WELL if colours else DIM)
        painter.drawText(line, _CENTRE, name)
        area.setBottom(line.top() - 3)
        if picture := view.thumbnails.get(path, area.width() * view.devicePixelRatioF()):
            centre = area.center()
            area.setSize(picture.size().scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio))
            area.moveCenter(centre)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setOpacity(0.3 if facts and facts.marks.rating < 0 else 1)
            painter.drawPixmap(area, picture)
            painter.setOpacity(1)
        else:
            painter.fillRect(area, WELL)
        notes = [f"{len(facts.versions) + 1} versions"] if facts and facts.versions else []
        if view.isWrapping() and (other := view.session.shoot.companions.get(path)):
            notes.insert(0, f"{path.suffix[1:]}+{other.suffix[1:]}".upper())
        if notes:
            _paint_label(painter, area, Qt.AlignmentFlag.AlignTop, ", ".join(notes), TEXT)
        if facts:
            _paint_marks(painter, area, facts)
        painter.restore()


def _paint_label(
    painter: QPainter, area: QRect, edge: Qt.AlignmentFlag, text: str, colour: QColor
) -> None:
    box = painter.boundingRect(area.adjusted(3, 0, 0, 0), edge | Qt.AlignmentFlag.AlignLeft, text)
    painter.fillRect(box.adjusted(-3, 0, 3, 0), QColor(0, 0, 0, 170))
    painter.setPen(colour)
    painter.drawText(box, _CENTRE, text)


def _paint_marks(painter: QPainter, area: QRect, facts: Facts) -> None:
    if text := rating_text(facts.marks.rating):
        _paint_label(painter, area, _BOTTOM, text, _STARS if facts.marks.rating > 0 else TEXT)
    if facts.is_edited:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(WELL)
        painter.setBrush(ACCENT)
        painter.drawEllipse(area.topRight() + QPoint(-7, 8), 4, 4)


class Pictures(QListView):
    """Its current cell is the browser's."""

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
        thumbnails.changed.connect(self.viewport().update)
        session.shoot.changed.connect(self.viewport().update)

    def paintEvent(self, event: QPaintEvent) -> None:
        """From Python, or each cell would wait for its lock while threads read thumbnails."""
        super().paintEvent(event)

    def selected(self) -> list[Path]:
        ranges = self.selectionModel().selection().toList()
        spans = sorted((each.top(), each.bottom()) for each in ranges)
        return [path for first, last in spans for path in self.paths[first : last + 1]]

    def follow(self) -> None:
        playlist, selection = self.session.browser.playlist, self.selectionModel()
        is_new = playlist.paths is not self.paths and playlist.paths != self.paths
        current = self.paths[row] if (row := self.currentIndex().row()) >= 0 else None
        self.is_following = True
        if is_new:
            kept, self.paths = set(self.selected()), playlist.paths
            place = self.verticalScrollBar().value()
            names = printable("/".join(map(name_of, self.paths)))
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

    def _selection_of(self, paths: set[Path]) -> QItemSelection:
        selection, row = QItemSelection(), 0
        for is_in, run in itertools.groupby(self.paths, paths.__contains__):
            first, row = row, row + len(list(run))
            if is_in:
                selection.select(self._model.index(first), self._model.index(row - 1))
        return selection
