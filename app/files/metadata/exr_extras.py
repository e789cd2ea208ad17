"""What a part of an EXR file holds besides the layer that is shown."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from culens.files.metadata.record import Extras
from culens.placement import Placement
from culens.samples import Array

_USUAL_ATTRIBUTES = {"name", "screenWindowCenter", "screenWindowWidth"}
_MOST_NAMED = 6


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

    def without_location(self) -> "ExrExtras":
        placing = "latitude", "longitude", "altitude"
        return replace(
            self, attributes={k: v for k, v in self.attributes.items() if k not in placing}
        )

    def moved(self, placement: Placement) -> "tuple[ExrExtras, list[str]]":
        if placement.is_one_to_one or not self.others:
            return self, []
        return replace(self, others={}), [self._name_of_others()]

    def _name_of_others(self) -> str:
        return f"the other layers ({_listed(list(self.others))})"


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED] + ["…"] * (len(names) > _MOST_NAMED))
