from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Surface, Traits

_CHOOSE = histogram.table_kernel(__file__, "choose_level")


class Otsu(histogram.WholeImageFilter):
    """Thresholds at the luminance that best parts the image into dark and light."""

    label = "Otsu Threshold"

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = histogram.luma_levels(colour, traits)
        white = traits.levels - 1
        if visible is None:
            _, parted = cv2.threshold(levels, 0, white, cv2.THRESH_OTSU)
        else:
            level = cv2.threshold(levels[visible], 0, 1, cv2.THRESH_OTSU)[0] if visible.any() else 0
            _, parted = cv2.threshold(levels, level, white, cv2.THRESH_BINARY)
        return parted if traits.colours == 1 else np.asarray(cv2.merge([parted] * 3))

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        counts = histogram.count_luma(gpu, source, traits)
        level = gpu.buffer("int", 1)
        histogram.for_each_histogram(gpu, _CHOOSE, 1, traits, counts=counts, level=level)
        return {"level": level}
