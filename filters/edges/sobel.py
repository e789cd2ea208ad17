import cv2
import numpy as np

from culens.filters.framework import Array, StencilFilter, Traits
from culens.filters.framework.parameters import number
from culens.filters.framework.strips import in_strips
from culens.model.samples import UINT8


class Sobel(StencilFilter):
    """Shows the strength of each channel's gradient. A step from black to white gives white."""

    gain: float = number(1, 0, 100, "Multiplies the result.", slider=(0, 20), curve=2)

    example = {"gain": 4}
    _subtracts_first = True

    def cpu(self, values: Array, traits: Traits) -> Array:
        def strip(rows: Array) -> Array:
            across: Array = cv2.Sobel(rows, cv2.CV_32F, 1, 0, borderType=cv2.BORDER_REPLICATE)
            down = cv2.Sobel(rows, cv2.CV_32F, 0, 1, borderType=cv2.BORDER_REPLICATE)
            # cv2.magnitude rounds by where its arrays happen to lie in memory.
            np.square(across, out=across)
            across += np.square(down, out=down)
            strength: Array = np.sqrt(across, out=across)
            if rows.dtype == UINT8:
                return cv2.convertScaleAbs(strength, alpha=self.gain / 4)
            return strength * (self.gain / 4)

        return in_strips(strip, values, reach=1)
