from culens.filters.algorithms.gaussian import (
    gaussian_of_bytes,
    gaussian_on_cpu,
    gaussian_on_cuda,
    gaussian_reach,
)
from culens.filters.framework import (
    PIXELS,
    Array,
    AveragingFilter,
    Gpu,
    Picture,
    Surface,
    Traits,
    number,
)
from culens.model.samples import UINT8


class GaussianBlur(AveragingFilter):
    """Softens evenly in all directions."""

    sigma: float = number(3, 0, 250, "The standard deviation.", unit=PIXELS, curve=3)

    takes_bytes = True

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        is_direct = gaussian_reach(self.sigma, traits) is not None
        if is_direct and pixels.dtype == UINT8 and not (rounded or traits.alpha):
            return gaussian_of_bytes(pixels, self.sigma, traits)
        return super().on_cpu(pixels, traits, rounded)

    def cpu(self, values: Array, traits: Traits) -> Array:
        return gaussian_on_cpu(values, self.sigma, traits)

    def cpu_reach(self, traits: Traits) -> int | None:
        return gaussian_reach(self.sigma, traits)

    def _reach(self, traits: Traits) -> int:
        return round(5 * self.sigma) + 1  # a wide one also reads around its reduced pixels

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        gaussian_on_cuda(gpu, source, target, self.sigma, traits)
