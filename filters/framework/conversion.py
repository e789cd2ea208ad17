"""Takes colours from one encoding to another on the card, as `model.colour.converted` does."""

import functools
from pathlib import Path
from typing import Any

from culens.filters.framework.arguments import Record, constant
from culens.filters.framework.site import canvas
from culens.filters.framework.traits import Traits
from culens.model.colour import Encoding, Signal, matrix_between
from culens.model.samples import FLOAT32

FILE = Path(__file__).with_suffix(".cu")


@functools.lru_cache(maxsize=64)
def conversion(source: Encoding, target: Encoding) -> Record:
    """A struct that a kernel calls with a colour."""
    return Record("Convert", FILE, **conversion_members(source, target))


@functools.lru_cache(maxsize=64)
def conversion_members(source: Encoding, target: Encoding) -> dict[str, Any]:
    members: dict[str, Any] = {
        "has_matrix": constant(source.primaries != target.primaries),
        "matrix": matrix_between(source, target),
    }
    for name, encoding in ("source", source), ("target", target):
        kind = encoding.signal if isinstance(encoding, Signal) else encoding.is_linear
        members[f"{name}_curve"] = constant((True, False, "pq", "hlg").index(kind))
        members[name] = canvas(Traits(1, 1, 3, False, FLOAT32, encoding))
    return members
