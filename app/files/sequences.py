"""Numbered files, such as shot.0001.exr, as the frames of one film."""

import os
import re
from pathlib import Path

from culens.model.errors import FileError

_NUMBERED = re.compile(r"(.*?)(\d+)(\.[^.]+)", re.DOTALL)
# A lone # or %d is common in names, as in "take #2" or "50%discount", so it must stand apart.
_PATTERN = re.compile(
    r"(?P<start>.*)"
    r"(?:%0(?P<width>\d)d|%(?P<bare>\d?)d(?![^._-])|(?<!#)(?P<marks>##+|(?<![^._-])#(?![^._-])))"
    r"(?P<end>.*\.[^.#%]+)",
    re.DOTALL,
)


def numbered_like(path: Path, among: list[Path]) -> list[Path]:
    """Those that differ from it only in the number before the suffix, in order."""
    own = _NUMBERED.fullmatch(path.name)
    return [*_matching(own[1], own[3], path.parent, among)] if own else []


def pattern_of(path: Path) -> Path | None:
    """The name that stands for all the files that are numbered like it."""
    own = _NUMBERED.fullmatch(path.name)
    return path.with_name(f"{own[1]}%d{own[3]}") if own else None


def is_pattern(path: Path, source: Path | None = None) -> bool:
    """A real file's name is none, and neither is the part that a name takes from its `source`."""
    name = path.name
    if source and {"#", "%"} & {*source.stem}:
        name = name.replace(source.stem, "x")
    return bool(_PATTERN.fullmatch(name)) and not os.path.lexists(path)


def files_of(pattern: Path, among: list[Path]) -> list[Path]:
    """Of a name with %04d or #### in place of the number.

    Where some numbers have that many digits, files that are padded otherwise are left out.
    """
    start, width, end = _parts(pattern)
    found = _matching(start, end, pattern.parent, among)
    if not found:
        raise FileError(f"no file matches {pattern}")
    if width > 1 and any(len(digits) == width for digits in found.values()):
        return [each for each in found if is_name_in(pattern, each)]
    return [*found]


def name_in(pattern: Path, number: int) -> Path:
    start, width, end = _parts(pattern)
    return pattern.with_name(f"{start}{number:0{width}}{end}")


def is_name_in(pattern: Path, path: Path) -> bool:
    """Whether `name_in` gives it for some number."""
    start, _, end = _parts(pattern)
    digits = path.name.removeprefix(start).removesuffix(end)
    return digits.isdecimal() and path == name_in(pattern, int(digits))


def _parts(pattern: Path) -> tuple[str, int, str]:
    parts = _PATTERN.fullmatch(pattern.name)
    assert parts
    width = int(parts["width"] or parts["bare"] or len(parts["marks"] or "#"))
    return parts["start"], width, parts["end"]


def _matching(start: str, end: str, folder: Path, among: list[Path]) -> dict[Path, str]:
    """Each file's digits, in their order."""
    form = re.compile(rf"{re.escape(start)}([0-9]+){re.escape(end)}")
    found = ((int(own[1]), each, own[1]) for each in among if (own := form.fullmatch(each.name)))
    return {each: digits for _, each, digits in sorted(found) if each.parent == folder}
