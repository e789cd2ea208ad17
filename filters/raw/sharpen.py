import cv2
import numpy as np

from culens.filters.framework import AreaFilter, Array, Gpu, Picture, Surface, Traits
from culens.filters.framework.channels import widened
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import number
from culens.filters.framework.strips import in_strips

_SHARPEN = kernel(__file__, "sharpen", block=(32, 8), run=(1, 4))
# As in sharpen.cu.
_TAPS = np.array([1, 4, 6, 4, 1], np.float32) / 16
_PEDESTAL, _OVERSHOOT = 1e-3, 0.25


class Sharpen(AreaFilter):
    """Sharpens the square root of luminance, so colour fringes get no stronger."""

    amount: float = number(1, 0, 10, "How much of the fine detail is added again.")
    threshold: float = number(0, 0, 1e9, "Neighbours that differ less are taken for noise.")

    cpu_images = 2

    def cpu(self, values: Array, traits: Traits) -> Array:
        luminance = np.array([traits.encoding.luminance], np.float32)

        def strip(light: Array) -> Array:
            luma = cv2.transform(light, luminance) if traits.colours == 3 else light[..., 0]
            root = np.sqrt(np.maximum(luma, 0) + _PEDESTAL)
            detail = root - cv2.sepFilter2D(root, -1, _TAPS, _TAPS)
            least, most = cv2.erode(root, np.ones((3, 3))), cv2.dilate(root, np.ones((3, 3)))
            share = ((most - least) * self._per_threshold - 1).clip(0, 1)
            sharp = root + detail * share * self.amount
            # Beyond its neighbours' values a pixel would be a halo.
            within = np.minimum(np.maximum(sharp, least), most)
            gain = np.square((within + (sharp - within) * _OVERSHOOT) / root)
            return np.asarray(light * widened(gain, traits.colours))

        return in_strips(strip, values, 2)

    @property
    def _per_threshold(self) -> float:
        return 1 / max(self.threshold, 1e-6)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        gpu.launch(
            _SHARPEN,
            source.size,
            source=source,
            target=target,
            amount=self.amount,
            per_threshold=self._per_threshold,
            luminance=traits.encoding.luminance,
        )
