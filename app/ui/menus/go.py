"""The Go menu: through images, frames and pages, and playing."""

import math
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from culens.files.reading import is_named_raw
from culens.files.sequences import numbered_like
from culens.render.sources import SequenceSource
from culens.session.session import Session
from culens.ui import theme
from culens.ui.canvas.widget import Canvas
from culens.ui.widgets import add_action, add_toggle

_FASTEST = 16


class GoMenu(QMenu):
    def __init__(self, window: QWidget, session: Session, canvas: Canvas) -> None:
        super().__init__("&Go", window)
        self._session = session
        step, go_to = session.browser.step, session.browser.go_to
        self.next = add_action(self, "&Next Image", lambda: step(1), "Right", "PgDown", icon="next")
        self.previous = add_action(
            self, "&Previous Image", lambda: step(-1), "Left", "PgUp", icon="previous"
        )
        add_action(self, "&First Image", lambda: go_to(0), "Home")
        add_action(self, "L&ast Image", lambda: go_to(-1), "End")
        self._among_images = self.actions()
        self.addSeparator()
        self._among_frames = [
            add_action(self, "Ne&xt Frame or Page", lambda: self._step_frame(1), "."),
            add_action(self, "P&revious Frame or Page", lambda: self._step_frame(-1), ","),
        ]
        self.player = Player(self, session, canvas)
        session.playback.changed.connect(self._enable)
        session.browser.changed.connect(self._enable)
        session.loader.reloaded.connect(self._enable)
        self._enable()

    def _step_frame(self, offset: int) -> None:
        if self._session.playback.times:
            self._session.playback.step(offset)
        else:
            self._session.loader.step_frame(offset)

    def _enable(self) -> None:
        image = self._session.document.image
        for action in self._among_images:
            action.setEnabled(len(self._session.browser.playlist.paths) > 1)
        for action in self._among_frames:
            is_paged = image and image._metadata.frame_count > 1 and not image._metadata.is_video
            action.setEnabled(bool(is_paged or self._session.playback.times))


class Player(QObject):
    """The keys that play, and the timer that brings each frame."""

    def __init__(self, menu: QMenu, session: Session, canvas: Canvas) -> None:
        super().__init__(menu)
        self._session, self._canvas = session, canvas
        self._playback = playback = session.playback
        self._has_failed = self._has_keys = False
        self._lenders: list[tuple[QAction, list[QKeySequence]]] = []
        self.play = add_toggle(menu, "P&lay", self._toggle, "Space", icon="play")
        self._shuttles = {
            "J": add_action(menu, "Play &Backwards, Faster", partial(self._shuttle, -1)),
            "K": add_action(menu, "&Stop", partial(playback.play, 0)),
            "L": add_action(menu, "Play For&wards, Faster", partial(self._shuttle, 1)),
        }
        self.loop = add_toggle(menu, "L&oop", playback.set_loop, icon="loop")
        self.mute = add_toggle(menu, "&Mute", self._mute, icon="mute")
        mark_in, mark_out = partial(self._mark, True), partial(self._mark, False)
        self.mark_in = add_action(menu, "Set the &In Point", mark_in, "[", icon="in")
        self.mark_out = add_action(menu, "Set the O&ut Point", mark_out, "]", icon="out")
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)
        canvas.drawn.connect(self._on_drawn)
        canvas.failed.connect(self._on_failed)
        playback.arrived.connect(self._advance)
        playback.changed.connect(self._show_state)
        session.browser.changed.connect(self._show_state)
        self._show_state()

    def borrow_keys(self, window: QWidget) -> None:
        """While a film is open, J, K and L are the player's, and the window's take Shift."""
        keys = [QKeySequence(key) for key in self._shuttles]
        self._lenders = [
            (each, each.shortcuts()) for each in window.actions() if each.shortcut() in keys
        ]
        window.addActions([*self._shuttles.values()])
        self._show_state()

    def set_speed(self, speed: float) -> None:
        playback = self._playback
        playback.speed = speed
        playback.play(math.copysign(speed, playback.clock.rate) if playback.is_playing else 0)

    def _toggle(self, is_on: bool) -> None:
        session, path = self._session, self._session.document.path
        if self._playback.times:
            self._playback.play(self._playback.speed if is_on else 0)
        elif path and len(paths := numbered_like(path, [*session.browser.playlist.listed])) > 1:
            source = SequenceSource(paths)
            self._playback.play_sequence(source, source.frame_paths.index(path))
        else:
            session.document.say("No other file here is numbered like this one.", "playing")
            self.play.setChecked(False)

    def _shuttle(self, direction: int) -> None:
        rate = self._playback.clock.rate * direction
        speed = min(2 * rate, _FASTEST) if rate > 0 else self._playback.speed
        self._playback.play(direction * speed)

    def _mute(self, is_muted: bool) -> None:
        self._playback.is_muted = is_muted
        self._playback.changed.emit()

    def _mark(self, is_in: bool) -> None:
        """On the point itself it takes the point away."""
        playback = self._playback
        here, first, last = playback.position, playback.first, playback.last
        end = len(playback.times) - 2
        if is_in:
            playback.set_range(0 if here == first else here, last if here <= last else end)
        else:
            playback.set_range(first if here >= first else 0, end if here == last else here)

    def _on_drawn(self) -> None:
        self._has_failed, drawn = False, self._session.document.image
        self._advance()
        if drawn is not self._session.document.image:
            # Otherwise the next frame could take this one's place before the window shows it.
            QCoreApplication.sendPostedEvents(self._canvas.window(), QEvent.Type.UpdateRequest)

    def _on_failed(self) -> None:
        self._has_failed = True
        self._advance()

    def _advance(self) -> None:
        """A frame is handed over only once the last is drawn, so that none is cancelled."""
        is_free = self._has_failed or self._canvas.pipeline.image is self._session.document.image
        seconds = self._playback.advance(is_free)
        if seconds is None:
            self._timer.stop()
        else:
            self._timer.start(max(math.ceil(seconds * 1000), 1))

    def _show_state(self) -> None:
        playback, path = self._playback, self._session.document.path
        has_film = bool(playback.times)
        is_numbered = bool(path and path.stem[-1:].isdigit() and not is_named_raw(path))
        image = self._session.document.image
        is_still = bool(image and image._metadata.frame_count == 1)
        self.play.setEnabled(has_film or (is_numbered and is_still))
        self.play.setChecked(playback.is_playing)
        self.play.setIcon(theme.icon("pause" if playback.is_playing else "play"))
        self.loop.setChecked(playback.clock.loops)
        for action in *self._shuttles.values(), self.loop, self.mute, self.mark_in, self.mark_out:
            action.setEnabled(has_film)
        if self._lenders and has_film != self._has_keys:
            self._has_keys = has_film
            for action, keys in self._lenders:
                shifted = QKeySequence(f"Shift+{keys[0].toString()}")
                action.setShortcuts([shifted] if has_film else keys)
            for key, action in self._shuttles.items():
                action.setShortcut(QKeySequence(key if has_film else ""))
