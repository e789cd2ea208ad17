from typing import Any

import numpy as np

from culens.filters.algorithms.magnitudes import per_span
from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits, channels
from culens.filters.framework.arguments import constant
from culens.filters.framework.parameters import number

# A high gamma would lift the rounding error of a pixel at `black` to a visible grey.
_ROUNDING = 2.5e-7


class Levels(PointFilter):
    """Stretches the values between two points over the whole range, and bends the midtones."""

    black: float = number(0, 0, 1, "The value that becomes black.", title="Black point")
    white: float = number(
        1, 0, 1, "The value that becomes white. Below black it inverts.", title="White point"
    )
    gamma: float = number(
        1, 0.1, 10, "Above 1 lightens the midtones.", curve="log", title="Midtones (gamma)"
    )

    per_channel = True
    example = {"black": 0.1, "white": 0.85, "gamma": 1.3}
    _neutral = {"black": 0, "white": 1, "gamma": 1}
    _keeps_range = True

    def cpu(self, colour: Floats, site: Site) -> Array:
        above = colour - self.black
        above[np.abs(above) <= self.black * _ROUNDING] = 0
        above *= (scale := per_span(self.white - self.black))
        result: Array = above.clip(0, 1, out=above) ** (1 / self.gamma)
        if site.traits.overshoots and not channels.is_within(colour):
            result += (colour - colour.clip(0, 1)) * (1 if scale > 0 else -1)
        return result

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        return {
            "black": self.black,
            "slack": self.black * _ROUNDING,
            "scale": per_span(self.white - self.black),
            "power": 1 / self.gamma,
            "overshoots": constant(traits.overshoots),
        }
