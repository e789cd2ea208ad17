"""Notices, laid over the picture so that it does not move."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from culens.session.document import Document
from culens.session.events import Notice
from culens.ui.text import label, sentence
from culens.ui.widgets import row, tool_button

_MOST_SHOWN = 3
_MOST_WIDTH = 640
_MOST_CHARACTERS = 900
_MARGIN = 12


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
        width = min(text + 64 + self.button.sizeHint().width() * bool(self.notice.accept), most)
        self.resize(width, self.heightForWidth(width))


class Banner(QObject):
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
