from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms.histogram import (
    WholeImageFilter,
    count_bins,
    for_each_histogram,
    luma_binner,
    luma_levels,
    table_kernel,
)
from culens.filters.framework import Array, Gpu, Surface, Traits
from culens.model.colour import DISPLAY

_CHOOSE = table_kernel(__file__, "choose_level")


class Otsu(WholeImageFilter):
    """Thresholds at the luminance that best parts the image into dark and light."""

    label = "Otsu Threshold"
    _space = DISPLAY

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = luma_levels(colour, traits)
        white = traits.levels - 1
        if visible is None:
            _, parted = cv2.threshold(levels, 0, white, cv2.THRESH_OTSU)
        else:
            level = cv2.threshold(levels[visible], 0, 1, cv2.THRESH_OTSU)[0] if visible.any() else 0
            _, parted = cv2.threshold(levels, level, white, cv2.THRESH_BINARY)
        return parted if traits.colours == 1 else np.asarray(cv2.merge([parted] * 3))

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        counts = count_bins(gpu, source, luma_binner(traits), traits.levels)
        level = gpu.buffer("int", 1)
        for_each_histogram(gpu, _CHOOSE, 1, traits, counts=counts, level=level)
        return {"level": level}
