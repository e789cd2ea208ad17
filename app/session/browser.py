"""Which file the document shows: opening, stepping, frames and reloading."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from culens.edit.edit import Edit
from culens.files.metadata.record import Raw
from culens.files.reading import is_named_raw, is_read_as
from culens.files.stamps import Stamp, stamp_of
from culens.files.video_kinds import is_named_video
from culens.library.develop import with_default_edit
from culens.library.edits import Saved, migrate, read_saved
from culens.library.pictures import Picture
from culens.model.errors import FileError
from culens.model.image import Image
from culens.render.films import SequenceSource, VideoSource
from culens.render.live import LiveSource
from culens.render.sources import FileSource, Source
from culens.session.document import Document
from culens.session.events import Event
from culens.session.image_cache import ImageCache
from culens.session.playlist import Playlist, playlist_around, playlist_for

_AT_ONCE = 20
_Found = tuple[FileSource | VideoSource, Image]


class _Loaded:
    """The playlist's current file and its saved edit, as far as they can be read."""

    def __init__(self, playlist: Playlist, path: Path, cache: ImageCache, pinned: Edit) -> None:
        self.playlist, self.path, self.picture = playlist, path, Picture(path)
        self.found: _Found | None = None
        self.edits: Saved | None = None
        self.problem = ""  # with the edits if there is an image, else with the file
        try:
            raw: Raw = "preview" if is_named_raw(path) else None
            self.found = cache.read(path, raw=raw)
            self.edits = with_default_edit(read_saved(self.picture), path)
            if is_named_raw(path) and cache.holds(
                path, raw := (pinned or self.edits.edit).source.raw
            ):
                self.found = cache.read(path, raw=raw)
        except FileError as error:
            self.problem = str(error)


