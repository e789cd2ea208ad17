"""The filmstrip, the grid and the survey around the picture, and which pictures a command means."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QModelIndex, QObject, QPoint, QSize, Qt, Signal
from PySide6.QtGui import QAction, QGuiApplication, QWheelEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from culens.assets import SAMPLE
from culens.session.session import Session
from culens.ui.library.pictures import Pictures, Thumbnails
from culens.ui.settings import Settings
from culens.ui.stage import Stage
from culens.ui.widgets import NO_FOCUS, configure_action, named

if TYPE_CHECKING:
    from culens.ui.library.grid import Grid
    from culens.ui.library.survey import Survey

_MOST_SURVEYED = 6


class Filmstrip(Pictures):
    def __init__(
        self, parent: QWidget, session: Session, thumbnails: Thumbnails, settings: Settings
    ) -> None:
        super().__init__(parent, session, thumbnails, QSize(116, 70))
        self.cell.setHeight(self.cell.height() + self.fontMetrics().height())
        self._settings, self._is_suppressed = settings, False
        named(self, "Filmstrip", focus=NO_FOCUS)
        self.setFixedHeight(self.cell.height() + 10)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.toggle = QAction("Filmstrip", self, checkable=True)
        self.toggle.setChecked(settings.text("filmstrip") != "hidden")
        configure_action(self.toggle, "T", icon="filmstrip")
        self.toggle.toggled.connect(self._on_toggled)
        self.clicked.connect(lambda index: session.browser.go_to(index.row()))
        self.pressed.connect(self._on_pressed)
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

    def _on_pressed(self, index: QModelIndex) -> None:
        """A context menu is about the picture under the pointer."""
        is_other = index.row() != self.session.browser.playlist.position
        if is_other and QGuiApplication.mouseButtons() == Qt.MouseButton.RightButton:
            self.session.browser.go_to(index.row())

    def _on_toggled(self, is_on: bool) -> None:
        self._settings.set_text("filmstrip", "shown" if is_on else "hidden")
        self.set_suppressed(False)


class Library(QObject):
    menu_wanted = Signal(QPoint)  # for the selected pictures, at that place on the screen

    def __init__(self, stage: Stage, session: Session, settings: Settings) -> None:
        super().__init__(stage)
        self._stage, self._session, self._settings = stage, session, settings
        self.thumbnails = Thumbnails(session, self)
        self.filmstrip = Filmstrip(stage, session, self.thumbnails, settings)
        self.toggle = configure_action(QAction("Gri&d", self, checkable=True), "E", icon="grid")
        self.toggle.toggled.connect(self._show_grid)
        self.grid: Grid | None = None  # made when it is first shown
        self.survey: Survey | None = None  # likewise
        self.surveying = QAction("Sur&vey Side by Side", self, checkable=True)
        configure_action(self.surveying, "Shift+E").toggled.connect(self._show_survey)
        self._wanting_room: set[str] = set()
        self._layout = QByteArray()  # of the panels, before they made room
        self._offer_menu(self.filmstrip)
        self._offer_menu(stage.canvas)
        session.browser.opened.connect(lambda _: self.surveying.setChecked(False))
        session.versions.turning.connect(stage.canvas.end_tool)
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

    def version(self) -> str:
        """The named version that a command means in place of its picture, if any."""
        is_open = self.current() == self._session.document.path and not self.toggle.isChecked()
        return self._session.versions.shown if is_open else ""

    def make_room(self, reason: str, is_wanted: bool) -> None:
        """The panels and the filmstrip are away for as long as there is a reason."""
        window, reasons = self._stage.window(), self._wanting_room
        assert isinstance(window, QMainWindow)
        had_room, docks = bool(reasons), window.findChildren(QDockWidget)
        reasons.add(reason) if is_wanted else reasons.discard(reason)
        if reasons and not had_room:
            self._layout = window.saveState()
        if is_wanted:
            for dock in docks:
                dock.hide()
        elif had_room and not reasons:
            opened = [dock for dock in docks if not dock.isHidden()]
            window.restoreState(self._layout)
            for dock in opened:
                dock.show()
        self.filmstrip.set_suppressed(bool(reasons))

    def show_picture(self) -> None:
        """In place of the grid or the survey."""
        self.surveying.setChecked(False)
        self.toggle.setChecked(False)

    def refresh(self) -> None:
        """After something in the folder has changed."""
        self.thumbnails.refresh()
        self._session.shoot.forget()

    def _enable(self) -> None:
        self.toggle.setEnabled(bool(self._session.browser.playlist.listed))
        self.surveying.setEnabled(self.toggle.isEnabled())
        if not (self.toggle.isEnabled() or self._session.document.path):
            self.toggle.setChecked(False)

    def _show_grid(self, is_on: bool) -> None:
        if self.grid is None:
            from culens.ui.library.grid import Grid

            self.grid = Grid(self._stage, self._session, self.thumbnails, self._settings)
            self.grid.view.chosen.connect(self.toggle.toggle)
            self.grid.view.addActions(self._stage.canvas.actions())
            self._offer_menu(self.grid.view)
            self._stage.add_instead(self.grid)
        self.thumbnails.start()
        if is_on and self._session.versions.shown:  # a cell stands for the main edit
            self._session.versions.show("")
        self._turn(self.grid, is_on, self.surveying)

    def _show_survey(self, is_on: bool) -> None:
        if self.survey is None:
            from culens.ui.library.survey import Survey

            self.survey = Survey(self._stage.canvas, self._session)
            self.survey.ended.connect(lambda: self.surveying.setChecked(False))
            self._offer_menu(self.survey)
            self._stage.add_instead(self.survey)
        if is_on and not 2 <= len(shown := self._surveyed()) <= _MOST_SURVEYED:
            text = f"Select 2 to {_MOST_SURVEYED} pictures in the grid to see them side by side."
            self._session.document.say(text, "culling")
            self.surveying.setChecked(False)
            return
        self.survey.show_pictures(shown if is_on else [])
        self._turn(self.survey, is_on, self.toggle)

    def _surveyed(self) -> list[tuple[Path, str]]:
        """The selection, or else a picture's versions, or else the picture and its neighbour."""
        paths, playlist = self.selected(), self._session.browser.playlist
        if len(paths) == 1:
            if (facts := self._session.shoot.facts(paths[0])) and facts.versions:
                return [(paths[0], name) for name in ("", *facts.versions)][:_MOST_SURVEYED]
            paths = [*playlist.paths[max(min(playlist.position, len(playlist.paths) - 2), 0) :][:2]]
        return [(path, "") for path in paths]

    def _turn(self, page: QWidget, is_on: bool, other: QAction) -> None:
        if is_on:
            other.setChecked(False)
        elif other.isChecked():
            return
        self.make_room("page", is_on)
        self._stage.turn_to(page if is_on else self._stage.canvas)

    def _offer_menu(self, widget: QWidget) -> None:
        def ask(place: QPoint) -> None:
            if not self._stage.canvas.tool:  # there the right button pans
                self.menu_wanted.emit(widget.mapToGlobal(place))

        widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        widget.customContextMenuRequested.connect(ask)
