import numpy as np

from culens.filters.algorithms.taps import correlate_on_cpu, correlate_on_cuda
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
    constant,
    integer,
    kernel,
)
from culens.model.samples import FLOAT32

_BY_CHORDS = kernel(__file__, "disc_by_chords", block=(256, 1), run=(1, 16), heavy=True)
_LARGEST_DIRECT_RADIUS = 2


class LensBlur(AveragingFilter):
    """Averages over a disc, as a lens out of focus does."""

    radius: int = integer(8, 0, 100, "The disc's radius.", unit=PIXELS, curve=2)

    takes_bytes = True
    _missing = "average"
    _keeps_range = True

    def cpu(self, values: Array, traits: Traits) -> Array:
        disc = self._disc()
        return correlate_on_cpu(values, disc / disc.sum())

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region.grown(self.radius))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        disc = self._disc()
        if self.radius <= _LARGEST_DIRECT_RADIUS:
            correlate_on_cuda(gpu, source, target, disc / disc.sum())
            return
        chords = np.pad(disc.sum(axis=1, dtype=np.int32), _BY_CHORDS.run[1])
        gpu.launch(
            _BY_CHORDS,
            source.size,
            cost=90 * self.radius,
            source=source,
            target=target,
            radius=self.radius,
            chords=gpu.table("int", chords),
            guarded=constant(traits.depth == FLOAT32),
            per_area=1 / int(chords.sum()),
        )

    def _disc(self) -> Array:
        squares = np.arange(-self.radius, self.radius + 1) ** 2
        return np.asarray(squares[:, None] + squares <= self.radius**2)
