"""Lists and reads files for the document. Only the newest request's response is shown."""

import bisect
import os
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from culens.edit.edit import Edit
from culens.edit.source import NO_SETTINGS
from culens.files.folders import image_names_in, images_in, natural_order, paths_in
from culens.files.metadata.record import Raw
from culens.files.reading import is_named_merge, is_named_raw, sensor_of
from culens.files.stamps import Stamp, stamp_of
from culens.files.video_kinds import is_named_video, is_video
from culens.library.develop import default_edit, with_default_edit
from culens.library.edits import Saved, read_saved
from culens.library.pairs import pairs_among
from culens.library.pictures import Picture
from culens.model.errors import FileError
from culens.model.image import Image
from culens.render.live import LiveSource
from culens.render.sources import FileSource, SequenceSource, Source, VideoSource
from culens.session.document import Document
from culens.session.events import Event
from culens.session.tasks import Lane, Value

_MOST_CACHED_BYTES = 768 * 2**20
_BRIEF_SECONDS = 0.005
_Found = tuple[FileSource | VideoSource, Image]


@dataclass(frozen=True)
class Playlist:
    """The images that next and previous step through."""

    paths: tuple[Path, ...] = ()
    position: int = 0  # ahead of the image on screen while one loads, or if one is broken
    folder: Path | None = None  # set if `listed` is exactly that folder's images
    unarranged: tuple[Path, ...] | None = None  # set if the paths are sorted anew or filtered

    @property
    def listed(self) -> tuple[Path, ...]:
        return self.paths if self.unarranged is None else self.unarranged

    @property
    def current(self) -> Path | None:
        return self.paths[self.position] if self.paths else None

    def at(self, position: int) -> "Playlist":
        """Wraps around at both ends."""
        return replace(self, position=position % max(len(self.paths), 1))

    def arranged(self, paths: tuple[Path, ...], listed: tuple[Path, ...]) -> "Playlist":
        """At the current image, or else at the nearest that is left, looking forwards first."""
        places = {path: at for at, path in enumerate(paths)}
        nearest = (*self.paths[self.position :], *reversed(self.paths[: self.position]))
        position = next((places[path] for path in nearest if path in places), 0)
        return Playlist(paths, position, self.folder, None if paths is listed else listed)

    def nearby(self) -> list[Path]:
        """The current image, the next and the previous."""
        paths = (self.at(self.position + offset).current for offset in (0, 1, -1))
        return [path for path in dict.fromkeys(paths) if path]


def playlist_for(given: Sequence[Path]) -> Playlist:
    """One file brings its folder along; several stand alone. Raises FileError for no image."""
    paths = [Path(os.path.abspath(path)) for path in given]  # noqa: PTH100 - also removes ..
    folders = [path for path in paths if os.path.isdir(path)]  # noqa: PTH112 - never raises
    if len(paths) == 1 and not folders:
        return playlist_around(paths[0])
    found = [
        image
        for path in paths
        for image in (images_in(path, with_videos=True) if path in folders else [path])
    ]
    if not found:
        raise FileError(f"there are no images in {', '.join(map(str, paths))}")
    first = int(found[0] in pairs_among(found[:2]).values())  # a pair opens as its raw file
    if len(paths) == 1:  # hashing thousands of paths is slow
        return Playlist(tuple(found), first, folder=paths[0])
    return Playlist(tuple(dict.fromkeys(found)), first)


def playlist_around(path: Path, known: Sequence[Path] = ()) -> Playlist:
    """The file's folder. `known` paths are reused, since making thousands of them is slow."""
    names, folder = [], path.parent
    with suppress(FileError):  # a file can be readable in a folder that cannot be listed
        names = image_names_in(folder, with_videos=True)
    if path.name not in names:
        bisect.insort(names, path.name, key=natural_order)
    return Playlist(tuple(paths_in(folder, names, known)), names.index(path.name), folder)


@dataclass(frozen=True, eq=False)
class _Request:
    is_opening: bool = False  # another picture, as opposed to more of the open one
    frame: int = 0
    raw: Raw = NO_SETTINGS


@dataclass(frozen=True)
class Opened:
    """A playlist's current file and its saved edit, as far as they could be read."""

    playlist: Playlist | None = None
    picture: Picture | None = None
    found: _Found | None = None
    saved: Saved | None = None
    problem: str = ""  # with the saved edit if there is an image, else with the file


