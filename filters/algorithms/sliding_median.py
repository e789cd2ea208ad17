"""Large medians by sliding histograms, at a cost in step with the radius.

A histogram has 256 bins. Deeper values are first ranked within a tile of 256×256: the ranks' high
bytes then slide like bytes, and the median is among the 256 values that share the byte found.
"""

import functools
from typing import Any

from culens.filters.framework import Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import BYTES_OF, PIXEL_TYPES, constant, type_name
from culens.filters.framework.gpu import Kernel, kernel
from culens.model.samples import UINT8

_SPLIT = kernel(__file__, "split_bytes", block=(64, 4), run=(4, 4))
_SORT = kernel(__file__, "sort_places", block=(512, 1), heavy=True)
_SQUARE = 16
_FIND = kernel(__file__, "find_medians", block=(_SQUARE**2, 1), heavy=True)
_TILE = 256
_PLANES_AT_ONCE = 264  # up to 160 MB, and enough columns to fill a large card
_PLANE_COST = 1000 * _TILE**2  # in each of the three kernels
_LARGEST_RADIUS_COUNTED_IN_BYTES = 7
_LEAST_ROWS = 96


def sliding_median_on_cuda(gpu: Gpu, source: Picture, radius: int, traits: Traits) -> Surface:
    """The medians of an opaque source, at the depth of `traits`."""
    medians = gpu.scratch(source.size, 3, PIXEL_TYPES[traits.depth])
    slide = _on_bytes if traits.depth == UINT8 else _on_ranks
    slide(gpu, source, medians, radius, traits.colours)
    return medians


@functools.cache
def _sliding(name: str, is_small: bool) -> Kernel:
    """Smaller counts leave room for more warps."""
    return kernel(__file__, name, block=(128 if is_small else 64, 1), heavy=True)


def _on_bytes(gpu: Gpu, source: Picture, medians: Surface, radius: int, colours: int) -> None:
    margin = -(-radius // 4) * 4
    width, height = (source.width + 2 * margin + 7) // 4 * 4, source.height + 2 * radius
    common: dict[str, Any] = {
        "planes": gpu.buffer("unsigned char", width * height * colours),
        "width": width,
        "height": height,
        "radius": radius,
        "margin": margin,
        "colours": constant(colours),
    }
    gpu.launch(_SPLIT, (width, height), source=source, **common)
    slide = _sliding("slide_bytes", radius <= _LARGEST_RADIUS_COUNTED_IN_BYTES)
    # A column first counts a whole window, so it should go on for several.
    tile = columns, rows = slide.block[0], max(_LEAST_ROWS, 4 * radius)
    size = -(-source.width // columns) * columns * colours, source.height
    gpu.launch(slide, size, tile, 100 * radius, target=medians, rows=rows, **common)


def _on_ranks(gpu: Gpu, source: Picture, medians: Surface, radius: int, colours: int) -> None:
    step, digits = _TILE - 2 * radius, BYTES_OF[medians.stored] // 4
    across, down = (-(-side // step) for side in source.size)
    total = across * down * colours
    places = min(total, _PLANES_AT_ONCE) * _TILE**2
    common: dict[str, Any] = {
        "source": source,
        "bytes": gpu.buffer("unsigned char", (1 + digits) * places),
        "places": gpu.buffer("unsigned short", 2 * places),
        "across": across,
        "radius": radius,
        "colours": constant(colours),
        "Depth": type_name(medians.stored),
    }
    slide = _sliding("slide_ranks", radius <= _LARGEST_RADIUS_COUNTED_IN_BYTES)
    squares = -(-step // _SQUARE)
    finding: dict[str, Any] = {"target": medians, "squares": squares, "side": constant(_SQUARE)}
    for first in range(0, total, _PLANES_AT_ONCE):
        count = min(_PLANES_AT_ONCE, total - first)
        common["first"] = first
        gpu.launch(_SORT, (1, count), None, _PLANE_COST, **common)
        gpu.launch(slide, (step, count), None, _PLANE_COST / step, **common)
        gpu.launch(
            _FIND, (squares**2, count), (1, 1), _PLANE_COST / squares**2, **finding, **common
        )
