from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Surface, Traits
from culens.filters.framework.analysis import analysed

_CHOOSE = histogram.table_kernel(__file__, "choose_level")


class Otsu(histogram.WholeImageFilter):
    """Thresholds at the luminance that best parts the image into dark and light."""

    label = "Otsu Threshold"

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        levels = histogram.luma_levels(colour, traits)
        white = traits.levels - 1
        level = analysed(lambda: _best_level(levels if visible is None else levels[visible]))
        _, parted = cv2.threshold(levels, level, white, cv2.THRESH_BINARY)
        return parted if traits.colours == 1 else np.asarray(cv2.merge([parted] * 3))

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        counts = histogram.count_luma(gpu, source, traits)
        level = gpu.buffer("int", 1)
        histogram.for_each_histogram(gpu, _CHOOSE, 1, traits, counts=counts, level=level)
        return {"level": level}


def _best_level(levels: Array) -> float:
    return cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU | cv2.THRESH_DRYRUN)[0] if levels.size else 0
