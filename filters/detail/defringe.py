import numpy as np

from culens.filters.edges.morphology import Morphology
from culens.filters.framework import Array, CompositeFilter, Gpu, Needs, Region, Traits, channels
from culens.filters.framework.arguments import Adapter, Picture, Surface
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import PIXELS, integer, number
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.strips import in_strips
from culens.model.colour import DISPLAY
from culens.model.samples import FLOAT32

_MARK = kernel(__file__, "mark_purple")
_MOST_EXCESS, _LEAST_PURPLE = 4, 1e-6  # as in defringe.cu


class Defringe(CompositeFilter):
    """Removes the purple that a lens leaves along edges of high contrast.

    Purple is what both red and blue have above green, unless red has twice as much. It goes where
    it is narrow and lies near such an edge, so things that are wider than twice the radius keep
    their colour. Mask the step where the picture has small purple things.
    """

    amount: float = number(1, 0, 1, "The share of the purple to remove.")
    radius: int = integer(
        8, 1, 50, "How far from an edge the fringes reach.", unit=PIXELS, slider=(1, 30)
    )
    threshold: float = number(
        0.2, 0, 1, "Edges of less contrast are left alone. Twice as much counts in full."
    )

    cpu_images = 3
    _neutral = {"amount": 0}
    _space = DISPLAY
    _keeps_range = True

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region.grown(2 * self.radius))

    def cpu(self, values: Array, traits: Traits) -> Array:
        def cleaned(rows: Array) -> Array:
            seen = channels.weighted(rows, traits)
            marks = np.dstack([_purple(seen), seen[..., 1], -seen[..., 1]])
            least = self._extreme("erode").cpu(marks, traits)
            wide = self._extreme("dilate").cpu(np.ascontiguousarray(least[..., 0]), traits)
            edge = ((-least[..., 2] - least[..., 1] - self.threshold) * self._steepness).clip(0, 1)
            share = self.amount * edge * (marks[..., 0] - wide) / (marks[..., 0] + _LEAST_PURPLE)
            colour, most = np.array(rows[..., :3]), _MOST_EXCESS * _purple(rows)
            for at in 0, 2:
                colour[..., at] -= share * (rows[..., at] - rows[..., 1]).clip(0, most)
            return colour

        return (
            in_strips(cleaned, values, 2 * self.radius) if traits.colours == 3 else values[..., :1]
        )

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        if traits.colours == 1:
            copy_on_cuda(gpu, source, target)
            return
        marks, least = gpu.scratch(source.size, 3), gpu.scratch(source.size, 3)
        gpu.launch(_MARK, source.size, source=source, target=marks)
        cleaned = Adapter(
            "Defringed",
            self.cuda_file,
            source.size,
            source=source,
            target=target,
            least=least,
            amount=self.amount,
            threshold=self.threshold,
            steepness=self._steepness,
        )
        floats = traits._replace(depth=FLOAT32)
        self._extreme("erode").on_cuda(gpu, marks, least, floats)
        self._extreme("dilate").on_cuda(gpu, least, cleaned, floats)

    def _extreme(self, operation: str) -> Morphology:
        return Morphology(operation=operation, radius=self.radius)

    @property
    def _steepness(self) -> float:
        return 1 / max(self.threshold, 1e-3)


def _purple(values: Array) -> Array:
    red, blue = values[..., 0] - values[..., 1], values[..., 2] - values[..., 1]
    return np.asarray(np.maximum(np.minimum(np.minimum(red, blue), 2 * blue - red), 0))
