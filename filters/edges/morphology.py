from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms.adapters import keeping_alpha, ranked
from culens.filters.framework import Array, Gpu, Needs, Picture, RankFilter, Region, Surface, Traits
from culens.filters.framework.arguments import PIXEL_TYPES, Adapter, constant, type_name
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import PIXELS, choice, integer

_DENSE = kernel(__file__, "extreme_of_square", block=(128, 1), run=(1, 16))
_COLUMNS = kernel(__file__, "extreme_of_columns", block=(32, 2), run=(1, 32))
_LARGEST_DENSE_RADIUS = 15
_LARGEST_OPENCV_RADIUS = 24


class Morphology(RankFilter):
    """Takes the least or greatest value of a square, channel by channel."""

    operation: str = choice(
        "dilate",
        ("erode", "dilate", "open", "close", "gradient", "top_hat"),
        "open erodes and then dilates, and close the reverse. "
        "gradient is dilate less erode, and top_hat the image less open.",
    )
    radius: int = integer(
        3, 0, 250, "The square's side is twice this and one.", unit=PIXELS, curve=2
    )

    def cpu(self, values: Array, traits: Traits) -> Array:
        def extreme(values: Array, least: bool) -> Array:
            pick = cv2.erode if least else cv2.dilate
            reached = min(self.radius, _LARGEST_OPENCV_RADIUS)
            values = pick(values, np.ones((2 * reached + 1,) * 2, np.uint8))
            # Three taps as far apart as the square so far is wide make it three times as wide.
            while step := min(self.radius - reached, 2 * reached + 1):
                taps = np.zeros((1, 2 * step + 1), np.uint8)
                taps[0, ::step] = 1
                edge: dict[str, Any] = {"borderType": cv2.BORDER_REPLICATE}
                values, reached = pick(pick(values, taps, **edge), taps.T, **edge), reached + step
            return values

        first = extreme(values, least=self._erodes_first)
        if self.operation in ("erode", "dilate"):
            return first
        if self.operation == "gradient":
            return cv2.subtract(first, extreme(values, least=True))
        second = extreme(first, least=not self._erodes_first)
        return cv2.subtract(values, second) if self.operation == "top_hat" else second

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region.grown(2 * self.radius))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        (colour, traits), target = ranked(source, traits), keeping_alpha(target, source)
        depth, channels = PIXEL_TYPES[traits.depth], min(source.channels, 3)
        form: dict[str, Any] = {"Depth": type_name(depth)}
        if self.radius > _LARGEST_DENSE_RADIUS:  # in two passes, each of which transposes
            shape, halfway = _COLUMNS, [gpu.scratch(source.size[::-1], channels, depth)]
            form["radius"] = self.radius
        else:
            shape, halfway, columns = _DENSE, [], (_DENSE.block[0] - 2 * self.radius) // 8 * 8
            form["tile"] = columns, _DENSE.run[1]
            form |= {"radius": constant(self.radius), "columns": constant(columns)}

        def extreme(start: Picture, end: Picture, least: bool) -> None:
            for given, wanted in pairwise([start, *halfway, end]):
                form.update(narrow=constant(wanted.is_narrow), least=constant(least))
                gpu.launch(shape, given.size, source=given, target=wanted, **form)

        if self.operation in ("erode", "dilate"):
            extreme(colour, target, self._erodes_first)
            return
        first = gpu.scratch(source.size, channels, depth)
        extreme(colour, first, self._erodes_first)
        if self.operation in ("gradient", "top_hat"):
            whole = first if self.operation == "gradient" else colour
            members = {"whole": whole, "target": target, "Depth": type_name(depth)}
            target = Adapter("Remainder", self.cuda_file, source.size, **members)
        extreme(colour if self.operation == "gradient" else first, target, not self._erodes_first)

    @property
    def _erodes_first(self) -> bool:
        return self.operation in ("erode", "open", "top_hat")
