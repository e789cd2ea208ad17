import cv2
import numpy as np

from culens.filters.framework import Array, BlurFilter, Gpu, Needs, Picture, Region, Surface, Traits
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import PIXELS, integer

_AVERAGE = kernel(__file__, "average_runs")
_FILL = kernel(__file__, "fill_blocks", run=(1, 4))


class Pixelate(BlurFilter):
    """Replaces each block by its mean. Blocks start at the top left, so the last may be cut."""

    size: int = integer(16, 1, 1000, "A block's side.", unit=PIXELS, slider=(1, 250), curve=2)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region.aligned(self.size, self.size), self.size)

    def cpu(self, values: Array, traits: Traits) -> Array:
        starts = [np.arange(0, side, self.size) for side in values.shape[:2]]
        heights, widths = (np.diff(starts[axis], append=values.shape[axis]) for axis in (0, 1))
        if values.dtype == np.uint8:
            means = self._byte_means(values)
        else:
            # OpenCV would add up a whole block in one float, which is too coarse for a large one.
            sums = np.add.reduceat(np.add.reduceat(values, starts[0]), starts[1], axis=1)
            means = (sums / np.outer(heights, widths)[..., None]).astype(np.float32)
        return np.asarray(means.repeat(widths, axis=1).repeat(heights, axis=0))

    def _byte_means(self, pixels: Array) -> Array:
        def whole_and_cut(part: Array, axis: int) -> list[Array]:
            end = part.shape[axis] // self.size * self.size
            return [piece for piece in np.split(part, [end], axis) if piece.size]

        def means(part: Array) -> Array:
            counts = [-(-side // self.size) for side in part.shape[1::-1]]
            return cv2.resize(part, counts, interpolation=cv2.INTER_AREA)

        bands = (whole_and_cut(band, 1) for band in whole_and_cut(pixels, 0))
        return np.vstack([np.hstack([means(part) for part in parts]) for parts in bands])

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        means = source
        if self.size > 1:
            columns, rows = (-(-side // self.size) for side in source.size)
            strips = gpu.scratch((source.width, rows), source.channels)
            means = gpu.scratch((columns, rows), source.channels)
            gpu.launch(
                _AVERAGE, strips.size, source=source, target=strips, across=1, down=self.size
            )
            gpu.launch(_AVERAGE, means.size, source=strips, target=means, across=self.size, down=1)
        gpu.launch(_FILL, target.size, source=means, target=target, size=self.size)
