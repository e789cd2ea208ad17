"""Finding filters by a few typed letters."""

import difflib

from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical
from culens.filters.registry import all_filters

# What people call a filter whose name and help do not say it.
_OTHER_NAMES = {
    "unsharp_mask": "sharpen sharpness",
    "grayscale": "black and white monochrome desaturate",
    "local_contrast": "clarity",
    "nl_means": "noise reduction non-local",
    "flip": "mirror",
    "rotate": "straighten",
    "invert": "negative",
}


def search_filters(query: str) -> list[type[Filter]]:
    """The best match first. An empty query finds all, in the order of the menus."""
    wanted, kinds = canonical(query), all_filters()
    ranks = {kind: rank for kind in kinds if (rank := _rank(kind, wanted)) is not None}
    if ranks:
        return sorted(ranks, key=ranks.__getitem__)
    names = {canonical(kind.label): kind for kind in kinds}
    return [names[name] for name in difflib.get_close_matches(wanted, names)]


def _rank(kind: type[Filter], wanted: str) -> int | None:
    names = canonical(kind.label), canonical(kind.name)
    places = (
        _OTHER_NAMES.get(kind.name, ""),
        kind.menu,
        " ".join(parameter.label for parameter in kind.parameters),
        kind.help,
    )
    matches = (
        any(name.startswith(wanted) for name in names),
        any(wanted in name for name in names),
        *(wanted in canonical(place) for place in places),
    )
    return matches.index(True) if any(matches) else None
