"""Two to six pictures side by side, each with its edit, at one zoom and position."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from culens.edit.edit import Edit
from culens.library.develop import with_default_edit
from culens.library.edits import read_saved
from culens.model.image import Image
from culens.render.sources import Source
from culens.session.session import Session
from culens.ui.canvas.viewport import Viewport
from culens.ui.canvas.widget import Canvas
from culens.ui.library.pictures import marks_text
from culens.ui.text import Readout, sentence
from culens.ui.theme import ACCENT, WELL
from culens.ui.widgets import claims, column, discard

_Key = Qt.Key
_STEPS = {_Key.Key_Left: -1, _Key.Key_Right: 1, _Key.Key_PageUp: -1, _Key.Key_PageDown: 1}
_ENDING_KEYS = _Key.Key_Return, _Key.Key_Enter, _Key.Key_Escape
_USUAL_ASPECT = 3 / 2


class _Canvas(Canvas):
    moved = Signal()

    def view_changed(self) -> None:
        super().view_changed()
        self.moved.emit()


class Place(QFrame):
    """Of one picture or version."""

    def __init__(self, path: Path, version: str, engine: str) -> None:
        super().__init__()
        self.path, self.version = path, version
        self.image: Image | None = None  # its source holds it only weakly
        self.problem = ""
        self.canvas, self.caption = _Canvas(engine), Readout("Picture", dim=False)
        self.canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        column(self.canvas, self.caption, parent=self, stretch=self.canvas, margins=(4, 4, 4, 4))

    def set_current(self, is_current: bool) -> None:
        style = f"Place {{ border: 2px solid {(ACCENT if is_current else WELL).name()}; }}"
        if style != self.styleSheet():
            self.setStyleSheet(style)


class Survey(QWidget):
    """The framed picture is the session's open one, so that every command means it.

    The window's own canvas shares the zoom, so that its commands and its readout serve here too.
    """

    ended = Signal()

    def __init__(self, canvas: Canvas, session: Session) -> None:
        super().__init__()
        self._canvas, self._session = canvas, session
        self.places: list[Place] = []
        self._is_following = False
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(4, 4, 4, 4)
        self._grid.setSpacing(4)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.addActions(canvas.actions())
        canvas.zoom_changed.connect(self._take_zoom)
        canvas.look_changed.connect(self._take_look)
        for event in session.browser.changed, session.shoot.changed, session.versions.changed:
            event.connect(self._follow)
        session.culling.edited.connect(self._read)

    def show_pictures(self, pictures: Sequence[tuple[Path, str]]) -> None:
        """Each is a file and the name of its version."""
        self._remove([*self.places])
        self.places = [Place(path, version, self._session.engine) for path, version in pictures]
        for place in self.places:
            place.canvas.installEventFilter(self)
            place.canvas.moved.connect(partial(self._share_view, place.canvas))
            place.canvas.failed.connect(partial(self._fail, place))
            place.canvas.drawn.connect(self._arrange)
            place.canvas.set_monitor_profile(self._canvas.monitor_profile)
        if self.places and not self._current():
            self._choose(self.places[0])
        self._canvas.zoom_changed.emit(self._canvas.zoom)
        self._take_look()
        self._arrange()
        self._read([path for path, _ in pictures])
        self._show_captions()

    def event(self, event: QEvent) -> bool:
        return claims(event, (*_STEPS, _Key.Key_Home, _Key.Key_End)) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _ENDING_KEYS:
            self.ended.emit()
        elif (step := _STEPS.get(_Key(event.key()))) and (current := self._current()):
            self._choose(self.places[(self.places.index(current) + step) % len(self.places)])

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.MouseButtonPress:
            self.setFocus()
            for place in self.places:
                if place.canvas is watched and place is not self._current():
                    self._choose(place)
        return False

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _current(self) -> Place | None:
        path, version = self._session.browser.playlist.current, self._session.versions.shown
        found = [each for each in self.places if each.path == path]
        return next((each for each in found if each.version == version), next(iter(found), None))

    def _choose(self, place: Place) -> None:
        self._session.versions.turn_to(place.path, place.version)

    def _follow(self) -> None:
        """A picture leaves when it is deleted, or when the grid's filters no longer show it."""
        if not self.places:
            return
        shown, facts = self._session.browser.playlist.paths, self._session.shoot.facts

        def is_gone(place: Place) -> bool:
            known = facts(place.path)
            lacks_version = place.version and known and place.version not in known.versions
            return bool(lacks_version) or place.path not in shown

        if gone := [*filter(is_gone, self.places)]:
            self._remove(gone)
            self._arrange()
            if self.places and not self._current():
                self._choose(self.places[0])
        if len(self.places) < 2 or not self._current():
            self.ended.emit()
        self._show_captions()

    def _show_captions(self) -> None:
        current = self._current()
        for place in self.places:
            parts = [place.path.name + (f", version {place.version}" if place.version else "")]
            if facts := self._session.shoot.facts(place.path):
                own = {"rating": facts.versions.get(place.version, facts.marks.rating)}
                parts += marks_text(facts.marked(own).marks)
            place.caption.set_text(sentence(place.problem) or "  ·  ".join(parts))
            place.set_current(place is current)

    def _remove(self, places: list[Place]) -> None:
        for place in places:
            self.places.remove(place)
            self._grid.removeWidget(place)
            place.canvas.shutdown()
            discard(place)

    def _arrange(self) -> None:
        """In as many columns as make the pictures largest."""
        sizes = [each.canvas.report.size for each in self.places if each.canvas.report]
        aspect = sum(w / h for w, h in sizes) / len(sizes) if sizes else _USUAL_ASPECT

        def picture_height(columns: int) -> float:
            rows = math.ceil(len(self.places) / columns)
            return min(self.width() / columns / aspect, self.height() / rows)

        columns = max(range(1, len(self.places) + 1), key=picture_height, default=1)
        for at, place in enumerate(self.places):
            if (
                item := self._grid.itemAtPosition(*divmod(at, columns))
            ) is None or item.widget() is not place:
                self._grid.addWidget(place, *divmod(at, columns))

    def _read(self, paths: Collection[Path]) -> None:
        cache, tasks = self._session.loader.cache, self._session.document.tasks

        def read(path: Path, version: str) -> tuple[Source, Image, Edit]:
            stored.result()
            edit = with_default_edit(read_saved(path, version), path).edit
            return *cache.read(path, raw=edit.source), edit

        def show(place: Place, found: tuple[Source, Image, Edit]) -> None:
            if place in self.places:
                source, place.image, edit = found
                place.problem = ""
                place.canvas.set_content(source, edit.steps)

        if not (places := [each for each in self.places if each.path in paths]):
            return
        stored = tasks.run("store", lambda: None)  # edits may be on their way to the disk
        for place in places:
            work = partial(read, place.path, place.version)
            tasks.run("thumbnails", work, partial(show, place), partial(self._fail, place))

    def _fail(self, place: Place, problem: str) -> None:
        place.problem = problem
        self._show_captions()

    def _take_look(self) -> None:
        look = self._canvas.look
        for place in self.places:
            place.canvas.set_look(
                original=look.original, channel=look.channel, clipping=look.clipping
            )

    def _take_zoom(self) -> None:
        self._share_view(self._canvas)

    def _share_view(self, leader: Viewport) -> None:
        if self._is_following or not self.places:
            return
        self._is_following = True
        for each in self._canvas, *(place.canvas for place in self.places):
            if each is not leader and each.view.follow(leader.view):
                each.view_changed()
        # Fitted pictures are smaller here than they would be alone.
        self._canvas.zoom_changed.emit((self._current() or self.places[0]).canvas.zoom)
        self._is_following = False
