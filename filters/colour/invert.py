import cv2

from culens.filters.framework import Array, Floats, PointFilter, Site, Traits


class Invert(PointFilter):
    """Makes a negative."""

    per_channel = True
    _keeps_range = True

    def cpu(self, colour: Floats, site: Site) -> Floats:
        return 1 - colour

    def cpu_bytes(self, pixels: Array, traits: Traits) -> Array:
        return cv2.bitwise_not(pixels)
