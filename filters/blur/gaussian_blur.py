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
from culens.filters.framework.gaussian import gaussian_on_cpu, gaussian_on_cuda, gaussian_reach


class GaussianBlur(AveragingFilter):
    """Softens evenly in all directions."""

    sigma: float = number(3, 0, 250, "The standard deviation.", unit=PIXELS, curve=3)

    takes_bytes = True

    def cpu(self, values: Array, traits: Traits) -> Array:
        return gaussian_on_cpu(values, self.sigma, traits)

    def cpu_reach(self, traits: Traits) -> int | None:
        return gaussian_reach(self.sigma, traits)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        gaussian_on_cuda(gpu, source, target, self.sigma, traits)
