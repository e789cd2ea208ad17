from typing import Any

from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits
from culens.filters.framework.parameters import number

# Keeps a pixel that is at the level on the dark side, however its luminance was rounded.
_ROUNDING = 1e-6


class Threshold(PointFilter):
    """Makes a pixel white where its luminance is above a level, and black elsewhere."""

    level: float = number(0.5, 0, 1, "The brightest luminance that becomes black.")

    _keeps_range = True

    def cpu(self, colour: Floats, site: Site) -> Array:
        return site.encoding.luma(colour) > self.level + _ROUNDING

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        return {"level": self.level + _ROUNDING}
