"""Thumbnails of the images that next and previous step through."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QWheelEvent
from PySide6.QtWidgets import QWidget

from culens.session.session import Session
from culens.ui.actions import configure_action
from culens.ui.library.pictures import Pictures
from culens.ui.library.thumbnails import Thumbnails
from culens.ui.settings import Settings


class Filmstrip(Pictures):
    def __init__(
        self, parent: QWidget, session: Session, thumbnails: Thumbnails, settings: Settings
    ) -> None:
        super().__init__(parent, session, thumbnails, QSize(100, 70))
        self._settings, self._is_suppressed = settings, False
        self.setAccessibleName("Filmstrip")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFixedHeight(self.cell.height() + 10)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.toggle = QAction("Filmstrip", self, checkable=True)
        self.toggle.setChecked(settings.text("filmstrip") != "hidden")
        configure_action(self.toggle, "T", icon="filmstrip")
        self.toggle.toggled.connect(self._on_toggled)
        self.clicked.connect(lambda index: session.browser.go_to(index.row()))
        session.browser.changed.connect(self.follow)
        self.follow()

    def set_suppressed(self, suppressed: bool) -> None:
        self._is_suppressed = suppressed
        self.follow()

    def follow(self) -> None:
        has_several = len(self.session.browser.playlist.listed) > 1
        self.toggle.setEnabled(has_several)
        self.setVisible(has_several and self.toggle.isChecked() and not self._is_suppressed)
        super().follow()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turned, bar = event.angleDelta(), self.horizontalScrollBar()
        bar.setValue(bar.value() - turned.x() - turned.y())

    def _on_toggled(self, is_on: bool) -> None:
        self._settings.set_text("filmstrip", "shown" if is_on else "hidden")
        self.set_suppressed(False)
