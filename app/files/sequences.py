"""Numbered files, such as shot.0001.exr, as the frames of one film."""

import re
from pathlib import Path

from culens.errors import FileError

_NUMBERED = re.compile(r"(.*?)(\d+)(\.[^.]+)", re.DOTALL)
_PATTERN = re.compile(r"(.*?)(?:%0?(\d?)d|(#+))([^#%]*\.[^.#%]+)", re.DOTALL)


def numbered_like(path: Path, among: list[Path]) -> list[Path]:
    """Those that differ from it only in the number before the suffix, in order."""
    own = _NUMBERED.fullmatch(path.name)
    return _matching(own[1], own[3], path.parent, among) if own else []


def is_pattern(path: Path) -> bool:
    return bool(_PATTERN.fullmatch(path.name))


def files_of(pattern: Path, among: list[Path]) -> list[Path]:
    """Of a name with %04d or #### in place of the number."""
    parts = _PATTERN.fullmatch(pattern.name)
    if found := parts and _matching(parts[1], parts[4], pattern.parent, among):
        return found
    raise FileError(f"no file matches {pattern}")


def name_in(pattern: Path, number: int) -> Path:
    parts = _PATTERN.fullmatch(pattern.name)
    assert parts
    return pattern.with_name(f"{parts[1]}{number:0{parts[2] or len(parts[3] or '#')}}{parts[4]}")


def _matching(start: str, end: str, folder: Path, among: list[Path]) -> list[Path]:
    form = re.compile(rf"{re.escape(start)}([0-9]+){re.escape(end)}")
    found = ((int(own[1]), each) for each in among if (own := form.fullmatch(each.name)))
    return [each for _, each in sorted(found) if each.parent == folder]
