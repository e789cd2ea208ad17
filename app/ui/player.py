"""Plays an animation through the stack."""

import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from culens.document.session import Session
from culens.ui.actions import configure_action
from culens.ui.canvas.widget import Canvas


class Player(QAction):
    """Checked while playing. Where the stack is too slow, frames are dropped and time is kept."""

    def __init__(self, parent: QWidget, session: Session, canvas: Canvas) -> None:
        super().__init__("P&lay", parent, checkable=True)
        self._document, self._browser = session.document, session.browser
        self._canvas, self._is_drawn = canvas, False
        self._due = 0.0  # when the frame on screen ends
        self._next_due: float | None = None  # of the frame that playing is about to bring
        self._clock = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        configure_action(self, "Space")
        self._clock.timeout.connect(self._advance)
        self.toggled.connect(self._resume)
        canvas.tool_ended.connect(self._resume)
        canvas.drawn.connect(self._on_drawn)
        self._document.image_changed.connect(self._on_frame)
        self._document.turned.connect(lambda: self.setChecked(self.isEnabled()))
        self._browser.changed.connect(self._resume)
        self._on_frame()

    def _on_frame(self) -> None:
        image = self._document.image
        # Dropping frames can come round to the one on screen, which is not drawn again.
        self._is_drawn = image is self._canvas.pipeline.image
        seconds = image._metadata.frame_seconds if image and self._document.path else None
        self.setEnabled(seconds is not None)
        if seconds is not None:
            now = time.monotonic()
            self._due, self._next_due = self._next_due or now + seconds, None
            self._clock.start(max(round((self._due - now) * 1000), 0))

    def _on_drawn(self) -> None:
        self._is_drawn = True
        self._advance()

    def _resume(self) -> None:
        self._due = max(self._due, time.monotonic())
        self._advance()

    def _expect(self, due: float) -> None:
        self._next_due = due

    def _advance(self) -> None:
        is_due = self._is_drawn and not self._clock.isActive() and not self._browser.is_loading
        if is_due and self.isChecked() and self.isEnabled() and not self._canvas.tool:
            self._is_drawn = False
            self._browser.play_on(self._due, self._expect)
