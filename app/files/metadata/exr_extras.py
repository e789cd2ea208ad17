"""What a part of an EXR file holds besides the layer that is shown."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from culens.files.metadata.record import Extras
from culens.files.metadata.telltales import Unwanted
from culens.model.placement import Placement
from culens.model.samples import Array

_USUAL_ATTRIBUTES = {"name", "screenWindowCenter", "screenWindowWidth"}
_OPAQUE_TYPES = ("Bytes", "OpaqueAttribute", "PreviewImage")
_MOST_NAMED, _MOST_NUMBERS = 6, 256

DATA_CHANNEL = "data"  # the name of a last channel that is not alpha


@dataclass(frozen=True, eq=False)
class ExrExtras(Extras):
    shown: tuple[str, ...]  # the names of the image's channels
    others: dict[str, Array]  # the remaining channels, by name
    attributes: dict[str, Any]  # other than text
    display_start: tuple[int, ...]  # the display window's first pixel, in the file's numbers

    def names(self) -> Iterator[str]:
        if self.others:
            yield self._name_of_others()
        if attributes := self.attributes.keys() - _USUAL_ATTRIBUTES:
            yield f"the EXR attributes ({_listed(sorted(attributes))})"

    def stripped(self) -> "ExrExtras":
        return replace(self, attributes={k: v for k, v in self.attributes.items() if k == "name"})

    def accounted_for(self) -> "tuple[ExrExtras, list[str]]":
        opaque = [
            name
            for name, value in self.attributes.items()
            if type(value).__name__ in _OPAQUE_TYPES or np.size(value) > _MOST_NUMBERS
        ]
        return self.without(lambda name, _: name in opaque), [
            f"the EXR attribute {n}" for n in opaque
        ]

    def without(self, is_unwanted: Unwanted) -> "ExrExtras":
        def text(value: Any) -> bytes:
            items = value if isinstance(value, list) else []
            return "\n".join(each for each in items if isinstance(each, str)).encode()

        kept = {k: v for k, v in self.attributes.items() if not is_unwanted(k, text(v))}
        return replace(self, attributes=kept)

    def moved(self, placement: Placement) -> "tuple[ExrExtras, list[str]]":
        if placement.is_one_to_one or not self.others:
            return self, []
        return replace(self, others={}), [self._name_of_others()]

    def _name_of_others(self) -> str:
        return f"the other layers ({_listed(list(self.others))})"


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED] + ["…"] * (len(names) > _MOST_NAMED))
