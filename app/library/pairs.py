"""A raw file and the camera's JPEG of the same name are one picture.

They stay two where counting them as one would hide something that the user has said of only one.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from culens.files.marks import Marks, SomeMarks
from culens.files.reading import RAW_SUFFIXES
from culens.files.stamps import stamp_of
from culens.files.summary import summary_of
from culens.library.edits import at_a_glance
from culens.library.sidecars import sidecars_of

_FINISHED = ".jpg", ".jpeg", ".heic", ".hif"
_ONE_SHOT = timedelta(seconds=5)
Pairs = dict[Path, Path]  # each raw file's JPEG


class Facts(NamedTuple):
    marks: Marks
    is_edited: bool
    versions: dict[str, int]  # the rating of each
    taken: datetime
    is_dated: bool  # as in a Summary

    def marked(self, marks: SomeMarks) -> "Facts":
        return self._replace(marks=self.marks._replace(**marks)) if marks else self

    def joined(self, other: "Facts") -> "Facts":
        """With what is said of the other file of its pair."""
        own, its = self.marks, other.marks
        keywords = tuple(dict.fromkeys(own.keywords + its.keywords))
        marks = Marks(max(own.rating, its.rating), own.labels or its.labels, keywords)
        return self._replace(marks=marks, is_edited=self.is_edited or other.is_edited)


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


def facts_of(path: Path) -> Facts:
    summary = summary_of(path)
    return Facts(*at_a_glance(path), summary.taken, summary.is_dated)


def joint_rating(raw: Facts, jpeg: Facts) -> int | None:
    """None for two pictures. Whoever rejects only one file means to keep the other."""
    # Two cameras can give different pictures one name.
    is_other = raw.is_dated and jpeg.is_dated and abs(raw.taken - jpeg.taken) > _ONE_SHOT
    low, high = sorted((raw.marks.rating, jpeg.marks.rating))
    return high if low in (0, high) and not (is_other or jpeg.is_edited) else None


def rating_of_pair(raw: Path, jpeg: Path) -> int | None:
    """As `joint_rating`, from the disk."""
    return joint_rating(facts_of(raw), facts_of(jpeg)) if stamp_of(raw) and stamp_of(jpeg) else None


def sidecars_to_export(path: Path) -> list[Path]:
    """A raw file without any has the rating and the keywords that its JPEG was given."""
    if (own := sidecars_of(path)) or path.suffix.lower() not in RAW_SUFFIXES:
        return own
    beside = (path.with_suffix(form) for each in _FINISHED for form in (each, each.upper()))
    jpegs = (each for each in beside if rating_of_pair(path, each) is not None)
    return next(map(sidecars_of, jpegs), [])
