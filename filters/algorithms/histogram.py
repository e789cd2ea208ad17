"""Whole-image filters: count the pixels, derive a table on the card, then map through it."""

from typing import Any

import numpy as np

from culens.filters.algorithms.adapters import keeping_no_data
from culens.filters.framework import (
    AreaFilter,
    Floats,
    Gpu,
    Needs,
    Picture,
    Region,
    Surface,
    Traits,
    channels,
)
from culens.filters.framework.analysis import analysed
from culens.filters.framework.arguments import Buffer, Record, constant
from culens.filters.framework.gpu import Kernel, Pair, kernel
from culens.filters.framework.point import map_on_cuda
from culens.filters.framework.site import canvas
from culens.model.colour import DISPLAY
from culens.model.samples import UINT8, UINT16, Array, from_unit, to_unit

_COUNT = kernel(__file__, "count_bins", block=(32, 8), run=(4, 8))
_COUNT_HELD = kernel(__file__, "count_bins", block=(32, 16), run=(4, 8))
_SUM_PARTS = kernel(__file__, "sum_parts", block=(256, 1))


class WholeImageFilter(AreaFilter):
    """Maps each colour by statistics of the whole image, which leave out hidden pixels.

    A pixel that marks missing data counts as hidden, and stays as it is.

    Defines `cpu`, which also gets a mask of the visible pixels, and `measure`. Its .cu file has a
    struct of the class's name that maps a colour.
    """

    _missing = "mark"
    _space = DISPLAY
    _has_analysis = True

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        return Needs(region, analysis=())

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        colour = channels.colour_of(pixels, traits)
        visible = pixels[..., -1] > 0 if traits.alpha else None
        if (missing := channels.missing(pixels, traits)) is not None:
            visible = ~missing if visible is None else visible & ~missing
        # Grey bytes are their own levels, and what OpenCV is quickest with.
        if not (rounded and traits.colours == 1):
            colour = channels.finite(colour, traits.is_searched)
        result = channels.with_channel_axis(self.mapped(colour, visible, traits))
        if missing is not None:
            result = np.where(missing[..., None], colour, to_unit(result))
        return channels.with_alpha_of(pixels, result, traits)

    def mapped(self, colour: Array, visible: Array | None, traits: Traits) -> Array:
        raise NotImplementedError

    def measure(self, gpu: Gpu, source: Surface, traits: Traits) -> dict[str, Any]:
        """Launches the kernels that derive the struct's members."""
        raise NotImplementedError

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        members = self.measure(gpu, source, traits) | {"overshoots": constant(traits.overshoots)}
        map = Record(type(self).__name__, self.cuda_file, levels=constant(traits.levels), **members)
        target = keeping_no_data(target, source, traits)
        map_on_cuda(gpu, source, target, map, traits, self._is_per_channel(traits))

    def _is_per_channel(self, traits: Traits) -> bool:
        """Whether a channel's result depends on its value alone."""
        return traits.colours == 1


def table_kernel(module_file: str, name: str) -> Kernel:
    """A kernel in which a block works through a part of a histogram; see histogram.cuh."""
    return kernel(module_file, name, block=(256, 1))


def for_each_part(
    gpu: Gpu, kernel: Kernel, counts: Buffer, traits: Traits, histograms: int = 1, **arguments: Any
) -> None:
    """The totals of the parts take each count up to the argument `limit`, if there is one."""
    grid = histograms * part_count(traits), 1
    parts = Buffer("PartTotal", gpu.buffer("float4", grid[0]).address)
    shared: dict[str, Any] = {"counts": counts, "parts": parts, "levels": constant(traits.levels)}
    if part_count(traits) > 1:
        gpu.launch(_SUM_PARTS, grid, (1, 1), limit=arguments.get("limit", -1), **shared)
    gpu.launch(kernel, grid, (1, 1), **shared, **arguments)


def part_count(traits: Traits) -> int:
    """As in histogram.cuh."""
    return 1 if traits.levels == 256 else 16


def count_bins(
    gpu: Gpu, source: Surface, binner: Record, bins: int, tiles: int = 1, tile: Pair | None = None
) -> Buffer:
    """One histogram for each of tiles × tiles regions, which may reach past the image.

    They are the filter's analysis, so nothing may change them.
    """
    return analysed(lambda: _count(gpu, source, binner, bins, tiles, tile), gpu)


def _count(
    gpu: Gpu, source: Surface, binner: Record, bins: int, tiles: int, tile: Pair | None
) -> Buffer:
    width, height = tile or source.size
    # A block that holds its bins is large, so it takes a large picture to fill the card.
    holds = bins > 512 and width * height >= 2**16 and source.width * source.height >= 2**20
    shape = _COUNT_HELD if holds else _COUNT
    block_width, block_height = (a * b for a, b in zip(shape.block, shape.run, strict=True))
    lead = 3 if tiles > 1 and width % 4 else 0  # of a tile's first run
    across, down = -(-(width + lead) // block_width), -(-height // block_height)
    counts = gpu.buffer("unsigned", tiles * tiles * bins, zeroed=True)
    gpu.launch(
        shape,
        (tiles * across, tiles * down),
        tile=(1, 1),
        source=source,
        binner=binner,
        counts=counts,
        bins=constant(bins),
        holds=constant(holds),
        tiles=tiles,
        tile_width=width,
        tile_height=height,
        blocks_across=across,
        blocks_down=down,
    )
    return counts


def count_luma(
    gpu: Gpu, source: Surface, traits: Traits, tiles: int = 1, tile: Pair | None = None
) -> Buffer:
    """In tiles, whose areas must be equal, hidden pixels count as black."""
    levels, black = constant(traits.levels), constant(tile is not None)
    is_level = constant(traits.colours == 1 and source.has_bytes)
    form = {"levels": levels, "black": black, "is_level": is_level}
    binner = Record("LumaBinner", _COUNT.file, canvas=canvas(traits), **form)
    return count_bins(gpu, source, binner, traits.levels, tiles, tile)


def luma_levels(colour: Array, traits: Traits) -> Array:
    """(height, width) of 8-bit or 16-bit levels."""
    if colour.dtype == UINT8:
        return colour[..., 0]
    luma: Floats = traits.encoding.luma(colour)
    return from_unit(luma, UINT8 if traits.levels == 256 else UINT16)[..., 0]


def with_luma(colour: Array, levels: Array, traits: Traits) -> Array:
    """Shifts each colour so that its Y is the given level, plus what it had beyond 0…1."""
    if traits.colours == 1 and not traits.overshoots:
        return levels
    luma = levels[..., None] * np.float32(1 / (traits.levels - 1))
    own = traits.encoding.luma(colour)
    return np.asarray(colour - (own.clip(0, 1) if traits.overshoots else own) + luma, np.float32)
