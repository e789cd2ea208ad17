"""Which file the document shows: opening, stepping, and following the folder."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from culens.engine.base import Engine
from culens.files.reading import is_named_merge, sensor_of
from culens.files.stamps import Stamp, stamp_of
from culens.files.video_kinds import is_named_video
from culens.library.edits import migrate
from culens.render.developing import prepare
from culens.render.sources import Source
from culens.session.document import Document
from culens.session.events import Event
from culens.session.loader import Loader, Opened, Playlist, playlist_around, playlist_for

_AT_ONCE = 20


class Browser:
    def __init__(self, document: Document, loader: Loader) -> None:
        self.changed: Event[[]] = Event()  # `playlist` or the loader's `is_opening` has changed
        self.opened: Event[[Path]] = Event()  # by `open` or `open_alone`, not by stepping
        self.playlist = Playlist()
        self._document, self._loader = document, loader
        self._is_listing = self._lists_again = False
        self._deleted: set[Path] = set()  # by this window
        document.renamed.connect(self._follow_name)

    def open(self, paths: Sequence[Path]) -> None:
        self._load(partial(playlist_for, tuple(paths)), stepped=False)

    def open_alone(self, path: Path) -> None:
        """Opens a file without its folder."""
        self._load(partial(Playlist, (path,)), stepped=False)

    def show(self, source: Source, title: str) -> None:
        """Shows an image that has no file."""
        self.playlist = Playlist()
        self._loader.show_unsaved(source, title)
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

    def exchange(self, path: Path) -> None:
        """Opens another of the listed files in the place of the current one."""
        now, at = self.playlist, self.playlist.position
        self.playlist = replace(now, paths=(*now.paths[:at], path, *now.paths[at + 1 :]))
        self.go_to(at)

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
        paths = tuple(path for path in self.playlist.paths if path not in gone)
        self.rearrange(paths, tuple(path for path in self.playlist.listed if path not in gone))

    def take_in(self, back: Sequence[Path], earlier: Sequence[Path]) -> None:
        """Opens the first. `earlier` is the list that they were left out of."""
        self._deleted.difference_update(back)
        present = {*self.playlist.listed, *back}
        if back and self.playlist.folder in (None, back[0].parent):
            in_order = dict.fromkeys((*earlier, *self.playlist.listed))
            listed = tuple(path for path in in_order if path in present)
            self.playlist = Playlist(listed, folder=self.playlist.folder)
            self.go_to(listed.index(back[0]))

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
            if stamp is None and self._loader.stamp is not None:
                self._loader.stamp = None
                self._document.complain(
                    f"{path.name} is no longer on the disk. The image and your edits are still "
                    "here: export it to keep it.",
                    "file",
                )
            elif stamp != self._loader.stamp:
                self._loader.reload()

        # In the lane that deletes, so that this window's own deletion is known by then.
        self._document.tasks.run("store", partial(stamp_of, path), seen)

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
            paths, folder = tuple(map(followed, playlist.paths)), playlist.folder and new.parent
            unarranged = playlist.unarranged and tuple(map(followed, playlist.unarranged))
            self.playlist = Playlist(paths, playlist.position, folder, unarranged)
        self._loader.stamp = (0, 0, 0)  # so that it is read again, from where it is now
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
                    kept = tuple(path for path in now.paths if path in present)
                    self.rearrange(kept, found.paths)
            if self._lists_again:
                self._list_folder()

        self._is_listing = True
        work = partial(playlist_around, playlist.current, playlist.listed)
        self._document.tasks.run(
            "open", work, listed, lambda message: listed(Playlist(playlist.listed))
        )

    def _load(self, find: Callable[[], Playlist], *, stepped: bool) -> None:
        self._loader.open(find, partial(self._arrive, stepped))
        self.changed.emit()

    def _arrive(self, stepped: bool, opened: Opened) -> None:
        # After a step the playlist is set already, and `_list_folder` may have updated it since.
        playlist = None if stepped else opened.playlist
        # One broken file must not bar the way to the others that were asked for.
        if playlist and (opened.found or self._document.image is None or playlist.folder is None):
            self.playlist = playlist
        self._loader.show(opened, is_neighbour=stepped)
        if opened.found and opened.picture:
            if not stepped:
                self.opened.emit(opened.picture.path)
                self._migrate(self.playlist.listed)
            self._loader.cache.keep_only(self.playlist.nearby())
        self.changed.emit()

    def _migrate(self, paths: Sequence[Path]) -> None:
        """A few at a time, so that quitting need not wait for a whole shoot."""
        if paths:
            work, rest = partial(migrate, paths[:_AT_ONCE]), paths[_AT_ONCE:]
            self._document.tasks.run(
                "preload", work, lambda is_due: self._migrate(rest if is_due else ())
            )

    def preload_neighbours(self, engine: Engine | None) -> None:
        """Call it once the image is on screen, so that nothing competes with getting it there."""
        for path in self.playlist.nearby()[1:]:
            self._document.tasks.run("preload", partial(self._preload, path, engine))

    def _preload(self, path: Path, engine: Engine | None) -> None:
        if path in self.playlist.nearby() and not (is_named_video(path) or is_named_merge(path)):
            _, image = self._loader.cache.read(path)
            if sensor := sensor_of(image):
                prepare(sensor, engine)
