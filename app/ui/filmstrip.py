"""Thumbnails of the images that next and previous step through."""

from collections import OrderedDict
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, QStringListModel, Qt
from PySide6.QtGui import QAction, QHelpEvent, QPainter, QPixmap, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from culens.document.session import Session
from culens.files.stamps import Stamp, stamp_of
from culens.samples import Array
from culens.ui.actions import configure_action
from culens.ui.exchange import as_qimage
from culens.ui.names import printable
from culens.ui.settings import Settings
from culens.ui.stage import Stage
from culens.ui.text import tooltip
from culens.ui.theme import ACCENT, DIM, WELL

Index = QModelIndex | QPersistentModelIndex
_CELL = QSize(100, 70)
_MOST_KEPT = 400
_LONGEST_SIDE = 192


class _Cells(QStyledItemDelegate):
    def __init__(self, strip: "Filmstrip") -> None:
        super().__init__(strip)
        self._strip = strip

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return _CELL

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        QToolTip.showText(event.globalPos(), tooltip(index.data() or ""), view)
        return True

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        area: QRect = option.rect.adjusted(5, 7, -5, -5)
        painter.save()
        is_current = index == self._strip.currentIndex()
        if is_current:
            # A whole cell of colour, with a dark line that parts it from a picture of that colour.
            painter.fillRect(option.rect.adjusted(1, 3, -1, -1), ACCENT)
            painter.fillRect(area.adjusted(-1, -1, 1, 1), WELL)
        if picture := self._strip.thumbnail_at(index.row()):
            centre = area.center()
            area.setSize(picture.size().scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio))
            area.moveCenter(centre)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawPixmap(area, picture)
        else:
            painter.fillRect(area, WELL)
            painter.setPen(DIM)
            name = option.fontMetrics.elidedText(index.data(), Qt.TextElideMode.ElideMiddle, 84)
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, name)
        painter.restore()


class Filmstrip(QListView):
    """Reads only what is in view, one file at a time, and only once the main image is shown."""

    def __init__(self, stage: Stage, session: Session, settings: Settings) -> None:
        super().__init__(stage, flow=QListView.Flow.LeftToRight, uniformItemSizes=True)
        self._document, self._browser, self._settings = session.document, session.browser, settings
        self.thumbnails: OrderedDict[Path, QPixmap | None] = OrderedDict()
        self._stamps: dict[Path, Stamp] = {}
        self._has_started = self._is_reading = self._is_suppressed = False
        self._paths: tuple[Path, ...] = ()
        # Laying out asks the model about every row, which must not mean a call into Python.
        self._model = QStringListModel(self)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setModel(self._model)
        self.setItemDelegate(_Cells(self))
        self.setAccessibleName("Filmstrip")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFixedHeight(_CELL.height() + 10)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.toggle = QAction("Filmstrip", self, checkable=True)
        self.toggle.setChecked(settings.text("filmstrip") != "hidden")
        configure_action(self.toggle, "T", icon="filmstrip")
        self.toggle.toggled.connect(self._on_toggled)
        self.clicked.connect(lambda index: self._browser.go_to(index.row()))
        self._browser.changed.connect(self._follow)
        stage.shown.connect(self._start)
        self._document.noticed.connect(lambda notice: self._start() if notice.is_error else None)
        self._follow()

    def set_suppressed(self, suppressed: bool) -> None:
        self._is_suppressed = suppressed
        self._follow()

    def thumbnail_at(self, row: int) -> QPixmap | None:
        path = self._paths[row]
        if self._has_started and path not in self.thumbnails and not self._is_reading:
            self._is_reading, self._stamps[path] = True, stamp_of(path)
            self._document.tasks.run(
                "thumbnails",
                lambda: _thumbnail(path),
                lambda pixels: self._keep(path, QPixmap.fromImage(as_qimage(pixels))),
                lambda message: self._keep(path, None),
            )
        return self.thumbnails.get(path)

    def refresh(self) -> None:
        """Reads again the files that have changed."""
        stamps = self._stamps.copy()
        self._document.tasks.run(
            "thumbnails",
            lambda: [path for path, stamp in stamps.items() if stamp != stamp_of(path)],
            self._forget,
        )

    def wheelEvent(self, event: QWheelEvent) -> None:
        turned, bar = event.angleDelta(), self.horizontalScrollBar()
        bar.setValue(bar.value() - turned.x() - turned.y())

    def _start(self) -> None:
        self._has_started = True
        self.viewport().update()

    def _keep(self, path: Path, picture: QPixmap | None) -> None:
        self.thumbnails[path] = picture
        if len(self.thumbnails) > _MOST_KEPT:
            self._stamps.pop(self.thumbnails.popitem(last=False)[0], None)
        self._is_reading = False
        self.viewport().update()

    def _forget(self, paths: list[Path]) -> None:
        for path in paths:
            self.thumbnails.pop(path, None)
            self._stamps.pop(path, None)
        self.viewport().update()

    def _on_toggled(self, is_on: bool) -> None:
        self._settings.set_text("filmstrip", "shown" if is_on else "hidden")
        self._is_suppressed = False
        self._follow()

    def _follow(self) -> None:
        playlist = self._browser.playlist
        if playlist.paths is not self._paths and playlist.paths != self._paths:
            self._paths = playlist.paths
            self._model.setStringList(
                printable("/".join(path.name for path in self._paths)).split("/")
                if self._paths
                else []
            )
        has_several = len(playlist.paths) > 1
        self.toggle.setEnabled(has_several)
        self.setVisible(has_several and self.toggle.isChecked() and not self._is_suppressed)
        if has_several:
            self.setCurrentIndex(self._model.index(playlist.position))
            self.scrollTo(self.currentIndex())


def _thumbnail(path: Path) -> Array:
    from culens.render.thumbnails import file_thumbnail

    return file_thumbnail(path, _LONGEST_SIDE)
