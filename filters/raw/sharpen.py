import cv2
import numpy as np

from culens.filters.framework import AreaFilter, Array, Gpu, Picture, Surface, Traits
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
    threshold: float = number(0, 0, 1e9, "Weaker detail is taken for noise.")

    cpu_images = 2

    def cpu(self, values: Array, traits: Traits) -> Array:
        luminance = np.array([traits.encoding.luminance], np.float32)

        def strip(light: Array) -> Array:
            luma = cv2.transform(light, luminance) if traits.colours == 3 else light[..., 0]
            root = np.sqrt(np.maximum(luma, 0) + _PEDESTAL)
            detail = root - cv2.sepFilter2D(root, -1, _TAPS, _TAPS)
            power = detail * detail
            sharp = root + detail * power * self.amount / (power + self._least_power)
            # Beyond its neighbours' values a pixel would be a halo.
            box = np.ones((3, 3))
            within = np.minimum(np.maximum(sharp, cv2.erode(root, box)), cv2.dilate(root, box))
            gain = np.square((within + (sharp - within) * _OVERSHOOT) / root)
            return np.asarray(light * cv2.merge([gain] * traits.colours).reshape(light.shape))

        return in_strips(strip, values, 2)

    @property
    def _least_power(self) -> float:
        return self.threshold**2 + 1e-12

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        gpu.launch(
            _SHARPEN,
            source.size,
            source=source,
            target=target,
            amount=self.amount,
            least_power=self._least_power,
            luminance=traits.encoding.luminance,
        )
