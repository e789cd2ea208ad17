"""The canvas, kept in step with the document, and the notices over it."""

from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QPushButton, QStackedLayout, QWidget

from culens.edit.step import Stack
from culens.engine import heap
from culens.engine.cuda.compiler import nvrtc_version
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import CudaEngine
from culens.filters.registry import built_in_filters
from culens.session.custom import without_custom
from culens.session.document import Document
from culens.session.events import Notice
from culens.session.session import Session
from culens.ui.canvas.widget import Canvas
from culens.ui.frame_bar import FrameBar
from culens.ui.text import label, sentence
from culens.ui.widgets import column, row, tool_button

_PAINTING_MILLISECONDS = 50
_TOPIC = "needs CUDA"
_MOST_SHOWN = 3
_MOST_WIDTH = 640
_MOST_CHARACTERS = 900
_MARGIN = 12
_AROUND_PICTURE = 16  # so that handles on its edges can be reached


class Stage(QWidget):
    shown = Signal()  # another image is on the screen

    def __init__(self, session: Session) -> None:
        super().__init__()
        document = self._document = session.document
        self._browser, self._playback = session.browser, session.playback
        self._is_new, self._shows_bare, self._is_arriving = True, False, False
        self._drawn_path: Path | None = None
        self._opened_count = document.opened_count
        self.canvas = canvas = Canvas(session.engine)
        canvas.margin = _AROUND_PICTURE
        self._pages = QStackedLayout(front := QWidget())
        self._pages.addWidget(canvas)
        self._column = column(front, parent=self, stretch=front, spacing=0)
        self.frame_bar = FrameBar(session)
        self.add_below(self.frame_bar)
        self.banner = Banner(document, front)
        self._fallback = CustomFilterFallback(document, canvas)
        canvas.engine_changed.connect(self._show)

        document.editor.changed.connect(self._on_edited)
        session.playback.changed.connect(self._follow_playing)
        document.image_changed.connect(self._show)
        session.references.changed.connect(lambda: canvas.set_reference(session.references.current))
        canvas.drawn.connect(self._on_drawn)
        canvas.failed.connect(self._on_failed)
        canvas.notice.connect(lambda text: document.say(text, "engine"))
        self._show()

    def add_below(self, widget: QWidget, is_next: bool = False) -> None:
        """At the bottom, or next to the picture."""
        self._column.insertWidget(1 if is_next else -1, widget)

    def add_instead(self, widget: QWidget) -> None:
        self._pages.addWidget(widget)

    def turn_to(self, page: QWidget) -> None:
        self.canvas.end_tool()
        self._pages.setCurrentWidget(page)
        page.setFocus()
        for message in self.banner.messages:
            message.raise_()

    def focus_page(self) -> None:
        (self._pages.currentWidget() or self.canvas).setFocus()

    def _follow_playing(self) -> None:
        self._show()
        if self._playback.is_playing != self.canvas.look.is_playing:
            self.canvas.set_look(is_playing=self._playback.is_playing)

    def _on_edited(self) -> None:
        # During fast playback, apply slider changes with the next frame, so as not to delay it.
        if not (self._document.editor.dragging and self._playback.is_quick):
            self._show()

    def _show(self) -> None:
        source, editor = self._document.source, self._document.editor
        self._shows_bare = False
        if source and self._document.image:
            image = self._document.image
            self.canvas.find_marks(image.pixels.dtype.kind == "f" and not image._metadata.is_video)
            # Moving through a list of filters is like a drag: a slow one may be reduced at first.
            is_moving = editor.dragging or editor.shown is not editor.stack
            # So is stepping through a folder, until the picture is there.
            self._is_arriving = (
                bool(editor.stack)
                and self._document.is_neighbour
                and self._document.path != self._drawn_path
            )
            is_moving |= self._is_arriving
            stack = () if self._document.is_preview else self._fallback.runnable(editor.shown)
            self.canvas.set_content(source, stack, is_moving, self._document.time)
        if self._opened_count != self._document.opened_count:
            self._is_new, self._opened_count = True, self._document.opened_count
            if not self._document.is_neighbour:
                self.canvas.fit()
            # Once the panels have followed, and before the window repaints.
            self._document.tasks.post(self.canvas.pipeline.wait_briefly)

    def _on_failed(self, text: str) -> None:
        """The last picture stays only if it is of this image. Otherwise the bare image is shown."""
        source = self._document.source
        self._document.complain(text, "drawing")
        if source and self._is_new and not self._shows_bare:
            self._shows_bare = True
            self.canvas.set_content(source, (), time=self._document.time)

    def _on_drawn(self) -> None:
        if not self._shows_bare:
            self._document.settled.emit("drawing")
        if self._is_new and self.canvas.pipeline.image is self._document.image:
            self._is_new, self._drawn_path = False, self._document.path
            if self._is_arriving and not self._shows_bare:
                self._show()
            QTimer.singleShot(_PAINTING_MILLISECONDS, self, self._prepare)

    def _prepare(self) -> None:
        """Preloads what the user may want next. It waits for the picture, so as not to delay it."""
        self._browser.preload_neighbours(self.canvas.engine)
        self._document.tasks.run("preload", built_in_filters)
        if isinstance(self.canvas.engine, CudaEngine):
            self._document.tasks.run("preload", nvrtc_version)  # for the first new kernel
        self._document.tasks.run("preload", heap.give_back_freed)
        self.shown.emit()


