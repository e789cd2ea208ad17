"""Plays an animation through the stack."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from culens.document.session import Session
from culens.ui.actions import dress
from culens.ui.canvas.widget import Canvas


class Player(QAction):
    """Checked while playing. A slow stack slows the animation down, and no frame is skipped."""

    def __init__(self, parent: QWidget, session: Session, canvas: Canvas) -> None:
        super().__init__("P&lay", parent, checkable=True)
        self._document, self._browser = session.document, session.browser
        self._canvas, self._is_drawn = canvas, False
        self._clock = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        dress(self, "Space")
        self._clock.timeout.connect(self._advance)
        self.toggled.connect(self._advance)
        canvas.drawn.connect(self._on_drawn)
        self._document.image_changed.connect(self._on_frame)
        self._document.turned.connect(lambda: self.setChecked(self.isEnabled()))
        self._browser.changed.connect(self._resume)
        self._on_frame()

    def _on_frame(self) -> None:
        image, self._is_drawn = self._document.image, False
        seconds = image._metadata.frame_seconds if image and self._document.path else None
        self.setEnabled(seconds is not None)
        if seconds is not None:
            self._clock.start(round(seconds * 1000))

    def _on_drawn(self) -> None:
        self._is_drawn = True
        self._advance()

    def _resume(self) -> None:
        if not self._browser.is_loading:
            self._advance()

    def _advance(self) -> None:
        is_due = self._is_drawn and not self._clock.isActive() and not self._browser.is_loading
        if is_due and self.isChecked() and self.isEnabled() and not self._canvas.tool:
            self._is_drawn = False
            self._browser.step_frame(1)
