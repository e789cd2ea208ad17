"""Puts the grid in the picture's place, and says which pictures a command means."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from culens.assets import SAMPLE
from culens.session.session import Session
from culens.ui.actions import configure_action
from culens.ui.library.filmstrip import Filmstrip
from culens.ui.library.thumbnails import Thumbnails
from culens.ui.settings import Settings
from culens.ui.stage import Stage

if TYPE_CHECKING:
    from culens.ui.library.grid import Grid


class Library(QObject):
    def __init__(self, stage: Stage, session: Session, settings: Settings) -> None:
        super().__init__(stage)
        self._stage, self._session, self._settings = stage, session, settings
        self.thumbnails = Thumbnails(session, self)
        self.filmstrip = Filmstrip(stage, session, self.thumbnails, settings)
        self.grid: Grid | None = None  # made when it is first shown
        self.toggle = QAction("Gri&d", self, checkable=True)
        configure_action(self.toggle, "E", icon="grid")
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
