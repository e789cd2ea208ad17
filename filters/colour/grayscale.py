import cv2
import numpy as np

from culens.filters.framework import Array, Floats, PointFilter, Site, Traits


class Grayscale(PointFilter):
    """Replaces each colour by its luminance."""

    label = "Black and White"
    _keeps_range = True

    def cpu(self, colour: Floats, site: Site) -> Floats:
        return site.encoding.luma(colour)

    def cpu_bytes(self, pixels: Array, traits: Traits) -> Array:
        return cv2.transform(pixels, np.array([traits.encoding.luminance] * 3))
