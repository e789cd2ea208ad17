"""Large medians by sliding histograms, at a cost in step with the radius.

A histogram has 256 bins. Deeper values are first ranked within a tile of 256×256: the ranks' high
bytes then slide like bytes, and the median is among the 256 values that share the byte found.
"""

from typing import Any

from culens.filters.framework.arguments import PIXEL_TYPES, Surface, constant, type_name
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.samples import UINT8

_SPLIT = kernel(__file__, "split_bytes", block=(64, 4), run=(1, 4))
_SLIDE_BYTES = kernel(__file__, "slide_bytes", block=(32, 1), heavy=True)
_LOAD_KEYS = kernel(__file__, "load_keys", block=(256, 1))
_SORT_NEAR = kernel(__file__, "sort_near", block=(512, 1), run=(8, 1))
_SORT_FAR = kernel(__file__, "sort_far", block=(256, 1), run=(2, 1))
_RANK_BYTES = kernel(__file__, "rank_bytes", block=(256, 1))
_SLIDE_RANKS = kernel(__file__, "slide_ranks", block=(32, 1), heavy=True)
_TILE = 256
_PLANES_AT_ONCE = 288  # 170 MB, and enough columns to fill a large card


def sliding_median_on_cuda(gpu: Gpu, source: Surface, radius: int, traits: Traits) -> Surface:
    """The medians of an opaque source, at the depth of `traits`."""
    medians = gpu.scratch(source.size, 3, PIXEL_TYPES[traits.depth])
    slide = _on_bytes if traits.depth == UINT8 else _on_ranks
    slide(gpu, source, medians, radius, traits.colours)
    return medians


def _on_bytes(gpu: Gpu, source: Surface, medians: Surface, radius: int, colours: int) -> None:
    width, height = source.width + 2 * radius, source.height + 2 * radius
    common: dict[str, Any] = {
        "planes": gpu.buffer("unsigned char", width * height * colours),
        "width": width,
        "height": height,
        "radius": radius,
        "colours": constant(colours),
    }
    gpu.launch(_SPLIT, (width, height), source=source, **common)
    # A column first counts a whole window, so it should go on for several.
    rows = max(96, 4 * radius)
    size = -(-source.width // 32) * 32 * colours, source.height
    gpu.launch(_SLIDE_BYTES, size, (32, rows), 200 * radius, target=medians, rows=rows, **common)


def _on_ranks(gpu: Gpu, source: Surface, medians: Surface, radius: int, colours: int) -> None:
    step, area = _TILE - 2 * radius, _TILE**2
    across, down = (-(-side // step) for side in source.size)
    total = across * down * colours
    keys = gpu.buffer("unsigned long long", min(total, _PLANES_AT_ONCE) * area)
    planes = gpu.buffer("unsigned char", min(total, _PLANES_AT_ONCE) * area)
    near = _SORT_NEAR.block[0] * _SORT_NEAR.run[0]
    for first in range(0, total, _PLANES_AT_ONCE):
        count = min(_PLANES_AT_ONCE, total - first)
        tiling: dict[str, Any] = {
            "first": first,
            "across": across,
            "radius": radius,
            "colours": constant(colours),
            "Depth": type_name(medians.stored),
        }
        gpu.launch(_LOAD_KEYS, (area, count), source=source, keys=keys, **tiling)
        gpu.launch(_SORT_NEAR, (area, count), keys=keys, shortest=2, longest=near)
        for length in (2 * near, 4 * near, 8 * near, 16 * near):
            distance = length // 2
            while distance >= near:
                gpu.launch(_SORT_FAR, (area, count), keys=keys, length=length, distance=distance)
                distance //= 2
            gpu.launch(_SORT_NEAR, (area, count), keys=keys, shortest=length, longest=length)
        gpu.launch(_RANK_BYTES, (area, count), keys=keys, planes=planes)
        gpu.launch(_SLIDE_RANKS, (step, count), keys=keys, planes=planes, target=medians, **tiling)
