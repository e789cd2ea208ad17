import numpy as np

from culens.filters.algorithms.taps import correlate_on_cpu, correlate_on_cuda, correlation_needs
from culens.filters.framework import Array, BlurFilter, Needs, Region, Traits
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, integer
from culens.model.samples import FLOAT32

_COLUMNS = 256
_BY_CHORDS = kernel(__file__, "disc_by_chords", block=(_COLUMNS, 1), run=(1, 16), heavy=True)
_LARGEST_DIRECT_RADIUS = 2


class LensBlur(BlurFilter):
    """Averages over a disc, as a lens out of focus does."""

    radius: int = integer(8, 0, 100, "The disc's radius.", unit=PIXELS, curve=2)

    def cpu(self, values: Array, traits: Traits) -> Array:
        disc = self._disc()
        return correlate_on_cpu(values, disc / disc.sum(), traits)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        needs = correlation_needs(region, self._disc())
        if self.radius <= _LARGEST_DIRECT_RADIUS:
            return needs
        # A block sums along twice its own width, from just beyond its first disc.
        x, y, width, height = region.aligned(_COLUMNS, 1).grown(self.radius)
        return Needs(
            needs.region.union(Region(x - 1, y, width - 2 * self.radius + _COLUMNS, height))
        )

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        disc = self._disc()
        if self.radius <= _LARGEST_DIRECT_RADIUS:
            correlate_on_cuda(gpu, source, target, disc / disc.sum())
            return
        chords = np.pad(disc.sum(axis=1, dtype=np.int32), _BY_CHORDS.run[1])
        skipped = traits.whole.left % _COLUMNS
        gpu.launch(
            _BY_CHORDS,
            (source.width + skipped, source.height),
            cost=90 * self.radius,
            source=source,
            target=target,
            radius=self.radius,
            first_column=-skipped,
            chords=gpu.table("int", chords),
            guarded=constant(traits.depth == FLOAT32),
            per_area=1 / int(chords.sum()),
        )

    def _disc(self) -> Array:
        squares = np.arange(-self.radius, self.radius + 1) ** 2
        return np.asarray(squares[:, None] + squares <= self.radius**2)
