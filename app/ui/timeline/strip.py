"""A film's length as a strip of thumbnails, with the playhead, the range and what is cached."""

import bisect
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from culens.model.samples import Array
from culens.render.sources import Source
from culens.render.thumbnails import film_thumbnails
from culens.session.session import Session
from culens.ui.exchange import as_qimage
from culens.ui.theme import ACCENT, TEXT, WELL

_HEIGHT, _CACHE_HEIGHT = 44, 3
_THUMBNAILS = 24


class Strip(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Timeline")
        self.setFixedHeight(_HEIGHT)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._playback, self._tasks = session.playback, session.document.tasks
        self._source: Source | None = None
        self.thumbnails: list[QImage] = []
        self._head = 0.0

    def follow(self) -> None:
        playback = self._playback
        if (source := playback.source if playback.times else None) is not self._source:
            self._source, self.thumbnails = source, []
            if source:
                work = partial(
                    film_thumbnails,
                    source,
                    _THUMBNAILS,
                    4 * _HEIGHT,
                    lambda: source is self._source,
                )
                self._tasks.run("timeline", work, partial(self._take, source))
        self.update()

    def move_head(self) -> None:
        """Repaints only where the playhead was and is."""
        if self._playback.times:
            for x in self._head, self.x_of(self._playback.position):
                self.update(round(x) - 2, 0, 5, _HEIGHT)

    def x_of(self, index: int) -> float:
        times = self._playback.times
        return times[min(index, len(times) - 1)] / times[-1] * self.width()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._playback.play(0)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if times := self._playback.times:
            seconds = event.position().x() / self.width() * times[-1]
            self._playback.go_to(bisect.bisect_right(times, seconds) - 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        playback, height = self._playback, _HEIGHT - _CACHE_HEIGHT - 1
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), WELL)
            if not (playback.times and playback.source):
                return
            if pictures := self.thumbnails:
                width = max(round(height * pictures[0].width() / pictures[0].height()), 8)
                for left in range(
                    event.rect().left() // width * width, event.rect().right() + 1, width
                ):
                    share = min((left + width / 2) / self.width(), 0.999)
                    painter.drawImage(
                        QRectF(left, 0, width - 1, height), pictures[int(share * len(pictures))]
                    )
            start, end = self.x_of(playback.first), self.x_of(playback.last + 1)
            for outside in QRectF(0, 0, start, height), QRectF(end, 0, self.width() - end, height):
                painter.fillRect(outside, QColor(20, 20, 20, 205))
            for index in playback.source.at_hand():
                start, end = self.x_of(index), self.x_of(index + 1)
                cached = QRectF(start, height + 1, max(end - start, 1), _CACHE_HEIGHT)
                painter.fillRect(cached, ACCENT)
            self._head = self.x_of(playback.position)
            painter.fillRect(QRectF(round(self._head) - 1, 0, 4, _HEIGHT), WELL)
            painter.fillRect(QRectF(round(self._head), 0, 2, _HEIGHT), TEXT)

    def _take(self, source: Source, pictures: list[Array]) -> None:
        if source is self._source:
            smooth = Qt.TransformationMode.SmoothTransformation
            rows = round(_HEIGHT * self.devicePixelRatioF())
            self.thumbnails = [as_qimage(each).scaledToHeight(rows, smooth) for each in pictures]
            self.update()
