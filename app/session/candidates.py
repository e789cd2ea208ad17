"""The scores of all open pictures against the reference."""

from contextlib import closing
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple

from culens.edit.edit import Edit
from culens.engine.choice import open_engine
from culens.files.stamps import Stamp, is_same_file, stamp_of
from culens.files.video_kinds import is_video
from culens.library.develop import edits_as_shown
from culens.model.errors import UsageError
from culens.model.image import Image
from culens.render.renderer import Pane, Reference, Renderer
from culens.render.scoring import METRICS, ask, scores_of
from culens.render.sources import FileSource, Source, VideoSource
from culens.session.events import Event
from culens.session.session import Session

MOST_CANDIDATES = 500  # each is watched on the disk


class Candidate(NamedTuple):
    """All that its scores depend on."""

    path: Path
    stamp: Stamp
    edit: Edit | None  # None for its saved one, until that has been read
    reference: Reference | None
    time: int
    layer: str | None

    def opened(self) -> tuple[Pane, int, Image, Edit]:
        """Its pane and time, the frame that has to be held meanwhile, and its edit."""
        edit = edits_as_shown(self.path) if self.edit is None else self.edit
        source: Source = (
            VideoSource(self.path)
            if is_video(self.path)
            else FileSource(self.path, raw=edit.source, layer=self.layer)
        )
        time = self.time if self.time and len(source) > 1 else 0
        if time and time >= len(source):
            raise UsageError(f"it has only {len(source)} frames")
        frame = source.frame(time)
        pane = Pane(source, edit.steps).against(self.reference, time)
        if self.reference and not pane.reference:
            raise UsageError("it has another size than the reference")
        return pane, time, frame, edit


class Row(NamedTuple):
    candidate: Candidate
    scores: dict[str, float]
    problem: str = ""


class Candidates:
    """Each picture counts as the window would show it: with the pinned stack, or else its own edit.

    They are scored one at a time in the background, the open one first.
    """

    def __init__(self, session: Session) -> None:
        self.changed: Event[[]] = Event()
        self.paths: tuple[Path, ...] = ()
        self.rows: dict[Path, Row] = {}
        self._session, self._document = session, session.document
        self._own_edits: dict[Path, Edit] = {}
        self._listing: object = None
        self._is_on = self._is_busy = False
        self._stamps: dict[Path, Stamp] = {}
        document = session.document
        document.editor.put_elsewhere.connect(lambda _: self._own_edits.clear())
        events = document.editor.changed, document.image_changed, document.pin.changed
        for event in *events, session.browser.changed, session.references.changed:
            event.connect(self._follow)
        session.playback.changed.connect(self._follow)
        session.poller.watch(lambda: self.paths, self._on_files)

    def set_on(self, is_on: bool) -> None:
        if is_on != self._is_on:
            self._is_on, self._listing, self.paths, self.rows = is_on, None, (), {}
            self._follow()

    def candidate(self, path: Path) -> Candidate:
        document = self._document
        edit = document.editor.edit if path == document.path else document.pinned or None
        edit = self._own_edits.get(path) if edit is None else edit
        reference = self._session.references.current
        return Candidate(
            path, self._stamps.get(path), edit, reference, document.time, document.metadata.layer
        )

    def is_current(self, path: Path) -> bool:
        row = self.rows.get(path)
        return bool(row and row.candidate == self.candidate(path))

    def _on_files(self, paths: set[Path]) -> None:
        self._stamps |= {path: stamp_of(path) for path in paths}
        self._follow()

    def _follow(self) -> None:
        document, session = self._document, self._session
        if not self._is_on or document.editor.dragging or session.playback.is_playing:
            return
        if document.path and not document.pin.loan:
            self._own_edits[document.path] = document.editor.edit
        listing = paths, reference = session.browser.playlist.paths, session.references.path
        if listing != self._listing:
            others = (it for it in paths if not (reference and is_same_file(it, reference)))
            self._listing, self.paths = listing, tuple(islice(others, MOST_CANDIDATES))
            self._stamps = {path: stamp_of(path) for path in self.paths}
        due = sorted(self.paths, key=lambda path: path != document.path)
        if not self._is_busy and (path := next(filterfalse(self.is_current, due), None)):
            self._score(self.candidate(path))
        self.changed.emit()

    def _score(self, candidate: Candidate) -> None:
        tasks, path = self._document.tasks, candidate.path
        stored = tasks.run("store", lambda: None)

        def work() -> tuple[dict[str, float], Edit]:
            stored.result()  # the edits that are still on their way to the disk
            pane, time, _frame, edit = candidate.opened()
            with closing(Renderer(open_engine(self._session.engine))) as renderer:
                return ask(renderer, pane, time, partial(scores_of, METRICS)), edit

        def done(found: tuple[dict[str, float], Edit]) -> None:
            if candidate.edit is None:
                self._own_edits.setdefault(path, found[1])
            end(Row(candidate._replace(edit=found[1]), found[0]))

        def end(row: Row | None) -> None:
            self._is_busy = False
            self.rows |= {path: row} if row else {}
            self._follow()

        def is_given_up() -> bool:
            if not self._is_on or self._document.editor.dragging:
                given_up.append(True)
            return bool(given_up)

        def failed(text: str) -> None:
            if given_up:
                self.rows.pop(path, None)
            end(None if given_up else Row(candidate, {}, text))

        given_up: list[bool] = []
        self._is_busy = True
        tasks.run("score", work, done, failed, is_given_up)
