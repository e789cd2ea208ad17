"""Spots in a picture's pixels. They are cached, so that moving one costs little for the rest."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

import numpy as np

from culens.filters.algorithms.healing.footprint import TILE, Footprint, footprint_of
from culens.filters.framework.spots import Spot
from culens.model.placement import Placement, Size
from culens.model.samples import Array

# Within this many pixels of a tile's middle, a group of the rim counts pixel by pixel.
NEAR = 64.0


@dataclass(frozen=True, eq=False)
class Patch:
    footprint: Footprint
    offset: tuple[int, int]  # to the source, in whole pixels, which keep its texture sharp
    heals: bool
    fading: float  # 0 for a disc, and 1 / (2 radius²) in pixels for a stroke; see cuda.cu
    writes: Array  # numbers of the picture's tiles, row after row
    reads: Array


# Their values live as long as the cache of `patches_of` holds them.
_footprints: WeakValueDictionary[Hashable, Footprint] = WeakValueDictionary()
_patches: WeakValueDictionary[Hashable, Patch] = WeakValueDictionary()


@functools.lru_cache(maxsize=8)
def patches_of(spots: tuple[Spot, ...], coordinates: Placement, size: Size) -> tuple[Patch, ...]:
    """In order, short of the spots that cover no pixel."""
    return tuple(filter(None, (_patch(spot, coordinates, size) for spot in spots)))


def tile_count(size: Size) -> int:
    return -(-size[0] // TILE) * -(-size[1] // TILE)


def tile_at(x: Array, y: Array, size: Size) -> Array:
    return np.asarray(y // TILE * -(-size[0] // TILE) + x // TILE)


def _straightened(spot: Spot, coordinates: Placement) -> tuple[Spot, Placement]:
    """A spot that covers the same pixels under the affine map that holds around its centre."""
    near = coordinates.near(spot.centre)
    given = np.transpose([*spot.points, spot.source, spot.centre])
    *points, source, centre = np.transpose(
        near.in_source(*coordinates.in_result((given[0], given[1])))
    )
    moved = replace(spot, points=np.clip(points, -1000, 1000).tolist())
    return replace(moved, source=(source - centre + moved.centre).clip(-1000, 1000).tolist()), near


def _patch(spot: Spot, coordinates: Placement, size: Size) -> Patch | None:
    if known := _patches.get(key := (spot, coordinates, size)):
        return known
    if coordinates.warps:
        spot, coordinates = _straightened(spot, coordinates)
    shape = spot.points, spot.radius, spot.softness, coordinates, size
    if not (footprint := _footprints.get(shape) or footprint_of(*shape)):
        return None
    shift = np.subtract(spot.source, spot.centre) @ np.linalg.inv(coordinates[1:3])
    # Rounded twice, so that half a pixel goes the same way below a flip or a rotation.
    across, down = shift.round(6).round().clip(np.negative(size), size).astype(int).tolist()
    x, y = footprint.corners.T
    ends = np.array([[0], [TILE - 1]])
    columns, rows = (x + across + ends).clip(0, size[0] - 1), (y + down + ends).clip(0, size[1] - 1)
    writes = tile_at(x, y, size)
    reads = np.concatenate([writes, tile_at(columns, rows[:, None], size).ravel()])
    heals = spot.mode == "heal" and len(footprint.rim) > 0
    square = max(spot.radius**2 / abs(float(np.linalg.det(coordinates[1:3]))), 1)
    fading = 0.5 / square if len(set(spot.points)) > 1 else 0.0
    patch = Patch(footprint, (across, down), heals, fading, writes, reads)
    _footprints[shape], _patches[key] = footprint, patch
    return patch
