from collections.abc import Iterator
from functools import partial

import numpy as np

from culens.filters.framework import Array, Region, Surface
from culens.filters.framework.arguments import PIXEL_TYPES
from culens.filters.framework.blend import eased
from culens.filters.framework.channels import converted_at_once
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import choice, number, switch
from culens.filters.merges import warping
from culens.filters.merges.alignment import aligned
from culens.filters.merges.mode import ALIGN_HELP, DEGHOST_HELP, MOST_HELD, Card, Frames, Mode
from culens.filters.merges.motion import Flows, cell_side, flows_on_cpu, flows_on_cuda, motions
from culens.model.placement import grid_of
from culens.model.samples import to_unit

_ADD = kernel(__file__, "add_frame")
_MEDIAN = kernel(__file__, "take_median")
_STILL = np.zeros((1, 1, 4), np.float32)
# A median needs all frames at once, so it goes through them again for each band of rows.
_FEWEST_PIXELS, _MOST_BYTES = 2**24, 2**30


class Burst(Mode):
    """One clean picture from hand-held frames."""

    method: str = choice(
        "mean",
        ("mean", "median", "max"),
        "mean has the least noise. median removes passers-by. max makes star trails, and aligns "
        "nothing, or it would follow the stars.",
    )
    deghost: float = number(0.5, 0, 1, f"{DEGHOST_HELP} It is for mean.")
    align: bool = switch(True, ALIGN_HELP)

    @property
    def _strictness(self) -> float:
        return 1.6 * self.deghost**2

    def cpu(self, frames: Frames) -> Array:
        if self.method == "median":
            return self._median_on_cpu(frames)
        traits, side = frames.traits(frames.reference), cell_side(frames)
        sums = warping.Sums(traits.size, traits.colours)

        def add(pixels: Array, matrix: Array, cells: Array, tile: Region) -> None:
            own = warping.between_cells(cells, side, tile)
            flow = np.ascontiguousarray(own[..., :2]) if cells.size > _STILL.size else None
            values, cover = warping.warped_region(pixels, matrix, tile, flow)
            if self.method == "mean":
                # What has moved still fills a hole in the reference.
                sums.add(tile, values, cover * (eased(2 - own[..., 2] * self._strictness) + 1e-5))
                return
            most, is_begun = sums.colours[tile.slices], sums.weights[tile.slices]
            values = np.where(is_begun[..., None] > 0, np.maximum(most, values), values)
            np.copyto(most, values, where=cover[..., None] > 0.5)
            is_begun[cover > 0.5] = 1

        for index, matrix, cells in self._frames(frames, flows_on_cpu):
            warping.for_tiles(traits.size, partial(add, frames.pixels(index), matrix, cells))
        return sums.divided(frames.pixels(frames.reference))

    def cuda(self, gpu: Card, frames: Frames, target: Surface) -> None:
        if self.method == "median":
            return self._median_on_cuda(gpu, frames, target)
        sums = gpu.scratch(target.size, 4)
        for index, matrix, cells in self._frames(frames, partial(flows_on_cuda, gpu)):
            with gpu.scope():
                flows = cells.size > _STILL.size
                gpu.launch(
                    _ADD,
                    target.size,
                    frame=warping.warped_frame(frames.surface(index), matrix, flows),
                    cells=warping.cells_on_cuda(gpu, cells),
                    side=cell_side(frames),
                    sums=sums,
                    is_first=int(index == frames.reference),
                    takes_most=int(self.method == "max"),
                    strictness=self._strictness,
                )
        return warping.divide_on_cuda(gpu, sums, frames.surface(frames.reference), target)

    def _frames(self, frames: Frames, flows: Flows) -> Iterator[tuple[int, Array, Array]]:
        if self.method == "mean":
            return motions(frames, self.align, flows)
        return ((*each, _STILL) for each in aligned(frames, enabled=False))

    def _bands(self, frames: Frames) -> list[Region]:
        traits = frames.traits(frames.reference)
        pixels = max(MOST_HELD * traits.width * traits.height, _FEWEST_PIXELS)
        pixels = min(pixels, _MOST_BYTES // (4 * traits.depth.itemsize))
        return grid_of(traits.size, (traits.width, max(1, pixels // len(frames) // traits.width)))

    def _median_on_cpu(self, frames: Frames) -> Array:
        traits, result = frames.traits(frames.reference), np.array(frames.pixels(frames.reference))

        def put(pixels: Array, matrix: Array, index: int, band: Region, tile: Region) -> None:
            values, cover = warping.warped_region(pixels, matrix, tile._replace(y=band.y + tile.y))
            layers[index][tile.slices] = converted_at_once(values, result.dtype)
            covers[index][tile.slices] = cover > 0.5

        def take(band: Region, tile: Region) -> None:
            for row in range(tile.y, tile.y + tile.height):
                own, columns = covers[:, row, tile.slices[1], None], tile.slices[1]
                values = np.where(own, to_unit(layers[:, row, columns]), np.inf)
                values, count = np.sort(values, axis=0), own.sum(axis=0, keepdims=True)
                low, high = (np.take_along_axis(values, (count - up) // 2, 0)[0] for up in (1, 0))
                median = converted_at_once(0.5 * low + 0.5 * high, result.dtype)
                np.copyto(
                    result[band.y + row, columns, : traits.colours], median, where=count[0] > 0
                )

        bands = self._bands(frames)
        covers = np.empty((len(frames), bands[0].height, traits.width), bool)
        layers = np.empty((*covers.shape, traits.colours), result.dtype)
        for band in bands:
            for index, matrix in aligned(frames, enabled=self.align):
                warping.for_tiles(band[2:], partial(put, frames.pixels(index), matrix, index, band))
            warping.for_tiles(band[2:], partial(take, band))
        return result

    def _median_on_cuda(self, gpu: Card, frames: Frames, target: Surface) -> None:
        stored, count = PIXEL_TYPES[frames.traits(frames.reference).depth], len(frames)
        bands = self._bands(frames)
        layers = gpu.scratch((target.width, bands[0].height * count), 4, stored)
        for band in bands:
            down = np.array([[1, 0, 0], [0, 1, band.y], [0, 0, 1]])
            byte_count = layers.byte_count // layers.height * band.height
            for index, matrix in aligned(frames, enabled=self.align):
                layer = Surface(layers.address + index * byte_count, band[2:], stored, 4, raw=True)
                warping.warp_on_cuda(gpu, frames.surface(index), matrix @ down, layer)
            gpu.launch(
                _MEDIAN,
                band[2:],
                cost=200 * count,
                layers=layers,
                count=count,
                rows=band.height,
                top=band.y,
                reference=frames.surface(frames.reference),
                target=target,
            )
