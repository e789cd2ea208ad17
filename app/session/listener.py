"""Which of the pictures that programs send is shown, and which is the reference."""

from culens.edit.edit import NO_EDIT
from culens.files.received import Entry, Layer, SentFile
from culens.model.image import Image
from culens.render.live import LiveSource
from culens.session.events import Event
from culens.session.server import Server
from culens.session.session import Session

_TOPIC = "listening"


class Listener:
    """The pictures take turns in one live source, so they share a stack and a view."""

    def __init__(self, session: Session, port: int) -> None:
        """Raises CulensError."""
        self.changed: Event[[]] = Event()
        self.entries: dict[str, Entry] = {}  # by title
        self._session, self._document = session, session.document
        self._source, self._edit = LiveSource("hwc", "rgb"), NO_EDIT
        self._image: Image | None = None  # the layer's own, of which the source has a twin
        self._file: SentFile | None = None
        self._wanted = self._wanted_layer = ""
        self._is_announced = False
        self._server = Server(port, self._announce)
        self.port, self.close = self._server.port, self._server.close
        self._document.editor.changed.connect(self._keep_edit)
        self._document.opened.connect(self._on_opened)
        self._server.start()

    @property
    def is_live(self) -> bool:
        return self._document.source is self._source

    @property
    def shown(self) -> Entry | None:
        if self.is_live:
            return self.entries.get(self._document.title)
        return self._file and self.entries.get(self._file.title)

    def show(self, title: str) -> None:
        entry, document = self.entries[title], self._document
        if isinstance(entry, SentFile):
            self._file, self._wanted_layer = entry, entry.layer
            self._session.browser.open([entry.path])
        elif entry.image:
            self._image, self._file = entry.image, None
            self._source.put(entry.image)
            if not self.is_live or self._session.loader.is_opening:
                edit = self._edit
                self._session.browser.show(self._source, title)
                if edit.steps and not document.pin.is_on:
                    document.editor.set_edit(edit, "Restore Steps")
            document.title = title
            document.seek(self._source, self._source.take())
            self._session.references.check_size()
        self.changed.emit()

    def step(self, offset: int) -> None:
        if titles := [*self.entries]:
            here = titles.index(self.shown.title) if self.shown else 0
            self.show(titles[(here + offset) % len(titles)])

    def use_as_reference(self) -> None:
        """The shown picture, which then goes on following its program."""
        if isinstance(entry := self.shown, SentFile):
            self._session.references.choose(entry.path)
        elif entry and entry.image:
            self._session.references.follow(entry.title, entry.image)

    def _announce(self) -> None:
        if not self._is_announced:
            self._is_announced = True
            self._document.tasks.post(self._catch_up)

    def _catch_up(self) -> None:
        self._is_announced = False
        server, document, references = self._server, self._document, self._session.references
        if server.problem:
            document.complain(server.problem.pop(), _TOPIC)
        self._wanted = server.focus.pop() if server.focus else self._wanted
        pictures = server.received.pictures
        self.entries = {each.title: each for own in pictures.values() for each in own}
        shown, wanted = self.shown, pictures.get(self._wanted, (None,))[0]
        if shown and shown.picture == self._wanted and isinstance(shown, Layer):
            wanted = shown  # the user's choice of a layer stays
        is_vacant = self.is_live or not (document.source or self._session.loader.is_opening)
        if not (wanted or shown) and is_vacant:
            wanted = next(reversed(pictures.values()), (None,))[0]
        if isinstance(wanted, SentFile) or (wanted and wanted.image):
            self._wanted = ""
            if wanted is not shown or wanted is not self._file:
                self.show(wanted.title)
        elif self._is_behind(shown) and shown and not self._session.loader.is_opening:
            self.show(shown.title)
        if isinstance(compared := self.entries.get(references.followed), Layer) and compared.image:
            references.follow(compared.title, compared.image)
        self.changed.emit()

    def _is_behind(self, entry: Entry | None) -> bool:
        return self.is_live and isinstance(entry, Layer) and entry.image is not self._image

    def _keep_edit(self) -> None:
        if self.is_live:
            self._edit = self._document.editor.edit

    def _on_opened(self) -> None:
        layer, self._wanted_layer = self._wanted_layer, ""
        if not (self._file and self._file.path.name == self._document.title):
            self._file = None
        elif layer:
            self._session.loader.go_to_frame(0, layer)
        self.changed.emit()
