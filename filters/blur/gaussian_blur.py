import cv2

from culens.filters.algorithms import gaussian
from culens.filters.framework import Array, BlurFilter, Gpu, Needs, Picture, Region, Surface, Traits
from culens.filters.framework.parameters import PIXELS, number
from culens.model.samples import UINT8


class GaussianBlur(BlurFilter):
    """Softens evenly in all directions."""

    sigma: float = number(
        3, 0, 250, "The standard deviation.", unit=PIXELS, curve=3, title="Radius (σ)"
    )

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        is_direct = self.sigma <= gaussian.WIDEST_DIRECT_ON_CPU
        if is_direct and pixels.dtype == UINT8 and not (rounded or traits.alpha):
            # Floats from bytes in one pass, which is a third quicker than converting them first.
            taps, edge = gaussian.taps_for(self.sigma, traits), cv2.BORDER_REPLICATE
            blurred = cv2.sepFilter2D(pixels, cv2.CV_32F, taps / 255, taps, borderType=edge)
            return blurred.reshape(pixels.shape)
        return super().on_cpu(pixels, traits, rounded)

    def cpu(self, values: Array, traits: Traits) -> Array:
        return gaussian.gaussian_on_cpu(values, self.sigma, traits)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return gaussian.gaussian_needs(region, self.sigma, traits)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        gaussian.gaussian_on_cuda(gpu, source, target, self.sigma, traits)
