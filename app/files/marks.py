"""A picture's rating, colour labels and keywords, as Lightroom and darktable keep them in XMP."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from culens.files.metadata import xmp
from culens.files.metadata.xmp import RATING, Property

COLOURS = "Red", "Yellow", "Green", "Blue", "Purple"  # in the order of darktable's numbers
# Lightroom's label is any text, so it also names the colour. darktable allows several colours.
_LABEL, _COLOUR, _NUMBERS = "xmp:Label", "photoshop:LabelColor", "darktable:colorlabels"
_FLAT, _NESTED = "dc:subject", "lr:hierarchicalSubject"
NAMES = RATING, _LABEL, _COLOUR, _NUMBERS, _FLAT, _NESTED
SomeMarks = Mapping[str, Any]  # by the name of their field


class Marks(NamedTuple):
    rating: int = 0
    labels: tuple[str, ...] = ()  # of COLOURS, after any text that the user has given the first
    keywords: tuple[str, ...] = ()  # one that lies inside another is written Places|Paris


@functools.lru_cache(4)  # a raw file's two sidecars are often alike
def marks_in(packet: bytes) -> SomeMarks:
    """Those that it speaks of, if only to say that there are none. Raises ValueError."""
    return marks_among(xmp.lists_of(packet, NAMES))


def marks_among(properties: Mapping[str, Iterable[str]]) -> SomeMarks:
    texts = {name: [*filter(None, map(str.strip, each))] for name, each in properties.items()}
    found: dict[str, Any] = {}
    if (rating := xmp.as_rating("".join(texts.get(RATING, [])[:1]))) is not None:
        found["rating"] = rating
    if _LABEL in texts or _NUMBERS in texts:
        found["labels"] = _labels(texts)
    if _FLAT in texts or _NESTED in texts:
        nested = texts.get(_NESTED, [])
        inside = _levels(nested)
        flat = (each for each in texts.get(_FLAT, ()) if each not in inside)
        found["keywords"] = tuple(dict.fromkeys((*nested, *flat)))
    return found


def _labels(texts: dict[str, list[str]]) -> tuple[str, ...]:
    numbered = [each for at, each in enumerate(COLOURS) if str(at) in texts.get(_NUMBERS, ())]
    text = "".join(texts.get(_LABEL, [])[:1])
    if text.title() in COLOURS:  # a program that knows only this one may have changed it since
        return tuple(numbered) if text.title() in numbered else (text.title(),)
    named = [each.title() for each in texts.get(_COLOUR, ()) if each.title() in COLOURS]
    return (text, *(named or numbered)) if text else tuple(numbered)


def _levels(keywords: Iterable[str]) -> dict[str, None]:
    return dict.fromkeys(level for each in keywords for level in each.split("|") if level)


def with_marks(packet: bytes | None, marks: SomeMarks, for_darktable: bool = False) -> bytes:
    """With all else as it was. Raises ValueError."""
    known = xmp.lists_of(packet, NAMES) if packet and marks.keys() - {"rating"} else {}
    new = []
    if "rating" in marks:
        new.append(Property(RATING, "", [str(marks["rating"])]))
    if "labels" in marks:
        colours = [each for each in marks["labels"] if each in COLOURS]
        new.append(Property(_LABEL, "", ["".join(marks["labels"][:1])]))
        if _COLOUR in known:
            new.append(Property(_COLOUR, "", ["".join(colours[:1]).lower()]))
        if for_darktable or _NUMBERS in known:  # Lightroom would leave it behind, out of date
            new.append(Property(_NUMBERS, "Seq", [str(COLOURS.index(each)) for each in colours]))
    if "keywords" in marks:
        # Outer levels that the flat list leaves out stay out.
        left_out = _levels(known.get(_NESTED, ())).keys() - known.get(_FLAT, ())
        left_out -= set(marks["keywords"])
        flat = [each for each in _levels(marks["keywords"]) if each not in left_out]
        new += [Property(_FLAT, "Bag", flat), Property(_NESTED, "Bag", marks["keywords"])]
    return xmp.with_properties(packet, new)
