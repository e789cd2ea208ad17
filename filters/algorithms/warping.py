"""Filters that resample a picture through a Warp, and keep its size."""

import functools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from culens.filters.framework import Array, AveragingFilter, Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import constant
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.geometry import (
    WARP_SHAPE,
    GeometryFilter,
    bicubic_input,
    tile_places,
    warps_on_cuda,
)
from culens.filters.framework.gpu import kernel
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.strips import fill_rows
from culens.model.placement import Placement, Region, Size, Warp

_RESAMPLE = kernel(__file__, "resample_warped", *WARP_SHAPE)
_FLOORED, _CUBIC_AND_LINEAR = -1, (cv2.INTER_CUBIC, cv2.INTER_LINEAR)
REMAPPED_TILE = 64, 1024  # remap refuses sides above 32766
Warps = tuple[Warp, ...]  # in order from the result to the input


class WarpingFilter(AveragingFilter, GeometryFilter):
    """Bicubic. Defines `_warps`."""

    takes_bytes = True
    _sweep_positions = 3

    def _warps(self, traits: Traits) -> tuple[Warps, ...]:
        """Of red, green and blue, and empty where nothing moves. Grey and alpha go with green."""
        raise NotImplementedError

    def _is_floored(self, traits: Traits) -> bool:
        """Whether to stay near or above the bilinear value.

        In linear light, a cubic would draw a black ring around each highlight.
        """
        return False

    def _spacing(self, traits: Traits) -> int:
        """Of the pixels whose positions the CPU computes. It interpolates the others."""
        return 1

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        if self._warps(traits.untiled)[1]:
            return super().on_cpu(pixels, traits, rounded)
        return pixels[traits.made.relative_to(traits.extent).slices] if traits.made else pixels

    def _resampled_region(self, region: Region, traits: Traits) -> Region:
        placements = (Placement(warps=each) for each in set(self._warps(traits)))
        reads = (bicubic_input(each, region, traits.size) for each in placements)
        return functools.reduce(Region.union, reads)

    def cpu(self, values: Array, traits: Traits) -> Array:
        red, green, blue = (Placement(warps=each) for each in self._warps(traits.untiled))
        is_one = traits.colours == 1 or red == green == blue
        placements = [green] if is_one else [red, green, blue, green][: values.shape[2]]
        method = _FLOORED if self._is_floored(traits) else cv2.INTER_CUBIC
        made, corner = self._made(traits), traits.whole[:2]
        corners, spacing = (corner, made[:2]), self._spacing(traits.untiled)
        return remapped(values, placements, made[2:], method, np.float32, corners, spacing)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        self._resample_on_cuda(gpu, source, target, traits)

    def _resample_on_cuda(
        self, gpu: Gpu, source: Surface, target: Picture, traits: Traits, weights: bool = False
    ) -> None:
        """A target that `weights` takes colour times alpha, which a mere copy does not give."""
        warps = self._warps(traits.untiled)
        if not (warps[1] or weights):
            copy_on_cuda(gpu, source, target)
            return
        tables = {each: warps_on_cuda(gpu, each) for each in set(warps)}
        gpu.launch(
            _RESAMPLE,
            target.size,
            source=source,
            target=target,
            red=tables[warps[0]],
            green=tables[warps[1]],
            blue=tables[warps[2]],
            has_fringes=constant(traits.colours == 3 and len(tables) > 1),
            is_floored=constant(self._is_floored(traits)),
            **tile_places(traits),
        )

    def _placement(self, traits: Traits) -> Placement:
        return Placement(warps=self._warps(traits)[1])


def remapped(
    values: Array,
    placements: Sequence[Placement],
    size: Size,
    interpolation: int,
    precision: type = float,
    corners: tuple[Size, Size] = ((0, 0), (0, 0)),
    spacing: int = 1,
) -> Array:
    """With one placement for all channels, or one for each.

    Tiles come with the `corners` of the values and of the result in their whole pictures.
    """
    parts = np.split(values, len(placements), axis=2) if len(placements) > 1 else [values]
    margin = 1.5 + 4 * (spacing - 1)  # clipping a cell's position moves no pixel that lies inside

    def read(part: Array, places: tuple[Array, Array], grid: Grid) -> Array:
        window, maps = [], []
        for place, side, first in zip(places, values.shape[1::-1], corners[0], strict=True):
            ends, bounds = (
                np.array([place.min(), place.max()]),
                (first - margin, first + side + margin),
            )
            if ends[0] < bounds[0] or ends[1] > bounds[1]:
                place, ends = place.clip(*bounds), ends.clip(*bounds)
            start = min(max(int(ends[0] - 0.5) - 1, first), first + side - 1)
            window.append(slice(start - first, max(int(ends[1] - 0.5) + 3, start + 1) - first))
            maps.append(grid.interpolated((place - (start + 0.5)).astype(np.float32, copy=False)))
        part, edge = part[window[1], window[0]], cv2.BORDER_REPLICATE
        if interpolation != _FLOORED:
            return cv2.remap(part, maps[0], maps[1], interpolation, None, edge)
        part = np.ascontiguousarray(part)
        cubic, floor = (
            cv2.remap(part, maps[0], maps[1], each, None, edge) for each in _CUBIC_AND_LINEAR
        )
        return cv2.max(
            cubic, cv2.addWeighted(floor, 1, np.abs(floor), -0.15, -0.002)
        )  # see cubic.cuh

    def tiles(block: Region) -> Iterator[Array]:
        grid = Grid(block, spacing)
        places = [each.in_source(*grid.centres(precision)) for each in placements]
        for left in range(0, block.width, REMAPPED_TILE[1]):
            width = min(REMAPPED_TILE[1], block.width - left)
            tile = Grid(block._replace(x=block.x + left, width=width), spacing)
            own = tile.cells_in(grid)
            planes = (
                read(part, (x[own], y[own]), tile)
                for part, (x, y) in zip(parts, places, strict=True)
            )
            yield with_channel_axis(cv2.merge([*planes]))

    def strip(top: int, bottom: int) -> Array:
        # With few positions in a block, the threads would queue for Python's lock.
        (x, y), width = corners[1], REMAPPED_TILE[1] * spacing**2
        lefts = range(0, size[0], width)
        blocks = (Region(x + at, y + top, min(width, size[0] - at), bottom - top) for at in lefts)
        return np.hstack([tile for block in blocks for tile in tiles(block)])

    return fill_rows(size[1], REMAPPED_TILE[0], strip)


class Grid:
    """The cells around a region, at whose centres a smooth function is computed."""

    def __init__(self, region: Region, spacing: int) -> None:
        self._region, self._spacing = region, spacing
        self._area = region.grown(spacing).aligned(spacing, spacing) if spacing > 1 else region

    def centres(self, precision: type = np.float32) -> tuple[Array, Array]:
        (x, y, width, height), spacing = self._area, self._spacing
        columns: Array = np.arange(0, width, spacing, dtype=precision) + (x + spacing / 2)
        rows: Array = np.arange(0, height, spacing, dtype=precision) + (y + spacing / 2)
        return columns, rows[:, None]

    def cells_in(self, larger: "Grid") -> tuple[slice, slice]:
        area = self._area.relative_to(larger._area)
        return Region(*(each // self._spacing for each in area)).slices

    def interpolated(self, cells: Array) -> Array:
        """At the region's pixels."""
        if self._spacing == 1:
            return cells
        return cv2.resize(cells, self._area[2:])[self._region.relative_to(self._area).slices]
