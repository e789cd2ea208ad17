import math

import cv2
import numpy as np

from culens.filters.framework import Array, AveragingFilter, Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import Record
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.geometry import warp_on_cuda
from culens.filters.framework.parameters import number
from culens.filters.framework.strips import fill_rows, strip_rows


class Swirl(AveragingFilter):
    """Twists the middle of the image, most at the centre."""

    angle: float = number(180, -1080, 1080, "The turn at the centre, clockwise.", unit="°")
    radius: float = number(1, 0.01, 1, "How far it reaches. 1 touches the nearer sides.")

    takes_bytes = True
    _missing = "resample"

    def cpu(self, values: Array, traits: Traits) -> Array:
        # Only the columns and rows near the circle change, and remap refuses sides above 32766.
        reach = self._extent(traits)
        left, top = (max(0, math.floor(side / 2 - reach) - 3) for side in traits.size)
        window = np.s_[top : traits.height - top, left : traits.width - left]
        middle = np.ascontiguousarray(values[window])
        centre_y, centre_x = ((side - 1) / 2 for side in middle.shape[:2])
        x = np.arange(middle.shape[1], dtype=np.float32) - centre_x

        def strip(first: int, end: int) -> Array:
            y = np.arange(first, end, dtype=np.float32)[:, None] - centre_y
            turn = np.maximum(1 - np.hypot(x, y) / reach, 0) ** 2 * math.radians(self.angle)
            cosine, sine = np.cos(turn), np.sin(turn)
            maps = x * cosine + y * sine + centre_x, y * cosine - x * sine + centre_y
            turned = cv2.remap(middle, *maps, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
            return with_channel_axis(turned)

        result = values.copy()
        result[window] = fill_rows(len(middle), strip_rows(len(x)), strip)
        return result

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        origin = Record(
            "Swirled",
            self.cuda_file,
            centre=[(side - 1) / 2 for side in source.size],
            reach=self._extent(traits),
            radians=math.radians(self.angle),
        )
        warp_on_cuda(gpu, source, target, traits, origin)

    def _extent(self, traits: Traits) -> float:
        return self.radius * min(traits.size) / 2
