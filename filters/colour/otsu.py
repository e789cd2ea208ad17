from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import histogram
from culens.filters.framework import Array, Gpu, Surface, Traits
from culens.filters.framework.analysis import analysed
from culens.filters.framework.gpu import kernel

_CHOOSE = histogram.table_kernel(__file__, "choose_level")
_CHOOSE_PART = kernel(__file__, "choose_part", block=(1, 1))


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
        count = histogram.part_count(traits)
        best = {"level": gpu.buffer("int", count), "variances": gpu.buffer("double", count)}
        histogram.for_each_part(gpu, _CHOOSE, counts, traits, 1, **best)
        if count > 1:
            gpu.launch(_CHOOSE_PART, (1, 1), None, 1, count=count, **best)
        return {"level": best["level"]}


def _best_level(levels: Array) -> float:
    return cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU | cv2.THRESH_DRYRUN)[0] if levels.size else 0
