import math
from typing import Any

import numpy as np

from culens.filters.algorithms.taps import correlate_on_cpu
from culens.filters.framework import Array, StencilFilter, Traits
from culens.filters.framework.parameters import number
from culens.model.samples import UINT8

_SLOPE_ACROSS = np.outer([1, 2, 1], [-1, 0, 1]) / 8


class Emboss(StencilFilter):
    """Lights each channel from the side, as a relief with bright as high. Flat is middle grey."""

    angle: float = number(
        135,
        -360,
        360,
        "Where the light is, anticlockwise from the right.",
        unit="°",
        slider=(0, 360),
    )
    depth: float = number(4, 0, 100, "Multiplies the slopes.", slider=(0, 20), curve=2)

    def cpu(self, values: Array, traits: Traits) -> Array:
        grey = 127.5 if values.dtype == UINT8 else 0.5
        return correlate_on_cpu(values, self._weights(), traits, grey)

    def members(self) -> dict[str, Any]:
        return {"weights": self._weights()}

    def _weights(self) -> Array:
        angle = math.radians(self.angle)
        facing: Array = _SLOPE_ACROSS.T * math.sin(angle) - _SLOPE_ACROSS * math.cos(angle)
        return facing * self.depth
