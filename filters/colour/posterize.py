import numpy as np

from culens.filters.framework import Array, Floats, PointFilter, Site
from culens.filters.framework.parameters import integer


class Posterize(PointFilter):
    """Rounds each channel to the nearest of a few evenly spaced levels."""

    levels: int = integer(6, 2, 256, "How many levels a channel keeps.", curve="log")

    per_channel = True
    _keeps_range = True

    def cpu(self, colour: Floats, site: Site) -> Array:
        return np.asarray(np.rint(np.clip(colour, 0, 1) * (self.levels - 1)) / (self.levels - 1))
