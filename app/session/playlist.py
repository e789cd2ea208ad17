"""The images that next and previous step through."""

import bisect
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from culens.files.folders import image_names_in, images_in, natural_order
from culens.model.errors import FileError


@dataclass(frozen=True)
class Playlist:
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
    if len(paths) == 1:  # hashing thousands of paths is slow
        return Playlist(tuple(found), folder=paths[0])
    return Playlist(tuple(dict.fromkeys(found)))


def playlist_around(path: Path, known: Sequence[Path] = ()) -> Playlist:
    """The file's folder. `known` paths are reused, since making thousands of them is slow."""
    names, folder = [], path.parent
    with suppress(FileError):  # a file can be readable in a folder that cannot be listed
        names = image_names_in(folder, with_videos=True)
    if path.name not in names:
        bisect.insort(names, path.name, key=natural_order)
    made = {each.name: each for each in known}
    paths = tuple(made.get(name) or folder / name for name in names)
    return Playlist(paths, names.index(path.name), folder)
