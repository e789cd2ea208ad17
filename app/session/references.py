"""The picture that the result is compared with."""

from functools import partial
from pathlib import Path

from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.files.metadata.record import FileMetadata
from culens.files.video_kinds import is_video
from culens.model.errors import CulensError
from culens.model.image import Image
from culens.render.reading import read_undeveloped
from culens.render.renderer import Pane, Reference
from culens.render.sources import Source, Still, VideoSource
from culens.session.document import Document
from culens.session.events import Event
from culens.session.exporter import Exporter
from culens.session.playback import Playback

_TOPIC = "reference"


class References:
    """It stays while other pictures are opened. Without one, the original is compared."""

    def __init__(
        self, document: Document, exporter: Exporter, playback: Playback, engine: str
    ) -> None:
        self.changed: Event[[]] = Event()
        self.current: Reference | None = None
        self._document, self._exporter = document, exporter
        self._playback, self._engine = playback, engine
        self._held: Image | None = None  # a video's frame, which its source holds only weakly
        self._path: Path | None = None
        self._place: object = None  # the frame and layer that were last asked of that file
        self._request = 0
        self._followed = "", 0  # a live picture's name, and the request that chose it
        self._misfit, self._opened_count = "", document.opened_count
        document.image_changed.connect(self._follow_image)
        document.editor.committed.connect(self.check_size)

    def choose(self, path: Path) -> None:
        """A video plays alongside the open film, frame for frame."""
        document, request, time = self._document, self._next_request(), self._document.time

        def work() -> tuple[Source, Image] | None:
            source = VideoSource(path, self._engine) if is_video(path) else None
            return (source, source.frame(time if self._playback.times else 0)) if source else None

        def done(found: tuple[Source, Image] | None) -> None:
            if found:
                source = found[0] if self._playback.times else None
                self._take(request, None, path.name, True, True, found[1], source)
            elif request == self._request:
                self._read(path, is_new=True)

        document.tasks.run("open", work, done, lambda text: document.complain(text, _TOPIC))

    @property
    def followed(self) -> str:
        """The name of the live picture that is the reference, if one is."""
        name, request = self._followed
        return name if request == self._request else ""

    def follow(self, name: str, image: Image) -> None:
        """Takes a live picture, or its newest state."""
        if image is not self._held:
            self._take(self._next_request(), None, name, True, False, image)
            self._followed = name, self._request

    def take_snapshot(self) -> None:
        document, request = self._document, self._next_request()
        if document.source:
            follows_geometry = not Pane(document.source, document.editor.stack).original().stack
            name = f"Snapshot of {document.title}"
            self._exporter.render(partial(self._take, request, None, name, follows_geometry, True))

    def clear(self) -> None:
        self._next_request()
        self.current = self._path = self._held = None
        self._playback.set_companion(None)
        self.check_size()
        self.changed.emit()

    @property
    def path(self) -> Path | None:
        """Of the reference's file, if it has one."""
        return self._path or getattr(self.current and self.current.source, "path", None)

    def _next_request(self) -> int:
        self._request += 1
        return self._request

    def _shown_place(self) -> tuple[int, int, str | None]:
        metadata = self._document.metadata
        return metadata.frame, metadata.frame_count, metadata.layer

    def _follow_image(self) -> None:
        if self._path and not self._playback.times and self._shown_place() != self._place:
            self._read(self._path, is_new=False)
        if self._opened_count != self._document.opened_count:
            self._opened_count = self._document.opened_count
            self.check_size()

    def _read(self, path: Path, *, is_new: bool) -> None:
        """The frame or layer that is shown, where that file has the same, and else its first."""
        document, request = self._document, self._next_request()
        self._place = frame, count, layer = self._shown_place()
        raw = document.editor.edit.source

        def work() -> Image:
            own = FileMetadata.of((first := read_undeveloped(path, raw=raw))._metadata)
            if layer in own.layers:
                own = FileMetadata.of((first := read_undeveloped(path, layer=layer))._metadata)
            is_paged = frame and own.frame_count == count
            return read_undeveloped(path, frame=frame, layer=own.layer) if is_paged else first

        done = partial(self._take, request, path, path.name, True, is_new)
        document.tasks.run("open", work, done, lambda text: document.complain(text, _TOPIC))

    def _take(
        self,
        request: int,
        path: Path | None,
        name: str,
        follows_geometry: bool,
        is_new: bool,
        image: Image,
        film: Source | None = None,
    ) -> None:
        if request != self._request:
            return
        document = self._document
        reference = Reference(film or Still(image), name, follows_geometry)
        if is_new and (misfit := self._misfit_of(reference)):
            document.complain(f"{misfit}, so it cannot be the reference.", _TOPIC)
            return
        self.current, self._path, self._held = reference, path, image
        if film is not self._playback.companion:
            self._playback.set_companion(film)
        if is_new:
            self._misfit = ""
            document.settled.emit(_TOPIC)
        self.changed.emit()

    def _misfit_of(self, reference: Reference) -> str:
        document, stack = self._document, self._document.editor.stack
        if not (document.source and document.image):
            return ""
        try:
            if Pane(document.source, stack).against(reference, document.time).reference:
                return ""
            size = result_traits(stack, traits_of(document.image)).size
        except CulensError:  # the canvas reports a step that cannot run
            return ""
        own = traits_of(reference.source.frame(document.time)).size
        return "{} is {}×{} and the result is {}×{}".format(reference.name, *own, *size)

    def check_size(self) -> None:
        misfit = self._misfit_of(self.current) if self.current else ""
        if misfit != self._misfit:
            self._misfit = misfit
            self._document.settled.emit(_TOPIC)
            if misfit:
                self._document.complain(f"{misfit}, so the original is compared instead.", _TOPIC)