class ImageCache:
    """Keeps frames alive, which their sources hold weakly. Safe to use from any thread."""

    def __init__(self, engine: str) -> None:
        self._engine = engine
        self._entries: dict[tuple[Path, Raw, str | None], tuple[FileSource, set[Image]]] = {}
        self._lock = threading.Lock()
        self.coming: Image | None = None  # a new merge, whose file is about to open

    def holds(self, path: Path, raw: Raw) -> bool:
        source, held = self._entries.get((path, _as_read(raw), None), (None, ()))
        return bool(source and held and source.stamp == stamp_of(path))

    def read(
        self, path: Path, index: int = 0, raw: Raw = NO_SETTINGS, layer: str | None = None
    ) -> _Found:
        if is_video(path):  # it holds a decoder, and playing has a cache of its own
            return (video := VideoSource(path, self._engine)), video.frame(index)
        if is_named_merge(path):  # it shares the frames of the one that is open
            return (merge := FileSource(path, raw=raw)), merge.frame(0)
        stamp, key = stamp_of(path), (path, _as_read(raw), layer)
        with self._lock:
            if key not in self._entries or self._entries[key][0].stamp != stamp:
                self._entries[key] = FileSource(path, raw=key[1], layer=layer), set()
            source, held = self._entries[key]
        image = source.frame(index)
        with self._lock:
            used = sum(each.pixels.nbytes for _, kept in self._entries.values() for each in kept)
            # A full cache evicts nothing: a loop over more frames than fit would then never hit.
            if used + image.pixels.nbytes <= _MOST_CACHED_BYTES:
                held.add(image)
        if raw != "preview" and raw != key[1] and sensor_of(image):
            return (source := source.with_settings(raw)), source.frame(index)
        return source, image

    def keep_only(self, paths: Collection[Path]) -> None:
        self.coming = None
        with self._lock:
            self._entries = {key: entry for key, entry in self._entries.items() if key[0] in paths}


def _as_read(raw: Raw) -> Raw:
    """A sensor's samples are the same whatever the settings."""
    return raw if raw == "preview" or raw.developer else NO_SETTINGS


