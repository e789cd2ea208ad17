"""Which file each input of a batch is written to."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from culens.exporting.naming import Template
from culens.files.formats import find_format, format_for
from culens.files.reading import RAW_SUFFIXES
from culens.files.stamps import is_same_file
from culens.files.video_kinds import CONTAINERS, VIDEO_SUFFIXES
from culens.model.errors import UsageError

# For inputs in a format that is only read. All others become PNG.
_SUBSTITUTES = {".hdr": ".exr"} | dict.fromkeys([".npy", ".pfm", ".psd", *RAW_SUFFIXES], ".tif")
_LONGEST_NAME = 255  # bytes, on most file systems


@dataclass(frozen=True)
class BatchItem:
    source: Path
    target: Path
    frames: tuple[Path, ...] = ()  # of a sequence, which begins with the source
    is_typed: bool = False  # the user gave the target's own name

    @property
    def is_in_place(self) -> bool:
        return is_same_file(self.source, self.target)


def items_for(sources: Sequence[Path], folder: Path, format: str | None = None) -> list[BatchItem]:
    """Names each output after its input's stem, in the given format or else the input's own.

    Where that name belongs to another input or to its output, a number is added to it.
    """
    if format:
        _check_format(Path(), format)
    # An input that is named twice is done once.
    by_place = {(os.path.realpath(source.parent), source.name): source for source in sources}
    here = os.path.realpath(folder)
    inputs_here = {_key(name): path for (parent, name), path in by_place.items() if parent == here}
    wanted = {source: source.stem + _suffix(source, format) for source in by_place.values()}
    owners = {_key(name): source for source, name in reversed(wanted.items())} | inputs_here
    real = {source: os.path.realpath(source) for source in wanted}
    real_inputs, items = set(real.values()), {}

    def is_free(name: str, source: Path) -> bool:
        # Through a link a name can lead to another input, too.
        is_input = (target := os.path.realpath(folder / name)) in real_inputs
        return owners.setdefault(_key(name), source) == source and (
            not is_input or target == real[source]
        )

    for source, name in wanted.items():
        numbered = (f"{source.stem}-{number}{Path(name).suffix}" for number in count(2))
        while not is_free(name, source):
            name = next(numbered)
        # A file and a link to it are written once, under the file's own name.
        key = real[source], os.path.realpath(folder / name)
        if key not in items or not os.path.islink(folder / name):  # noqa: PTH114, never raises
            items[key] = BatchItem(source, folder / name)
    return list(items.values())


def named_items(
    sources: Sequence[Path], folder: Path, format: str | None, template: Template, first: int = 1
) -> list[BatchItem]:
    """Raises UsageError for a name that leaves the folder, or that is another file's."""
    typed = Path(template.text).suffix if find_format(Path(template.text).suffix) else ""
    if format or typed:
        _check_format(Path(f"name{typed}"), format)
    unique = {(os.path.realpath(source.parent), source.name): source for source in sources}
    owners = {_key(os.path.realpath(source)): source for source in unique.values()}
    inside, items = Path(os.path.realpath(folder)), []
    for number, source in enumerate(unique.values(), first):
        stem = template.name_for(source, number).removesuffix(typed)
        name = stem + (typed or _suffix(source, format))
        if (
            "\0" in name
            or not stem.rpartition("/")[2]
            or len(os.fsencode(Path(name).name)) > _LONGEST_NAME
        ):
            raise UsageError(f"the name {stem!r:.80} for {source.name} is no name of a file")
        place = Path(os.path.realpath(folder / name))
        if not place.is_relative_to(inside) or Path(name).anchor or ".." in Path(name).parts:
            raise UsageError(
                f"the name {name!r:.80} leaves the folder {folder}; it may only name subfolders"
            )
        if (other := owners.setdefault(_key(str(place)), source)) != source:
            raise UsageError(
                f"{other.name} and {source.name} would share the name {name}; "
                "put {number} or {stem} in the name, or choose another folder"
            )
        items.append(BatchItem(source, folder / name))
    return items


def _check_format(path: Path, format: str | None) -> None:
    if not is_video_format(format):
        format_for(path, format)


def is_video_format(format: str | None) -> bool:
    return f".{(format or '').lower().removeprefix('.')}" in CONTAINERS


def _suffix(source: Path, format: str | None) -> str:
    suffix = "." + (format or source.suffix).lower().removeprefix(".")
    if suffix in VIDEO_SUFFIXES:
        return suffix if suffix in CONTAINERS else ".mp4"
    return suffix if find_format(suffix) else _SUBSTITUTES.get(suffix, ".png")


def _key(name: str) -> str:
    """Equal for names that some file systems take for the same."""
    return unicodedata.normalize("NFC", name).casefold()
