import math
from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms.adapters import colour_only, keeping_alpha, luma_of
from culens.filters.algorithms.gaussian import gaussian_taps
from culens.filters.algorithms.separable import LARGEST_RADIUS, separable_on_cuda
from culens.filters.algorithms.taps import correlate_on_cuda
from culens.filters.framework import AreaFilter, Array, Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import Buffer, samples_for
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import PIXELS, number
from culens.filters.framework.strips import in_strips
from culens.model.colour import DISPLAY
from culens.model.samples import UINT8, to_unit

_FIND_RIDGES = kernel(__file__, "find_ridges", block=(32, 4), run=(1, 16))
_JOIN_RIDGES = kernel(__file__, "join_ridges", block=(32, 4))
_SETTLE_RIDGES = kernel(__file__, "settle_ridges", block=(32, 4))
_DRAW_EDGES = {columns: kernel(__file__, "draw_edges", (64, 4), (columns, 4)) for columns in (1, 4)}
_WORD_WIDTH = 28  # as in canny.cu


class Canny(AreaFilter):
    """Draws thin white edges on black: the ridges of the gradient that reach a strong point."""

    sigma: float = number(1.4, 0, 20, "The blur that comes first.", unit=PIXELS, curve=2)
    low: float = number(0.1, 0, 6, "The gradient that continues an edge.", slider=(0, 1), curve=2)
    high: float = number(0.25, 0, 6, "The gradient that starts one.", slider=(0, 1), curve=2)

    takes_bytes = True
    _space = DISPLAY

    def cpu(self, values: Array, traits: Traits) -> Array:
        taps = gaussian_taps(self.sigma)
        weights = np.array([traits.encoding.luminance if traits.colours == 3 else [1.0]])
        luma = in_strips(lambda rows: cv2.transform(to_unit(rows), weights)[..., None], values)
        blurred: Array = cv2.sepFilter2D(luma, -1, taps, taps, borderType=cv2.BORDER_REPLICATE)
        # On a whole plane that we own, this is several times as fast as `channels.converted`.
        levels = cv2.convertScaleAbs(blurred.clip(0, 1, out=blurred), alpha=255)
        edges = cv2.Canny(levels, self.low * 255, self.high * 255, L2gradient=True)
        return cv2.merge([edges] * traits.colours)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        size, taps = source.size, gaussian_taps(self.sigma)
        levels = samples_for(UINT8, 1, False, False, not source.width % 4)
        luma, blurred = luma_of(colour_only(source), traits), gpu.scratch(size, 1, levels)
        # Every tap, also for a wide blur: the least error can move a level, and with it an edge.
        if len(taps) // 2 <= LARGEST_RADIUS:
            separable_on_cuda(gpu, luma, blurred, taps)
        else:
            halfway = gpu.scratch(size, 1)
            correlate_on_cuda(gpu, luma, halfway, taps[:, None])
            correlate_on_cuda(gpu, halfway, blurred, taps[None])
        low, high = sorted(int((level * 255) ** 2) for level in (self.low, self.high))
        words = -(-source.width // _WORD_WIDTH), source.height
        ridges: dict[str, Any] = {
            "ridges": Buffer("Ridges", gpu.buffer("int2", math.prod(words)).address),
            "words": words[0],
        }
        parents = gpu.buffer("int", math.prod(size) + 1)
        sets: dict[str, Any] = dict(ridges, parents=parents, width=size[0], height=size[1])
        tile = _FIND_RIDGES.block[1], _FIND_RIDGES.run[1]
        gpu.launch(_FIND_RIDGES, words, tile, source=blurred, low=low, high=high, **sets)
        for each in _JOIN_RIDGES, _SETTLE_RIDGES:
            gpu.launch(each, (4 * words[0], words[1]), **sets)
        target = keeping_alpha(target, source)
        gpu.launch(_DRAW_EDGES[4 if target.is_narrow else 1], size, target=target, **ridges)