class CustomFilterFallback:
    """Leaves custom filters out of the picture without CUDA, and switches off one that crashes."""

    def __init__(self, document: Document, canvas: Canvas) -> None:
        self._document, self._canvas = document, canvas
        self._device: Device | None = None
        self._left_out: list[str] = []
        canvas.context_lost.connect(lambda _: self._switch_off_culprit())

    def runnable(self, stack: Stack) -> Stack:
        engine, shown = self._canvas.engine, stack
        if isinstance(engine, CudaEngine):
            self._device = engine.device
        elif engine:
            shown = without_custom(stack)
        left_out = [a.filter.name for a, b in zip(stack, shown, strict=True) if a is not b]
        if left_out != self._left_out:
            self._left_out = left_out
            self._document.settled.emit(_TOPIC)
            if left_out and engine:
                self._document.complain(
                    f"Kept in the stack, but left out of the picture: {left_out[0]} needs CUDA. "
                    f"{engine.notice or 'This window was started with the CPU engine'}.",
                    _TOPIC,
                )
        return shown if left_out else stack

    def _switch_off_culprit(self) -> None:
        """The change is saved, so that a restart does not run the crashing kernel again."""
        if self._device and self._device.culprit:
            editor = self._document.editor
            editor.end_drag()
            self._document.pin.amend(
                editor.edit.with_steps(without_custom(editor.stack, self._device.culprit)),
                "Switch Off",
            )
            self._document.complain(f"{self._device.lost}. The step is switched off.", "engine")


class Message(QFrame):
    def __init__(self, notice: Notice, banner: "Banner", over: QWidget) -> None:
        super().__init__(over)
        self.notice = notice
        self.setProperty("error", notice.is_error)
        self.setAccessibleName("Error" if notice.is_error else "Notice")
        self.setAccessibleDescription(notice.text)
        self.label = label(sentence(notice.text[:_MOST_CHARACTERS]), wrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        close = tool_button("Dismiss", "close", lambda: banner.dismiss(self))
        self.button = QPushButton(notice.button, self)
        self.button.setVisible(bool(notice.accept))
        self.button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.button.clicked.connect(lambda: notice.accept and notice.accept())
        row(self.label, self.button, close, parent=self, stretch=self.label, margins=(12, 6, 6, 6))
        if not (notice.is_error or notice.accept):
            reading_milliseconds = 3000 + 45 * len(notice.text)
            QTimer.singleShot(reading_milliseconds, self, lambda: banner.dismiss(self))

    def fit_width(self, most: int) -> None:
        text = self.label.fontMetrics().size(0, self.label.text()).width()
        button = self.button.sizeHint().width() if self.notice.accept else 0
        width = min(text + 64 + button, most)
        self.resize(width, self.heightForWidth(width))


class Banner(QObject):
    """Notices lie over the picture, so that it does not move."""

    def __init__(self, document: Document, over: QWidget) -> None:
        super().__init__(over)
        self.messages: list[Message] = []
        self._over = over
        over.installEventFilter(self)
        document.noticed.connect(self._show)
        document.settled.connect(self._settle)

    def dismiss(self, message: Message) -> None:
        if message in self.messages:
            self.messages.remove(message)
            message.hide()
            message.deleteLater()
            self._arrange()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._arrange()
        return False

    def _show(self, notice: Notice) -> None:
        if any(message.notice == notice for message in self.messages):
            return
        self._settle(notice.topic)
        if len(self.messages) == _MOST_SHOWN:
            self.dismiss(min(self.messages, key=lambda message: message.notice.is_error))
        self.messages.append(Message(notice, self, self._over))
        self.messages[-1].show()
        self._arrange()

    def _settle(self, topic: str) -> None:
        for message in [each for each in self.messages if each.notice.topic == topic]:
            self.dismiss(message)

    def _arrange(self) -> None:
        bottom = self._over.height() - _MARGIN
        for message in reversed(self.messages):
            message.fit_width(min(self._over.width() - 2 * _MARGIN, _MOST_WIDTH))
            message.move((self._over.width() - message.width()) // 2, bottom - message.height())
            bottom -= message.height() + _MARGIN // 2
