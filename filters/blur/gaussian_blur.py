from culens.filters.algorithms.gaussian import (
    WIDEST_DIRECT_ON_CPU,
    gaussian_needs,
    gaussian_of_bytes,
    gaussian_on_cpu,
    gaussian_on_cuda,
)
from culens.filters.framework import (
    PIXELS,
    Array,
    AveragingFilter,
    Gpu,
    Needs,
    Picture,
    Region,
    Surface,
    Traits,
    number,
)
from culens.model.samples import UINT8


class GaussianBlur(AveragingFilter):
    """Softens evenly in all directions."""

    sigma: float = number(3, 0, 250, "The standard deviation.", unit=PIXELS, curve=3)

    takes_bytes = True
    _missing = "average"
    _keeps_range = True

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        is_direct = self.sigma <= WIDEST_DIRECT_ON_CPU
        if is_direct and pixels.dtype == UINT8 and not (rounded or traits.alpha):
            return gaussian_of_bytes(pixels, self.sigma, traits)
        return super().on_cpu(pixels, traits, rounded)

    def cpu(self, values: Array, traits: Traits) -> Array:
        return gaussian_on_cpu(values, self.sigma, traits)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return gaussian_needs(region, self.sigma, traits)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        gaussian_on_cuda(gpu, source, target, self.sigma, traits)
