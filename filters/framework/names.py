"""Matching names as people type them."""

import difflib
import functools
import re
from collections.abc import Iterable

# Only a comma before the next `key=` parts values, so that a file name or `1,5` stays whole.
NEXT_PAIR = re.compile(r",(?=\s*+@?[\w\s-]*=)")


@functools.lru_cache(maxsize=1024)
def canonical(name: str) -> str:
    """A name without its letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-–]+", "", name).casefold()


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error message that offers the nearest known name, if one is near."""
    names = {canonical(candidate): candidate for candidate in known}
    typed = canonical(name)[:80]
    nearest = difflib.get_close_matches(typed, names, n=1, cutoff=0.55)
    return f"; did you mean {names[nearest[0]]}?" if nearest else ""
