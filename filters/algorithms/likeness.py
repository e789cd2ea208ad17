"""On the CPU, means of each pixel's neighbours, weighted by how alike the two are."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from culens.filters.framework.channels import padded
from culens.filters.framework.strips import in_parallel, stop_if_cancelled
from culens.model.placement import Region, grid_of
from culens.model.samples import Array

# From the planes of some whole rows, those of their neighbours, and the squared distance.
Weigh = Callable[[Array, Array, int], Array]
# Larger tiles leave the processor's cache, and with smaller ones threads queue for Python.
_TILE = 512, 128


def weighted_means(
    values: Array, radius: int, is_round: bool, weigh: Weigh, patch: int = 0
) -> Array:
    """A weight may depend on pixels up to `patch` away. A pixel's own is 1."""
    margin, result = radius + patch, np.empty_like(values)
    around = padded(values, margin)
    # Half of them, since one weight serves both pixels of a pair.
    offsets = [
        (y, x)
        for y, x in product(range(radius + 1), range(-radius, radius + 1))
        if (y, x) > (0, 0) and (not is_round or y * y + x * x <= radius**2)
    ]

    def fill(own: Region) -> None:
        tile = around[own.y :, own.x :][: own.height + 2 * margin, : own.width + 2 * margin]
        result[own.slices] = _tile_means(tile, margin, patch, offsets, weigh)[:, margin:-margin]

    in_parallel(fill, grid_of(values.shape[1::-1], _TILE))
    return result


def _tile_means(
    tile: Array, margin: int, patch: int, offsets: Sequence[tuple[int, int]], weigh: Weigh
) -> Array:
    """Rows are laid end to end, so a neighbour is one shift away. Only the margins wrap."""
    height, width, count = tile.shape
    planes = np.pad(tile.transpose(2, 0, 1), ((0, 0), (2, 2), (0, 0))).reshape(count, -1)
    start, end = (margin + 2) * width, (height + 2 - margin) * width
    sums, total = planes[:, start:end].copy(), np.ones(end - start, np.float32)
    for y, x in offsets:
        stop_if_cancelled()
        shift, last = y * width + x, end + patch * width
        first = start - (y + patch + 1) * width
        own, others = (planes[:, first + by : last + by] for by in (0, shift))
        shape = count, -1, width
        weights = weigh(own.reshape(shape), others.reshape(shape), y * y + x * x).ravel()
        for at, neighbour in (start, start + shift), (start - shift, start - shift):
            weight = weights[at - first :][: len(total)]
            total += weight
            for plane, running in zip(planes, sums, strict=True):
                running += plane[neighbour:][: len(total)] * weight
    return np.asarray((sums / total).reshape(count, -1, width).transpose(1, 2, 0))