class Loader:
    """A request that fails leaves the image on screen."""

    def __init__(self, document: Document, engine: str) -> None:
        self.reloaded: Event[[]] = Event()  # after the open file changed on the disk
        self.cache = ImageCache(engine)
        self.stamp: Stamp = None  # of the open file when it was read, and None once it has gone
        self._document = document
        self._request: _Request | None = None  # the newest, until its response is shown
        document.editor.changed.connect(self._match_source_settings)

    @property
    def is_opening(self) -> bool:
        return bool(self._request and self._request.is_opening)

    def open(self, find: Callable[[], Playlist], done: Callable[[Opened], object]) -> None:
        """`find` runs in the background too. `done` passes the response on to `show`."""
        self._document.editor.end_drag()
        work = partial(self._open, find, self._document.pinned)
        request = _Request(is_opening=True)
        self._send(request, "open", work, done, lambda text: done(Opened(problem=text)))

    def show(self, opened: Opened, is_neighbour: bool) -> None:
        document, self._request = self._document, None
        if opened.found and opened.picture:
            source, picture = opened.found[0], opened.picture
            self.stamp = source.stamp
            document.settled.emit("file")
            document.show(source, picture.path.name, picture, opened.saved, is_neighbour)
            if opened.problem:
                document.complain(f"{opened.problem}. That file is kept.", "file")
            self._warn_of_damage()
        else:
            document.complain(opened.problem, "file")
        self._match_source_settings()

    def show_unsaved(self, source: Source, title: str) -> None:
        """Shows an image that has no file."""
        self._request = None
        self.cache.keep_only(())
        self._document.settled.emit("file")
        self._document.show(source, title)
        self._warn_of_damage()

    def step_frame(self, offset: int) -> None:
        """Steps through the frames or pages of the open file, wrapping around."""
        document = self._document
        if (count := document.metadata.frame_count) > 1 and not self.is_opening:
            # Keys can come faster than pages are read.
            frame = ((self._request or document.metadata).frame + offset) % count
            self.go_to_frame(frame, layer := document.metadata.layer)
            if (path := document.path) and not is_named_video(path):
                ahead = partial(self.cache.read, path, (frame + offset) % count, layer=layer)
                document.tasks.run("preload", lambda: path == document.path and ahead())

    def go_to_frame(self, frame: int, layer: str | None = None) -> None:
        """Of the open file or one of its layers, or of a live batch."""
        document = self._document
        if isinstance(document.source, LiveSource):
            document.seek(document.source, document.source.take(frame))
        else:
            self._read(frame, layer)

    def reload(self) -> None:
        """Of a file that has changed on the disk."""
        source = self._document.source
        frame = 0 if isinstance(source, SequenceSource) else self._document.time
        self._read(frame, source.layer if isinstance(source, FileSource) else None, or_first=True)

    def _open(self, find: Callable[[], Playlist], pinned: Edit) -> Opened:
        playlist = find()
        path = playlist.current
        assert path
        picture, found = Picture(path), None
        try:
            found = self._first_look(path)
            saved = with_default_edit(read_saved(picture), path)
            raw = (pinned or saved.edit).source
            if is_named_merge(path) or (is_named_raw(path) and self.cache.holds(path, raw)):
                found = self.cache.read(path, raw=raw)
        except FileError as error:
            return Opened(playlist, picture, found, problem=str(error))
        return Opened(playlist, picture, found, saved)

    def _first_look(self, path: Path) -> _Found:
        """Of a raw file its embedded preview, unless its samples come first."""
        if not is_named_raw(path):
            return self.cache.read(path, raw=default_edit(path).source)
        if not self.cache.holds(path, NO_SETTINGS):
            request = self._request

            def unpack() -> None:
                if self._request is request or self._document.path == path:
                    self.cache.read(path)

            self._document.tasks.start("develop", unpack)
            with suppress(FileError):
                return self.cache.read(path, raw="preview")
        return self.cache.read(path)

    def _match_source_settings(self) -> None:
        """A raw file or a merge follows its edit's settings. The first may open as its preview."""
        document, source = self._document, self._document.source
        wanted = document.editor.edit.source
        if not document.has_source_settings or (self._request or document.metadata).raw == wanted:
            return
        if wanted.developer or self._request or not sensor_of(document.image):
            self._read(0, None)
        elif isinstance(source, FileSource):
            document.seek(source.with_settings(wanted), 0)

    def _read(self, frame: int, layer: str | None, *, or_first: bool = False) -> None:
        document, path = self._document, self._document.path
        if self.is_opening or not path:
            return
        raw = document.editor.edit.source if document.has_source_settings else NO_SETTINGS

        def work() -> _Found:
            try:
                return self.cache.read(path, frame, raw, layer)
            except FileError:
                if not (or_first and (frame or layer)):
                    raise
                return self.cache.read(path)  # the new file may have fewer frames or layers

        # Developing is slow, and must not hold up the next picture's preview.
        lane: Lane = "develop" if document.is_raw_file else "open"
        failed = partial(document.complain, topic="file")
        self._send(_Request(frame=frame, raw=raw), lane, work, self._update, failed)

    def _send(
        self,
        request: _Request,
        lane: Lane,
        work: Callable[[], Value],
        done: Callable[[Value], object],
        failed: Callable[[str], object],
    ) -> None:
        """A request that a newer one has replaced is neither begun nor answered."""
        self._request = request
        ended = threading.Event()
        self._document.tasks.run(
            lane,
            lambda: work() if request is self._request else None,
            lambda response: response and request is self._request and done(response),
            lambda message: request is self._request and failed(message),
        ).add_done_callback(lambda _: ended.set())
        # A picture that was read ahead then arrives before the window repaints to say it is coming.
        if request.is_opening and self._document.image:
            ended.wait(_BRIEF_SECONDS)

    def _update(self, found: _Found) -> None:
        source, image = found
        is_new, self.stamp, self._request = self.stamp != source.stamp, source.stamp, None
        self._document.seek(source, image._metadata.frame)
        if is_new or is_named_merge(source.path):  # an earlier setting may have been refused
            self._document.settled.emit("file")
        if is_new:
            self._warn_of_damage()
            self.reloaded.emit()
            self._match_source_settings()

    def _warn_of_damage(self) -> None:
        self._document.settled.emit("damage")
        if warning := self._document.metadata.warning:
            self._document.complain(f"{self._document.title}: {warning}.", "damage")
