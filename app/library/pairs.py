"""A raw file and the camera's JPEG of the same name are one picture.

They stay two where counting them as one would hide something that the user has said of only one.
"""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from culens.files.reading import RAW_SUFFIXES
from culens.files.stamps import stamp_of
from culens.library.edits import rating_and_edited
from culens.library.sidecars import sidecars_of

_FINISHED = ".jpg", ".jpeg", ".heic", ".hif"
Pairs = dict[Path, Path]  # each raw file's JPEG


def pairs_among(paths: Iterable[Path]) -> Pairs:
    """By name alone. Several raw files or several JPEGs of one name make no pair."""
    raws: dict[str, list[Path]] = {}
    jpegs: dict[str, list[Path]] = {}
    for path in paths:
        stem, _, suffix = str(path).rpartition(".")  # pathlib's own take long for a large folder
        if (suffix := f".{suffix.lower()}") in RAW_SUFFIXES or suffix in _FINISHED:
            (jpegs if suffix in _FINISHED else raws).setdefault(stem, []).append(path)
    both = ((own, jpegs[stem]) for stem, own in raws.items() if stem in jpegs)
    pairs = {raw[0]: jpeg[0] for raw, jpeg in both if len(raw) == len(jpeg) == 1}
    # Without the extra only the JPEGs can be opened.
    return pairs if pairs and find_spec("rawpy") else {}


def joint_rating(of_raw: int, of_jpeg: int, is_jpeg_edited: bool) -> int | None:
    """None for two pictures. Whoever rejects only one file means to keep the other."""
    low, high = sorted((of_raw, of_jpeg))
    agree = low == high or low == 0
    return high if agree and not is_jpeg_edited else None


def rating_of_pair(raw: Path, jpeg: Path) -> int | None:
    """As `joint_rating`, from the disk."""
    if not (stamp_of(raw) and stamp_of(jpeg)):
        return None
    return joint_rating(rating_and_edited(raw)[0], *rating_and_edited(jpeg))


def sidecars_to_export(path: Path) -> list[Path]:
    """A raw file without any has the rating and the keywords that its JPEG was given."""
    if (own := sidecars_of(path)) or path.suffix.lower() not in RAW_SUFFIXES:
        return own
    beside = (path.with_suffix(form) for each in _FINISHED for form in (each, each.upper()))
    jpegs = (each for each in beside if rating_of_pair(path, each) is not None)
    return next(map(sidecars_of, jpegs), [])
