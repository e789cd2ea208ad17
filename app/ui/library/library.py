"""The filmstrip and the grid around the picture, and which pictures a command means."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QWheelEvent
from PySide6.QtWidgets import QWidget

from culens.assets import SAMPLE
from culens.session.session import Session
from culens.ui.library.pictures import Pictures, Thumbnails
from culens.ui.settings import Settings
from culens.ui.stage import Stage
from culens.ui.widgets import NO_FOCUS, configure_action, named

if TYPE_CHECKING:
    from culens.ui.library.grid import Grid


class Filmstrip(Pictures):
    def __init__(
        self, parent: QWidget, session: Session, thumbnails: Thumbnails, settings: Settings
    ) -> None:
        super().__init__(parent, session, thumbnails, QSize(100, 70))
        self._settings, self._is_suppressed = settings, False
        named(self, "Filmstrip", focus=NO_FOCUS)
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


class Library(QObject):
    def __init__(self, stage: Stage, session: Session, settings: Settings) -> None:
        super().__init__(stage)
        self._stage, self._session, self._settings = stage, session, settings
        self.thumbnails = Thumbnails(session, self)
        self.filmstrip = Filmstrip(stage, session, self.thumbnails, settings)
        self.grid: Grid | None = None  # made when it is first shown
        self.toggle = configure_action(QAction("Gri&d", self, checkable=True), "E", icon="grid")
        self.toggle.toggled.connect(self._show_grid)
        stage.add_below(self.filmstrip)
        stage.shown.connect(self.thumbnails.start)
        session.document.noticed.connect(
            lambda notice: self.thumbnails.start() if notice.is_error else None
        )
        session.browser.changed.connect(self._enable)
        self._enable()

    def current(self) -> Path | None:
        """Ahead of the open image while the next one loads. The sample belongs to nobody."""
        path = self._session.browser.playlist.current
        return None if path == SAMPLE else path

    def selected(self) -> list[Path]:
        if self.grid and self.toggle.isChecked():
            return [path for path in self.grid.view.selected() if path != SAMPLE]
        return [path] if (path := self.current()) else []

    def refresh(self) -> None:
        """After something in the folder has changed."""
        self.thumbnails.refresh()
        self._session.shoot.forget()

    def _enable(self) -> None:
        self.toggle.setEnabled(bool(self._session.browser.playlist.listed))
        if not (self.toggle.isEnabled() or self._session.document.path):
            self.toggle.setChecked(False)

    def _show_grid(self, is_on: bool) -> None:
        if self.grid is None:
            from culens.ui.library.grid import Grid

            self.grid = Grid(self._stage, self._session, self.thumbnails, self._settings)
            self.grid.view.chosen.connect(self.toggle.toggle)
            self.grid.view.addActions(self._stage.canvas.actions())
            self._stage.add_instead(self.grid)
        self.thumbnails.start()
        self.filmstrip.set_suppressed(is_on or self._stage.window().isFullScreen())
        self._stage.turn_to(self.grid if is_on else self._stage.canvas)
