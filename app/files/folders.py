"""The images of a folder."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from culens.files import sequences
from culens.files.reading import SUFFIXES
from culens.files.video_kinds import VIDEO_SUFFIXES, is_video
from culens.model.errors import FileError

_IS_WINDOWS = os.name == "nt"
_DIGITS = re.compile(r"(\d+)")


def images_in(folder: Path, with_videos: bool = False) -> list[Path]:
    """Its image files in natural order, without hidden files and subfolders. May be empty.

    A broken link is listed too, so that opening it reports the error.
    """
    return paths_in(folder, image_names_in(folder, with_videos))


def paths_in(folder: Path, names: Iterable[str], known: Iterable[Path] = ()) -> list[Path]:
    """Those that are `known` or that pathlib lists, which are several times quicker to use."""
    made = {}
    with suppress(OSError):
        made = {name_of(path): path for path in known or folder.iterdir()}
    return [made.get(name) or folder / name for name in names]


def name_of(path: Path) -> str:
    """Its `name` would first parse it, which takes long for a large folder."""
    return str(path).rpartition(os.sep)[2]


def distinct_names(paths: Iterable[Path]) -> list[str]:
    """Their names, with as many of their folders as it takes to tell all apart."""
    places = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100, keeps links
    places, depth = [each[1:] for each in places], 1
    while len({each[-depth:] for each in places}) < len({*places}):
        depth += 1
    return ["/".join(each[-depth:]) for each in places]


def sequence_named(path: Path) -> list[Path]:
    """The files that a name with %04d or #### stands for. Empty for any other name."""
    if not sequences.is_pattern(path) or os.path.lexists(path):
        return []
    return sequences.files_of(path, images_in(path.parent))


def name_for_film(path: Path, frame_count: int) -> Path:
    """The name of its whole sequence, if that is as long as a film. Otherwise its own."""
    with suppress(FileError):
        if (pattern := sequences.pattern_of(path)) and frame_count > 2:
            # A video's header can be off by a frame.
            return pattern if abs(len(sequence_named(pattern)) - frame_count) <= 1 else path
    return path


def is_writable_folder(folder: Path) -> bool:
    """Windows calls every customised folder read-only, Pictures too, so its mode says nothing."""
    with suppress(OSError, ValueError):
        return _IS_WINDOWS or bool(folder.stat().st_mode & 0o222 and os.access(folder, os.W_OK))
    return False


def subfolders_of(folder: Path) -> list[Path]:
    """Without hidden ones, and without links, which could lead in a circle."""
    names = _names_in(folder, lambda entry: entry.is_dir(follow_symlinks=False))
    return [folder / name for name in sorted(names, key=lambda name: natural_order(f"{name}."))]


def image_names_in(folder: Path, with_videos: bool = False) -> list[str]:
    return sorted(_names_in(folder, lambda entry: _is_image(entry, with_videos)), key=natural_order)


def _names_in(folder: Path, is_wanted: Callable[[os.DirEntry[str]], bool]) -> list[str]:
    """Without hidden ones."""
    try:
        with os.scandir(folder) as entries:
            return [each.name for each in entries if each.name[0] != "." and is_wanted(each)]
    except OSError as error:
        raise FileError(f"cannot read {folder}: {error.strerror}") from error


@functools.lru_cache(maxsize=2**16)
def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that ignores case and puts 2 before 10. A busy folder is sorted often."""
    parts: list[str | int] = [*_DIGITS.split(name.rpartition(".")[0].casefold())]
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def _is_image(entry: os.DirEntry[str], or_video: bool) -> bool:
    suffix = entry.name[entry.name.rfind(".") :].lower()
    if not (suffix in SUFFIXES or (or_video and suffix in VIDEO_SUFFIXES)):
        return False
    if suffix in (".ts", ".mts"):  # TypeScript has these too
        return is_video(Path(entry))
    if entry.is_symlink():
        return os.path.isfile(entry) or not os.path.exists(entry)  # noqa: PTH110, PTH113, never raise
    return entry.is_file()
