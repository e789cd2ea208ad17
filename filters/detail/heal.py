import dataclasses
from typing import Any, ClassVar, Self

from culens.filters.framework.placed import PlacedFilter
from culens.filters.framework.spots import Spot, spot_list


class Heal(PlacedFilter):
    """Covers dust, blemishes and wires with patches from elsewhere in the picture."""

    spots: tuple[Spot, ...] = spot_list("What to cover, and with what. They apply in order.")

    _preset_version: ClassVar[int] = 2

    def values(self) -> dict[str, Any]:
        return {"spots": [spot.record() for spot in self.spots]}

    def changed(self, **values: Any) -> Self:
        return dataclasses.replace(self, **values)

    def scaled(self, factor: float) -> Self:
        return self
