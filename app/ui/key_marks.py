"""What the edit shows on the timeline: keys, corrections, and where a subject is lost."""

from functools import partial

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QContextMenuEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from culens.edit.keys import EASINGS, Key, is_same_time
from culens.edit.moving import (
    correction_times,
    key_times,
    with_keys_changed,
    without_corrections,
)
from culens.edit.step import Stack
from culens.filters.algorithms.tracking import frame_at
from culens.render.tracking import Span, lost_on_screen
from culens.session.session import Session
from culens.ui.stack.controls import choice_label
from culens.ui.text import clock_time
from culens.ui.theme import ACCENT, TEXT, WELL
from culens.ui.widgets import add_action, claims, named

HEIGHT = 15
_RADIUS, _LOOKING_MILLISECONDS = 6, 250
_LOST, _CORRECTION = QColor(235, 70, 60), QColor(255, 214, 90)
_DELETING = Qt.Key.Key_Delete, Qt.Key.Key_Backspace
_TOPIC = "tracking"


class KeyMarks(QWidget):
    """Lies along the top of the timeline. One diamond stands for all keys at its time."""

    def __init__(self, session: Session, strip: QWidget) -> None:
        super().__init__(strip)
        self._document, self._editor = session.document, session.document.editor
        self._playback = session.playback
        self.keys: dict[float, str] = {}  # with their easing
        self.corrections: list[float] = []
        self.lost: list[Span] = []
        self._grip: tuple[float, float] | None = None  # the mark's time, and the pointer's x
        self._looking = QTimer(self, singleShot=True, interval=_LOOKING_MILLISECONDS)
        self._looking.timeout.connect(self._look_for_losses)
        tip = "Drag a key to move it. Right-click it to ease or delete it."
        named(self, "Keys", tip, Qt.FocusPolicy.ClickFocus)
        self._editor.drag_ending.connect(self._let_go)

    def show_stack(self) -> None:
        stack = self._editor.stack if self._playback.times else ()
        keys = {time: easing for step in stack for time, easing in key_times(step).items()}
        corrections = [time for step in stack for time in correction_times(step)]
        if (keys, corrections) != (self.keys, self.corrections):
            self.keys, self.corrections = keys, corrections
            self.update()
        if not self._editor.dragging:
            self._look_for_losses()

    def x_of(self, time: float) -> float:
        return time / self._playback.times[-1] * self.width()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (times := self._playback.times):
            return
        with QPainter(self) as painter:
            for first, last in self.lost:
                start, end = self.x_of(first), self.x_of(times[frame_at(times[:-1], last) + 1])
                painter.fillRect(QRectF(start, 0, max(end - start, 3), HEIGHT / 2), _LOST)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(WELL)
            painter.setBrush(_CORRECTION)
            for time in self.corrections:
                painter.drawEllipse(self._centre_of(time), _RADIUS - 1, _RADIUS - 1)
            for time, easing in self.keys.items():
                painter.setBrush(TEXT if easing == "linear" else ACCENT)
                corners = (QPointF(*each) * _RADIUS for each in ((1, 0), (0, 1), (-1, 0), (0, -1)))
                painter.drawPolygon([self._centre_of(time) + corner for corner in corners])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (time := self._mark_at(event.position().x())) is None:
            event.ignore()  # the timeline seeks
        elif event.button() == Qt.MouseButton.LeftButton:
            self._go_to(time)
            self._grip = time, event.position().x()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not (self._grip and (times := self._playback.times)):
            event.ignore()
            return
        (time, start), x = self._grip, event.position().x()
        is_far = abs(x - start) >= QApplication.startDragDistance() / 2
        if self._editor.dragging or (is_far and time in self.keys):
            self._editor.begin_drag()
            to = times[frame_at(times[:-1], x / self.width() * times[-1])]
            stack = self._changed(self._editor.holder.edit.steps, time, time=to)
            self._editor.set_stack(stack, "Move the Key")
            self._go_to(to)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._let_go()
        self._editor.finish_drag()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if (time := self._mark_at(event.x())) is None:
            return
        menu = QMenu(self)
        for easing in EASINGS if time in self.keys else ():
            action = add_action(menu, choice_label(easing), partial(self._ease, time, easing))
            action.setCheckable(True)
            action.setChecked(easing == self.keys[time])
        menu.addSeparator()
        add_action(menu, "&Delete", partial(self._delete, time))
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(event.globalPos())

    def event(self, event: QEvent) -> bool:
        return claims(event, _DELETING) or super().event(event)  # or the film would go to the trash

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _DELETING and (times := self._playback.times):
            if (time := self._mark_at(self.x_of(times[self._playback.position]))) is not None:
                self._delete(time)
        else:
            event.ignore()

    def _let_go(self) -> None:
        self._grip = None

    def _go_to(self, time: float) -> None:
        self._playback.play(0)
        self._playback.go_to(frame_at(self._playback.times[:-1], time))

    def _centre_of(self, time: float) -> QPointF:
        """A key beyond the film's end stays within reach."""
        return QPointF(min(max(self.x_of(time), _RADIUS), self.width() - _RADIUS), HEIGHT / 2)

    def _mark_at(self, x: float) -> float | None:
        times = (*self.keys, *self.corrections)
        near = [time for time in times if abs(self._centre_of(time).x() - x) <= _RADIUS + 1]
        return min(near, key=lambda time: abs(self.x_of(time) - x), default=None)

    def _changed(self, stack: Stack, at: float, **values: float | str) -> Stack:
        """Without values the keys at that time go."""

        def change(name: str, key: Key) -> Key | None:
            if not is_same_time(key.time, at):
                return key
            return key._replace(**values) if values else None  # type: ignore[arg-type]

        return tuple(with_keys_changed(step, change, at) for step in stack)

    def _ease(self, time: float, easing: str) -> None:
        self._editor.set_stack(
            self._changed(self._editor.stack, time, easing=easing), "Ease the Key"
        )

    def _delete(self, time: float) -> None:
        self._editor.end_drag()
        if time in self.keys:
            self._editor.set_stack(self._changed(self._editor.stack, time), "Delete the Key")
        else:
            stack = tuple(without_corrections(step, time) for step in self._editor.stack)
            self._editor.set_stack(stack, "Delete the Correction")

    def _look_for_losses(self) -> None:
        frame = self._document.image if self._playback.times else None
        lost = lost_on_screen(self._editor.stack, frame) if frame else []
        if lost is None:
            self._looking.start()
        elif lost != self.lost:
            self.lost = lost
            self.update()
            self._editor.changed_track.emit()
            if lost:
                self._document.complain(
                    f"The mask loses its subject at {clock_time(lost[0][0])}. Where the timeline "
                    "is red, put the mask back on it, or choose Not in the Picture.",
                    _TOPIC,
                )
            else:
                self._document.settled.emit(_TOPIC)
