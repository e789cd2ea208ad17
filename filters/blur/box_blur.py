from culens.filters.algorithms.box import box_input, box_on_cpu, box_on_cuda
from culens.filters.framework import Array, BlurFilter, Gpu, Needs, Picture, Region, Surface, Traits
from culens.filters.framework.parameters import PIXELS, integer


class BoxBlur(BlurFilter):
    """Averages over a square."""

    radius: int = integer(
        5, 0, 250, "The square's side is twice this and one.", unit=PIXELS, curve=2
    )

    def cpu(self, values: Array, traits: Traits) -> Array:
        return box_on_cpu(values, self.radius, traits.whole[:2])

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(box_input(region, self.radius))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        box_on_cuda(gpu, source, target, self.radius, traits)
