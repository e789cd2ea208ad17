"""Which file each input of a batch is written to."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from culens.files.formats import find_format, format_named
from culens.files.reading import RAW_SUFFIXES

# For inputs in a format that is only read. All others become PNG.
_SUBSTITUTES = {".hdr": ".exr", ".npy": ".tif"} | dict.fromkeys(RAW_SUFFIXES, ".tif")


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path


def plan_folder(sources: Sequence[Path], folder: Path, format: str | None = None) -> list[Job]:
    """Names each output after its input's stem, in the given format or else the input's own.

    Where that name belongs to another input or to its output, a number is added to it.
    """
    if format:
        format_named(format)
    # An input that is named twice is done once.
    by_place = {(os.path.realpath(source.parent), source.name): source for source in sources}
    here = os.path.realpath(folder)
    inputs_here = {_key(name): path for (parent, name), path in by_place.items() if parent == here}
    wanted = {source: source.stem + _suffix(source, format) for source in by_place.values()}
    owners = {_key(name): source for source, name in reversed(wanted.items())} | inputs_here
    jobs = []
    for source, name in wanted.items():
        numbered = (f"{source.stem}-{number}{Path(name).suffix}" for number in count(2))
        while owners.setdefault(_key(name), source) != source:
            name = next(numbered)
        jobs.append(Job(source, folder / name))
    return jobs


def _suffix(source: Path, format: str | None) -> str:
    suffix = "." + (format or source.suffix).lower().removeprefix(".")
    return suffix if find_format(suffix) else _SUBSTITUTES.get(suffix, ".png")


def _key(name: str) -> str:
    """Equal for names that some file systems take for the same."""
    return unicodedata.normalize("NFC", name).casefold()
