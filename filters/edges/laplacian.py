import cv2
import numpy as np

from culens.filters.framework import Array, StencilFilter, Traits
from culens.filters.framework.parameters import number
from culens.model.samples import UINT8


class Laplacian(StencilFilter):
    """Shows how far each pixel is from its four neighbours: the size of the second derivative."""

    gain: float = number(4, 0, 100, "Multiplies the result.", slider=(0, 20), curve=2)

    def cpu(self, values: Array, traits: Traits) -> Array:
        depth = cv2.CV_16S if values.dtype == UINT8 else cv2.CV_32F
        bend = cv2.Laplacian(values, depth, borderType=cv2.BORDER_REPLICATE)
        if values.dtype == UINT8:
            return cv2.convertScaleAbs(bend, alpha=self.gain)
        return np.asarray(np.abs(bend) * self.gain)
