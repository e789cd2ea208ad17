"""The list of the pictures that programs have sent."""

from functools import partial

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QPushButton, QWidget

from culens.session.listener import Listener
from culens.ui.text import label, printable
from culens.ui.widgets import TAB_FOCUS, named, row
from culens.ui.window import Window


class ListenerBar(QWidget):
    """It adds itself to the window, and the listener ends with that."""

    def __init__(self, window: Window, listener: Listener) -> None:
        super().__init__()
        self._listener, self._titles = listener, list[str]()
        self.pictures = named(QComboBox(), "Received picture", focus=TAB_FOCUS)
        self.pictures.setPlaceholderText("Nothing has arrived")
        self.pictures.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.pictures.activated.connect(lambda index: listener.show(self._titles[index]))
        self.reference = named(QPushButton("Use as Reference"), "Use as Reference", focus=TAB_FOCUS)
        self.reference.clicked.connect(lambda: listener.use_as_reference())
        address = label(f"Port {listener.port}", dim=True)
        layout = row(address, self.pictures, self.reference, parent=self, margins=(10, 4, 10, 4))
        layout.setStretchFactor(self.pictures, 1)
        self._keys = [QShortcut(QKeySequence(key), window) for key in ("Left", "Right")]
        for key, offset in zip(self._keys, (-1, 1), strict=True):
            key.activated.connect(partial(listener.step, offset))
        listener.changed.connect(self._show)
        window.closed.connect(listener.close)
        window.stage.add_below(self, is_next=True)
        self._show()

    def _show(self) -> None:
        shown, titles = self._listener.shown, [*self._listener.entries]
        if titles != self._titles:
            self._titles = titles
            self.pictures.clear()
            self.pictures.addItems([*map(printable, titles)])
        self.pictures.setCurrentIndex(titles.index(shown.title) if shown else -1)
        self.pictures.setEnabled(bool(titles))
        self.reference.setEnabled(bool(shown))
        for key in self._keys:  # a file's folder has them otherwise
            key.setEnabled(self._listener.is_live)
