"""The timeline under the picture, or a camera's two buttons."""

import bisect
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QMenu, QWidget

from culens.files.options import ExportOptions
from culens.model.samples import Array
from culens.render.sources import Source, VideoSource
from culens.render.thumbnails import film_thumbnails
from culens.session.camera import name_for_now
from culens.session.session import Session
from culens.ui.canvas.widget import Canvas
from culens.ui.exchange import as_qimage
from culens.ui.file_dialogs import folder_near
from culens.ui.menus.go import Player
from culens.ui.text import Readout, Throttle, clock_time
from culens.ui.theme import ACCENT, TEXT, WELL
from culens.ui.widgets import TAB_FOCUS, add_action, add_toggle, button_for, column, named, row

if TYPE_CHECKING:
    from culens.ui.key_marks import KeyMarks

_SPEEDS = (0.1, 0.25, 0.5, 1, 2, 4)
_MARGINS = (8, 4, 8, 4)
_HEIGHT, _CACHE_HEIGHT = 44, 3
_THUMBNAILS = 24


class Timeline(QWidget):
    def __init__(self, session: Session, player: Player, canvas: Canvas) -> None:
        super().__init__()
        self._playback = playback = session.playback
        self.strip = Strip(session)
        self.time = Readout("Time", "00:00.00 / 00:00.00", dim=False)
        self.speed = named(QComboBox(), "Speed", focus=TAB_FOCUS)
        self.speed.addItems([f"{each:g}×" for each in _SPEEDS])
        self.speed.setCurrentIndex(_SPEEDS.index(1))
        self.speed.activated.connect(lambda index: player.set_speed(_SPEEDS[index]))
        play, self._mute, *others = map(
            button_for, (player.play, player.mute, player.mark_in, player.mark_out, player.loop)
        )
        parts = play, self.time, self.strip, *others, self._mute, self.speed
        row(*parts, parent=self, stretch=self.strip, margins=_MARGINS, spacing=4)
        self._throttle = Throttle(self, self._show_time)
        playback.changed.connect(self._show_state)
        canvas.drawn.connect(self._on_frame)
        playback.arrived.connect(self._on_arrived)
        self._show_state()

    def _show_state(self) -> None:
        source = self._playback.source
        self.setVisible(bool(self._playback.times))
        self._mute.setVisible(isinstance(source, VideoSource) and source.clip.has_sound)
        self.strip.follow()
        self._show_time()

    def _on_arrived(self) -> None:
        # Each repaint composes the whole window, so while playing it waits for the picture's.
        if not self._playback.is_playing:
            self._on_frame()

    def _on_frame(self) -> None:
        if self._playback.times:
            self.strip.move_head()
            self._throttle.request()

    def _show_time(self) -> None:
        if times := self._playback.times:
            self.time.set_text(
                f"{clock_time(times[self._playback.position])} / {clock_time(times[-1])}"
            )
            self.strip.update()


class CameraBar(QWidget):
    """Its files go to the user's pictures, named by the time."""

    def __init__(self, session: Session, menu: QMenu) -> None:
        super().__init__()
        self._session, self._camera = session, session.camera
        self.snapshot = add_action(menu, "&Take a Snapshot", self._snap, "Ctrl+T")
        self.record = add_toggle(menu, "Re&cord", self._record, "Ctrl+Shift+T")
        row(
            button_for(self.snapshot), button_for(self.record), parent=self, margins=_MARGINS
        ).addStretch()
        self._camera.changed.connect(self._show_state)
        self._show_state()

    def _snap(self) -> None:
        self._session.exporter.export(name_for_now(folder_near(None), ".png"), ExportOptions())

    def _record(self, is_on: bool) -> None:
        if is_on:
            self._camera.record(name_for_now(folder_near(None), ".mp4"))
        else:
            self._camera.stop_recording()

    def _show_state(self) -> None:
        for part in self, self.snapshot, self.record:
            part.setVisible(self._camera.is_on)
        self.record.setChecked(self._camera.is_recording)
        self.record.setIconText("Stop Recording" if self._camera.is_recording else "Record")


class Strip(QWidget):
    """A film's length as thumbnails, with the playhead, the range and what is cached."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Timeline")
        self.setFixedHeight(_HEIGHT)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._playback, self._tasks = session.playback, session.document.tasks
        self._source: Source | None = None
        self.thumbnails: list[QImage] = []
        self._head = 0.0
        self.marks: KeyMarks | None = None  # made for the first key or track
        self._session = session
        self._has_had_a_film = False

    def follow(self) -> None:
        playback = self._playback
        if (source := playback.source if playback.times else None) is not self._source:
            self._source, self.thumbnails = source, []
            if source and not self._has_had_a_film:  # until then a drag need not call it
                self._has_had_a_film = True
                self._session.document.editor.changed.connect(self._show_marks)
            if source:
                work = partial(film_thumbnails, source, _THUMBNAILS, 4 * _HEIGHT)
                take = partial(self._take, source)
                self._tasks.run("timeline", lambda: work(lambda: source is self._source), take)
        self._show_marks()
        self.update()

    def _show_marks(self) -> None:
        stack = self._session.document.editor.stack
        if not self.marks and self._source and [step for step in stack if step._is_keyed]:
            from culens.ui.key_marks import HEIGHT, KeyMarks

            self.marks = KeyMarks(self._session, self)
            self.marks.setFixedHeight(HEIGHT)
            column(self.marks, parent=self).addStretch()
            self.marks.show()
        if self.marks:
            self.marks.show_stack()

    def move_head(self) -> None:
        """Repaints only where the playhead was and is."""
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
                first = event.rect().left() // width * width
                for left in range(first, event.rect().right() + 1, width):
                    share = min((left + width / 2) / self.width(), 0.999)
                    picture = pictures[int(share * len(pictures))]
                    painter.drawImage(QRectF(left, 0, width - 1, height), picture)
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
