import cv2
import numpy as np

from culens.filters.algorithms.adapters import keeping_alpha, ranked
from culens.filters.algorithms.deep_median import deep_median
from culens.filters.algorithms.sliding_median import sliding_median_on_cuda
from culens.filters.framework import Array, Needs, RankFilter, Region, Traits
from culens.filters.framework.arguments import PIXEL_TYPES, Picture, Surface, constant, type_name
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, integer
from culens.filters.framework.point import copy_on_cuda
from culens.model.samples import UINT8

_NETWORK = kernel(__file__, "median_by_network", block=(32, 4), run=(2, 8))
_LARGEST_NETWORK_RADIUS = 3
_LARGEST_DEEP_OPENCV_RADIUS = 2
_MOST_LAYERS = 8


class Median(RankFilter):
    """Takes the middle value of a square, channel by channel. It removes specks and keeps edges."""

    radius: int = integer(
        2, 0, 50, "The square's side is twice this and one.", unit=PIXELS, curve=1.5
    )

    example = {"radius": 6}

    def cpu(self, values: Array, traits: Traits) -> Array:
        if values.dtype == UINT8 or self.radius <= _LARGEST_DEEP_OPENCV_RADIUS:
            return cv2.medianBlur(values, 2 * self.radius + 1)
        if traits.depth == UINT8 and np.ptp(values) <= _MOST_LAYERS:
            return self._in_layers(np.rint(values * 255))
        return deep_median(values, self.radius)

    def _in_layers(self, levels: Array) -> Array:
        """Cut into layers of 255, values have the sum of their layers' medians. Bytes are quick."""
        total = np.full_like(levels, least := levels.min())
        for floor in np.arange(least, levels.max(), 255, dtype=np.float32):
            layer = (levels - floor).clip(0, 255).astype(UINT8)
            total += cv2.medianBlur(layer, 2 * self.radius + 1).reshape(total.shape)
        return total * np.float32(1 / 255)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region.grown(self.radius))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        (colour, traits), target = ranked(source, traits), keeping_alpha(target, source)
        if self.radius > _LARGEST_NETWORK_RADIUS:
            copy_on_cuda(gpu, sliding_median_on_cuda(gpu, colour, self.radius, traits), target)
            return
        gpu.launch(
            _NETWORK,
            source.size,
            source=colour,
            target=target,
            narrow=constant(target.is_narrow),
            radius=constant(self.radius),
            Depth=type_name(PIXEL_TYPES[traits.depth]),
        )