class Browser:
    """Of several requests the newest wins. One that fails leaves the image on screen."""

    def __init__(self, document: Document, engine: str = "cpu") -> None:
        self.changed: Event[[]] = Event()  # `playlist` or `is_loading` has changed
        self.opened: Event[[Path]] = Event()  # by `open` or `open_alone`, not by stepping
        self.reloaded: Event[[]] = Event()  # after the open file changed on the disk
        self.playlist = Playlist()
        self.is_loading = False
        self.stepped = False  # whether the image was reached from its neighbour
        self._document = document
        self._cache = ImageCache(engine)
        self._stamp: Stamp = None
        self._request = 0
        self._is_listing = self._lists_again = False
        self._developing: object = None
        self._deleted: set[Path] = set()  # by this window
        self._frame_asked = 0, 0  # by which request, and the frame
        document.renamed.connect(self._follow_name)
        document.editor.changed.connect(self._follow_stack)

    def open(self, paths: Sequence[Path]) -> None:
        self._load(partial(playlist_for, tuple(paths)), stepped=False)

    def open_alone(self, path: Path) -> None:
        """Opens a file without its folder."""
        self._load(partial(Playlist, (path,)), stepped=False)

    def show(self, source: Source, title: str) -> None:
        """Shows an image that has no file."""
        self._request += 1
        self.playlist, self.is_loading, self.stepped = Playlist(), False, False
        self._cache.keep_only(())
        self._document.settled.emit("file")
        self._document.show(source, title)
        self._warn_of(source.frame(0))
        self.changed.emit()

    def turn_to(self, path: Path) -> None:
        """Keeps the order and the filters, if they show that picture."""
        if path in self.playlist.paths:
            self.go_to(self.playlist.paths.index(path))
        else:
            self.open([path])

    def step(self, offset: int) -> None:
        if len(self.playlist.paths) > 1:
            self.go_to(self.playlist.position + offset)

    def go_to(self, position: int) -> None:
        if self.playlist.paths:
            playlist = self.playlist = self.playlist.at(position)
            self._load(lambda: playlist, stepped=True)

    def rearrange(self, paths: tuple[Path, ...], listed: tuple[Path, ...] | None = None) -> None:
        """Steps through these from now on. If they lack the open image, a neighbour opens."""
        old, listed = self.playlist, self.playlist.listed if listed is None else listed
        if paths != old.paths or listed is not old.listed:
            self.playlist = old.arranged(paths, listed)
            if paths and self.playlist.current != (old.current or self._document.path):
                self.go_to(self.playlist.position)
            else:
                self.changed.emit()

    def leave_out(self, gone: Collection[Path]) -> None:
        self._deleted.update(gone)
        paths, listed = (
            tuple(path for path in each if path not in gone)
            for each in (self.playlist.paths, self.playlist.listed)
        )
        self.rearrange(paths, listed)

    def take_in(self, back: Sequence[Path], earlier: Sequence[Path]) -> None:
        """Opens the first. `earlier` is the list that they were left out of."""
        self._deleted.difference_update(back)
        present = {*self.playlist.listed, *back}
        if back and self.playlist.folder in (None, back[0].parent):
            listed = tuple(
                dict.fromkeys(path for path in (*earlier, *self.playlist.listed) if path in present)
            )
            self.playlist = Playlist(listed, folder=self.playlist.folder)
            self.go_to(listed.index(back[0]))

    def step_frame(self, offset: int) -> None:
        """Steps through the frames or pages of the open file, wrapping around."""
        image, path = self._document.image, self._document.path
        if image and (count := image._metadata.frame_count) > 1 and not self.is_loading:
            # Keys can come faster than pages are read.
            request, frame = self._frame_asked
            is_under_way = path and request == self._request
            frame = ((frame if is_under_way else image._metadata.frame) + offset) % count
            self.go_to_frame(frame)
            if path:
                self._preload(path, (frame + offset) % count)

    def go_to_frame(self, frame: int, layer: str | None = None) -> None:
        """Of the open file or one of its layers, or of a live batch."""
        document = self._document
        if document.path and not self.is_loading:
            self._reread(document.path, frame, layer)
        elif isinstance(document.source, LiveSource):
            document.seek(document.source, document.source.take(frame))

    def refresh(self, *, with_folder: bool = True) -> None:
        """Follows the disk: the open file may have changed or gone, and others come or gone."""
        self._document.edits.reload(partial(self._refresh, with_folder))

    def _refresh(self, with_folder: bool) -> None:
        if (path := self._document.path) is None:
            return
        if with_folder:
            self._list_folder()

        def seen(stamp: Stamp) -> None:
            if self._document.path != path or (stamp is None and path in self._deleted):
                return
            if stamp is None and self._stamp is not None:
                self._stamp = None
                self._document.complain(
                    f"{path.name} is no longer on the disk. The image and your edits are still "
                    "here: export it to keep it.",
                    "file",
                )
            elif stamp != self._stamp and not self.is_loading:
                layer = (
                    source.layer
                    if isinstance(source := self._document.source, FileSource)
                    else None
                )
                is_sequence = isinstance(source, SequenceSource)
                self._reread(path, 0 if is_sequence else self._document.time, layer, or_first=True)

        self._document.tasks.run("open", partial(stamp_of, path), seen)

    def _follow_name(self, old: Path) -> None:
        """Another program has renamed or moved the open file, or its folder."""
        playlist, new = self.playlist, self._document.path
        assert new
        is_whole = playlist.folder and not stamp_of(playlist.folder)

        def followed(path: Path) -> Path:
            if is_whole:
                return new.with_name(path.name) if path != old else new
            return {old: new, new: old}.get(path, path)

        if old.parent != new.parent and playlist.folder and not is_whole:
            self.playlist = Playlist((new,), folder=new.parent)
        else:
            paths, listed = (
                tuple(map(followed, each)) for each in (playlist.paths, playlist.listed)
            )
            unarranged = None if playlist.unarranged is None else listed
            self.playlist = Playlist(
                paths, playlist.position, playlist.folder and new.parent, unarranged
            )
        self._stamp = (0, 0, 0)  # so that it is read again, from where it is now
        self._document.settled.emit("file")
        self.changed.emit()
        self.refresh()

    def _list_folder(self) -> None:
        """One listing at a time, however often a busy folder asks."""
        playlist, self._lists_again = self.playlist, self._is_listing
        if self._is_listing or not (playlist.folder and playlist.current):
            return

        def listed(found: Playlist) -> None:
            self._is_listing, now = False, self.playlist
            # The user may have stepped on meanwhile.
            if now.listed is playlist.listed and found.paths != playlist.listed:
                if now.current not in found.paths:
                    self._lists_again = True
                elif now.unarranged is None or now.paths == now.listed:
                    self.rearrange(found.paths, found.paths)
                else:
                    present = set(found.paths)
                    self.rearrange(
                        tuple(path for path in now.paths if path in present), found.paths
                    )
            if self._lists_again:
                self._list_folder()

        self._is_listing = True
        work = partial(playlist_around, playlist.current, playlist.listed)
        self._document.tasks.run(
            "open", work, listed, lambda message: listed(Playlist(playlist.listed))
        )

    def _load(self, find: Callable[[], Playlist], *, stepped: bool) -> None:
        self._document.editor.end_drag()
        request = self._request = self._request + 1
        pinned = self._document.pinned

        def work() -> _Loaded | None:
            playlist = find()
            path = playlist.current
            is_wanted = request == self._request
            return _Loaded(playlist, path, self._cache, pinned) if path and is_wanted else None

        def done(loaded: _Loaded | None) -> None:
            if loaded and request == self._request:
                self._arrive(loaded, stepped)

        def failed(message: str) -> None:
            if request == self._request:
                self.is_loading = False
                self._document.complain(message, "file")
                self.changed.emit()

        self.is_loading = True
        self._document.tasks.run("open", work, done, failed)
        self.changed.emit()

    def _arrive(self, loaded: _Loaded, stepped: bool) -> None:
        document = self._document
        self.is_loading = False
        if loaded.found is None:
            # One broken file must not bar the way to the others that were asked for.
            if (document.image is None or loaded.playlist.folder is None) and not stepped:
                self.playlist = loaded.playlist
            document.complain(loaded.problem, "file")
        else:
            # `go_to` has already set the playlist, and `_list_folder` may have updated it since.
            self.playlist = self.playlist if stepped else loaded.playlist
            source, image = loaded.found
            self._stamp, self.stepped = source.stamp, stepped
            document.settled.emit("file")
            document.show(source, loaded.path.name, loaded.picture, loaded.edits)
            if loaded.problem:
                document.complain(f"{loaded.problem}. That file is kept.", "file")
            self._warn_of(image)
            if not stepped:
                self.opened.emit(loaded.path)
                self._migrate(self.playlist.listed)
            self._cache.keep_only(self.playlist.nearby())
        self._follow_stack()
        self.changed.emit()

    def _migrate(self, paths: Sequence[Path]) -> None:
        """A few at a time, so that quitting need not wait for a whole shoot."""
        if paths:
            work, rest = partial(migrate, paths[:_AT_ONCE]), paths[_AT_ONCE:]
            self._document.tasks.run(
                "preload", work, lambda is_due: self._migrate(rest if is_due else ())
            )

    def preload_neighbours(self) -> None:
        """Call it once the image is on screen, so that nothing competes with getting it there."""
        for path in self.playlist.nearby()[1:]:
            self._preload(path, raw="preview" if is_named_raw(path) else None)

    def _preload(self, path: Path, frame: int = 0, raw: Raw = None) -> None:
        def work() -> None:
            if path in self.playlist.nearby() and not is_named_video(path):
                self._cache.read(path, frame, raw)

        self._document.tasks.run("preload", work)

    def _follow_stack(self) -> None:
        """Reads a raw file that the stack takes in another way."""
        document, raw = self._document, self._document.editor.edit.source.raw
        path, image = document.path, document.image
        wanted = (path, image, raw) if path and image and not is_read_as(image, raw) else None
        if wanted == self._developing:
            return
        self._developing = wanted

        def work() -> _Found | None:
            is_due = wanted == self._developing and not self.is_loading
            return self._cache.read(wanted[0], raw=wanted[2]) if wanted and is_due else None

        def done(found: _Found | None) -> None:
            if wanted == self._developing:
                self._developing = None
                if found:
                    self._update(*found)
                if not self.is_loading:
                    self._follow_stack()

        if wanted:
            document.tasks.run("develop", work, done, partial(self._complain, self._request))

    def _reread(self, path: Path, frame: int, layer: str | None, *, or_first: bool = False) -> None:
        request = self._request = self._request + 1
        self._frame_asked = request, frame
        raw = source.raw if isinstance(source := self._document.source, FileSource) else None

        def work() -> _Found | None:
            try:
                return (
                    self._cache.read(path, frame, raw, layer) if request == self._request else None
                )
            except FileError:
                if not (or_first and (frame or layer)):
                    raise
                return self._cache.read(path)  # the new file may have fewer frames or layers

        def done(found: _Found | None) -> None:
            if found and request == self._request:
                self._frame_asked = 0, 0
                self._update(*found)

        self._document.tasks.run("open", work, done, partial(self._complain, request))

    def _update(self, source: FileSource | VideoSource, image: Image) -> None:
        is_new, self._stamp = self._stamp != source.stamp, source.stamp
        self._document.seek(source, image._metadata.frame)
        if is_new:
            self._document.settled.emit("file")
            self._warn_of(image)
            self.reloaded.emit()
            self._follow_stack()

    def _warn_of(self, image: Image) -> None:
        self._document.settled.emit("damage")
        if warning := image._metadata.warning:
            self._document.complain(f"{self._document.title}: {warning}.", "damage")

    def _complain(self, request: int, message: str) -> None:
        if request == self._request:
            self._document.complain(message, "file")
