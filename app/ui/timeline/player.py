"""The keys that play and step, and the timer that brings each frame."""

import math
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from culens.files.reading import is_named_raw
from culens.files.sequences import numbered_like
from culens.render.films import SequenceSource
from culens.session.session import Session
from culens.ui import theme
from culens.ui.actions import add_action, add_toggle
from culens.ui.canvas.widget import Canvas

_FASTEST = 16


class Player(QObject):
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
        self.mark_in = add_action(
            menu, "Set the &In Point", partial(self._mark, True), "[", icon="in"
        )
        self.mark_out = add_action(
            menu, "Set the O&ut Point", partial(self._mark, False), "]", icon="out"
        )
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)
        canvas.drawn.connect(self._on_drawn)
        canvas.failed.connect(self._on_failed)
        playback.arrived.connect(self._advance)
        playback.changed.connect(self._show_state)
        session.browser.changed.connect(self._show_state)
        self._show_state()

    def borrow_keys(self, actions: list[QAction]) -> None:
        """While a film is open, J, K and L are the player's, and these take them with Shift."""
        keys = [QKeySequence(key) for key in self._shuttles]
        self._lenders = [(each, each.shortcuts()) for each in actions if each.shortcut() in keys]
        self._show_state()

    def set_speed(self, speed: float) -> None:
        playback = self._playback
        playback.speed = speed
        playback.play(math.copysign(speed, playback.clock.rate) * playback.is_playing)

    def _toggle(self, is_on: bool) -> None:
        session = self._session
        if self._playback.times:
            self._playback.play(self._playback.speed * is_on)
        elif (path := session.document.path) and len(
            paths := numbered_like(path, [*session.browser.playlist.listed])
        ) > 1:
            source = SequenceSource(paths)
            self._playback.play_sequence(source, source.frame_paths.index(path))
        else:
            session.document.say("No other file here is numbered like this one.", "playing")
            self.play.setChecked(False)

    def _shuttle(self, direction: int) -> None:
        rate = self._playback.clock.rate * direction
        self._playback.play(
            direction * (min(2 * rate, _FASTEST) if rate > 0 else self._playback.speed)
        )

    def _mute(self, is_muted: bool) -> None:
        self._playback.is_muted = is_muted
        self._playback.changed.emit()

    def _mark(self, is_in: bool) -> None:
        """On the point itself it takes the point away."""
        playback = self._playback
        here, first, last, end = (
            playback.position,
            playback.first,
            playback.last,
            len(playback.times) - 2,
        )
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
        is_still = bool(
            (image := self._session.document.image) and image._metadata.frame_count == 1
        )
        self.play.setEnabled(has_film or (is_numbered and is_still))
        self.play.setChecked(playback.is_playing)
        self.play.setIcon(theme.icon("pause" if playback.is_playing else "play"))
        self.loop.setChecked(playback.clock.loops)
        for action in *self._shuttles.values(), self.loop, self.mute, self.mark_in, self.mark_out:
            action.setEnabled(has_film)
        if self._lenders and has_film != self._has_keys:
            self._has_keys = has_film
            for action, keys in self._lenders:
                action.setShortcuts(
                    [QKeySequence(f"Shift+{keys[0].toString()}")] if has_film else keys
                )
            for key, action in self._shuttles.items():
                action.setShortcut(QKeySequence(key if has_film else ""))

    @property
    def shuttles(self) -> list[QAction]:
        return [*self._shuttles.values()]
