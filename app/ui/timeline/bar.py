"""The timeline under the picture, or a camera's two buttons."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QMenu, QToolButton, QWidget

from culens.files.options import ExportOptions
from culens.render.films import VideoSource
from culens.session.camera import name_for_now
from culens.session.session import Session
from culens.ui.actions import add_action, add_toggle
from culens.ui.canvas.widget import Canvas
from culens.ui.file_dialogs import folder_near
from culens.ui.layouts import row
from culens.ui.text import Readout, clock_time
from culens.ui.throttle import Throttle
from culens.ui.timeline.player import Player
from culens.ui.timeline.strip import Strip

_SPEEDS = (0.1, 0.25, 0.5, 1, 2, 4)
_MARGINS = (8, 4, 8, 4)


def _button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


class Timeline(QWidget):
    def __init__(self, session: Session, player: Player, canvas: Canvas) -> None:
        super().__init__()
        self._playback = playback = session.playback
        self.strip = Strip(session)
        self.time = Readout("Time", "00:00.00 / 00:00.00", dim=False)
        self.speed = QComboBox()
        self.speed.setAccessibleName("Speed")
        self.speed.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.speed.addItems([f"{each:g}×" for each in _SPEEDS])
        self.speed.setCurrentIndex(_SPEEDS.index(1))
        self.speed.activated.connect(lambda index: player.set_speed(_SPEEDS[index]))
        play, self._mute, *others = map(
            _button, (player.play, player.mute, player.mark_in, player.mark_out, player.loop)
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
            _button(self.snapshot), _button(self.record), parent=self, margins=_MARGINS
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
