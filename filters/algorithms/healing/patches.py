"""Spots in a picture's pixels. They are cached, so that moving one costs little for the rest.

What a spot covers is held in tiles, so that a wire costs only its own area.
"""

import functools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from weakref import WeakValueDictionary

import numpy as np

from culens.filters.framework.spots import Point, Spot
from culens.filters.framework.strips import stop_if_cancelled
from culens.model.placement import Placement, Size
from culens.model.samples import Array

TILE = 16  # as in cuda.cu
_GROUP_SIDE = 8
_SECTION_RADII = 6
_WITH_NEIGHBOURS = np.arange(-1, TILE + 1) + 0.5
_TILES_AT_ONCE = 256
# Within this many pixels of a tile's middle, a group of the rim counts pixel by pixel.
NEAR = 64.0


@dataclass(frozen=True, eq=False)
class Footprint:
    """The rim is the pixels just outside the spot. From afar, each group of them acts as one."""

    corners: Array  # x and y of each tile
    coverage: Array  # tiles × rows × columns
    rim: Array  # x, y and the outward normal, group after group
    groups: Array  # the same, of each group as a whole
    counts: Array  # of each group's pixels
    sections: Array  # how many groups each has; a long stroke's rim is judged piece by piece


def footprint_of(
    points: tuple[Point, ...], radius: float, softness: float, coordinates: Placement, size: Size
) -> Footprint | None:
    """None where no pixel's centre lies in the spot."""
    corners, distances = _distances(points, radius, coordinates, size)
    inside, own = distances <= radius * (1 + 1e-9), np.s_[:, 1:-1, 1:-1]
    x, y = pixels_of(corners)
    exists = (x < size[0]) & (y < size[1])
    if not radius or not (covered := inside[own] & exists).any():
        return None
    coverage = covered.astype(np.float32)
    if softness:
        ramp = ((1 - distances[own] / radius) / max(softness, 1e-30)).clip(0, 1).astype(np.float32)
        coverage *= ramp * ramp * (3 - 2 * ramp)

    beside = inside[:, :-2, 1:-1] | inside[:, 2:, 1:-1] | inside[:, 1:-1, :-2] | inside[:, 1:-1, 2:]
    tile, row, column = np.nonzero(beside & ~inside[own] & exists)
    across = distances[tile, row + 1, column + 2] - distances[tile, row + 1, column]
    down = distances[tile, row + 2, column + 1] - distances[tile, row, column + 1]
    # Halfway between two arms of a stroke the slope is rounding noise, and gives no normal.
    slope = np.maximum(np.hypot(across, down), 1e-6 * radius)
    rim = np.column_stack(
        [corners[tile, 0] + column, corners[tile, 1] + row, across / slope, down / slope]
    )
    cell = (tile * TILE + row // _GROUP_SIDE) * TILE + column // _GROUP_SIDE
    pixel = abs(float(np.linalg.det(coordinates[1:3]))) ** 0.5
    section = _sections(rim[:, :2], _SECTION_RADII * max(radius / pixel, 1))
    return Footprint(corners, coverage, *_grouped(rim, cell, section))


def pixels_of(corners: Array) -> tuple[Array, Array]:
    """The columns and the rows of tiles, which broadcast to tiles × rows × columns."""
    steps = np.arange(TILE)
    return corners[:, 0, None, None] + steps, corners[:, 1, None, None] + steps[:, None]


def lengths_of(rim: Array) -> Array:
    """How much of the outline each pixel stands for: more where it runs at a slant."""
    return np.asarray(1 / np.abs(rim[:, 2:]).max(axis=1).clip(0.5**0.5))


def distance_to_segment(x: Array, y: Array, start: Point | Array, end: Point | Array) -> Array:
    x, y, across, down = x - start[0], y - start[1], end[0] - start[0], end[1] - start[1]
    if np.any(square := across * across + down * down):
        along = ((x * across + y * down) / np.maximum(square, 1e-30)).clip(0, 1)
        x, y = x - along * across, y - along * down
    return np.asarray(np.sqrt(x * x + y * y))


def _sections(places: Array, length: float) -> Array:
    """Equal parts of the longer side of the box around the places."""
    if not len(places):
        return np.zeros(0, int)
    along = places[:, np.ptp(places, axis=0).argmax()]
    extent = np.ptp(along) + 1
    return np.asarray((along - along.min() + 0.5) * max(extent // length, 1) // extent, int)


def _grouped(rim: Array, cell: Array, section: Array) -> tuple[Array, Array, Array, Array]:
    """By section, by cell, and by the quarter that the normal points to."""
    quarter = np.floor(np.arctan2(rim[:, 3], rim[:, 2]) / (np.pi / 2) + 0.3).astype(int) % 4
    keys = (section << 40) + 4 * cell + quarter
    keys, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
    lengths = lengths_of(rim)
    sums = np.column_stack([np.bincount(group, lengths * each) for each in rim.T])
    means = sums / np.bincount(group, lengths)[:, None]
    ordered, sections = rim[group.argsort(kind="stable")], np.unique_counts(keys >> 40).counts
    return ordered.astype(np.float32), means.astype(np.float32), counts, sections


def _distances(
    points: tuple[Point, ...], radius: float, coordinates: Placement, size: Size
) -> tuple[Array, Array]:
    """The tiles near the spot, and how far their pixels and neighbours are from its line."""
    start, across, down, _ = coordinates
    inverse = np.linalg.inv([across, down])
    margin = (
        (TILE + 1) / 2 * max(np.hypot(*np.add(across, down)), np.hypot(*np.subtract(across, down)))
    )
    reach = radius + margin
    in_pixels, extent = np.subtract(points, start) @ inverse, reach * np.hypot(*inverse)
    grid = -(-np.array(size) // TILE)
    lows = ((in_pixels - extent) // TILE).clip(0, grid).astype(int)
    highs = ((in_pixels + extent) // TILE + 1).clip(0, grid).astype(int)
    origin = lows.min(axis=0)
    nearest = np.full((highs.max(axis=0) - origin)[::-1], np.inf)
    middles_x, middles_y = (
        (origin[i] + np.arange(nearest.shape[1 - i]) + 0.5) * TILE for i in (0, 1)
    )

    def distance(x: Array, y: Array, first: int, last: int) -> Array:
        mapped = [(start[i] + x * across[i]) + y * down[i] for i in (0, 1)]
        return distance_to_segment(mapped[0], mapped[1], points[first], points[last])

    def segments() -> Iterator[tuple[int, int, tuple[slice, slice], Array]]:
        """Each with the box of tiles around it, and its distance from their middles."""
        for first, last in pairwise(range(len(points))) if points[1:] else [(0, 0)]:
            stop_if_cancelled()
            left, top = np.minimum(lows[first], lows[last]) - origin
            right, bottom = np.maximum(highs[first], highs[last]) - origin
            box = np.s_[top:bottom, left:right]
            away = distance(middles_x[box[1]], middles_y[box[0], None], first, last)
            yield first, last, box, away

    for _, _, box, away in segments():
        own = nearest[box]
        np.minimum(own, away, out=own)
    is_near = nearest <= reach
    corners = (np.argwhere(is_near)[:, ::-1] + origin) * TILE
    numbers = is_near.cumsum().reshape(is_near.shape) - 1
    distances = np.full((len(corners), TILE + 2, TILE + 2), np.inf)
    for first, last, box, away in segments():
        tiles = numbers[box][is_near[box] & (away <= nearest[box] + 2 * margin)]
        for at in range(0, len(tiles), _TILES_AT_ONCE):
            some = tiles[at : at + _TILES_AT_ONCE]
            x = corners[some, 0, None, None] + _WITH_NEIGHBOURS
            y = corners[some, 1, None, None] + _WITH_NEIGHBOURS[:, None]
            so_far, away = distances[some], distance(x, y, first, last)
            distances[some] = np.minimum(so_far, away)
    return corners, distances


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
