"""Heals on the CPU. cuda.cu is the same on the card, and explains the membrane."""

from weakref import WeakKeyDictionary

import numpy as np

from culens.filters.algorithms.healing.patches import (
    NEAR,
    TILE,
    Footprint,
    Patch,
    lengths_of,
    pixels_of,
    tile_at,
    tile_count,
)
from culens.filters.framework import Array, Traits, channels
from culens.filters.framework.strips import in_parallel, stop_if_cancelled
from culens.model.samples import FLOAT32, LEAST_FILL, is_no_data, to_unit

_ROUNDS, _LEAST_WEIGHT, _LEAST_SPREAD, _TOLERANCE = 6, 1e-20, 2e-3, 8  # as in cuda.cu
_TILES_AT_ONCE = 64
_STEPS = np.arange(TILE, dtype=np.float32)
# What the far rim adds to a tile is smooth. It is found at 4×4 places, and cubic between them.
_PLACES = (1 - np.cos(np.pi * (np.arange(4, dtype=np.float32) + 0.5) / 4)) * ((TILE - 1) / 2)
_CUBIC = np.vander(_STEPS, 4) @ np.linalg.inv(np.vander(_PLACES.astype(float)))
_BICUBIC = np.kron(_CUBIC, _CUBIC).astype(np.float32)

# The differences on each patch's rim when it last ran, and the membrane that they gave.
_membranes: WeakKeyDictionary[Patch, tuple[Array, Array]] = WeakKeyDictionary()


class _Overlaid:
    """A picture with the tiles that spots have changed. Only those are held as floats."""

    def __init__(self, pixels: Array, patches: tuple[Patch, ...], traits: Traits) -> None:
        self._pixels, self._size = np.ascontiguousarray(pixels), traits.size
        numbers = np.unique(np.concatenate([patch.writes for patch in patches]))
        self._slots = np.full(tile_count(self._size), -1)
        rows, columns = np.divmod(numbers, tile_count((traits.width, 1)))
        self._corners = np.column_stack([columns, rows]) * TILE
        self._tiles = self._given(*self._clamped(*pixels_of(self._corners)))
        self._slots[numbers] = np.arange(len(numbers))

    def read(self, x: Array, y: Array) -> Array:
        x, y = self._clamped(x, y)
        values, slots = self._given(x, y), self._slots[tile_at(x, y, self._size)]
        if (is_held := slots >= 0).any():
            places = (slots * TILE**2 + (y % TILE * TILE + x % TILE))[is_held]
            values[is_held] = self._tiles.reshape(-1, values.shape[-1]).take(places, axis=0)
        return values

    def tiles(self, numbers: Array) -> Array:
        return np.asarray(self._tiles[self._slots[numbers]])

    def write(self, numbers: Array, tiles: Array) -> None:
        self._tiles[self._slots[numbers]] = tiles

    def whole(self, rounded: bool) -> Array:
        result = channels.converted(self._pixels, self._pixels.dtype if rounded else FLOAT32)
        result = result.copy() if result is self._pixels else result
        tiles = channels.converted_at_once(self._tiles, result.dtype)
        for (x, y), tile in zip(self._corners.tolist(), tiles, strict=True):
            result[y : y + TILE, x : x + TILE] = tile[: self._size[1] - y, : self._size[0] - x]
        return result

    def _clamped(self, x: Array, y: Array) -> tuple[Array, Array]:
        return x.clip(0, self._size[0] - 1), y.clip(0, self._size[1] - 1)

    def _given(self, x: Array, y: Array) -> Array:
        flat = self._pixels.reshape(-1, self._pixels.shape[2])
        return to_unit(flat.take(y * self._size[0] + x, axis=0))


def heal_on_cpu(pixels: Array, patches: tuple[Patch, ...], traits: Traits, rounded: bool) -> Array:
    if not patches:
        return pixels
    picture = _Overlaid(pixels, patches, traits)
    for patch in patches:
        stop_if_cancelled()
        x, y = pixels_of(patch.footprint.corners + patch.offset)
        tiles = picture.tiles(patch.writes)
        below, below_alpha, is_missing = _split(tiles, traits)
        above, above_alpha, _ = _split(picture.read(x, y), traits)
        if patch.heals:
            above = above + _membrane(patch, _differences(picture, patch, traits))
        # A patch that is less opaque than the spot has that much less to give.
        share = above_alpha / np.maximum(below_alpha, channels.LEAST_ALPHA)
        share = np.minimum(share, 1)
        weight = patch.footprint.coverage[..., None] * share
        is_changed = weight > 0
        weight = np.where(is_missing, np.float32(1), weight)
        healed = below * (1 - weight) + above * weight
        np.copyto(tiles[..., : traits.colours], healed, where=is_changed)
        picture.write(patch.writes, tiles)
    return picture.whole(rounded)


def _split(values: Array, traits: Traits) -> tuple[Array, Array, Array]:
    """Finite colour, how much it counts, and whether it marks missing data."""
    is_missing = np.zeros((1,) * values.ndim, bool)
    if not np.abs(values).max() < LEAST_FILL:
        values = np.nan_to_num(values, nan=0, posinf=1, neginf=0)
        is_missing = np.asarray(is_no_data(values[..., : traits.colours]).any(-1, keepdims=True))
        values = np.where(is_missing, 0, values)
    alpha = (~is_missing).astype(np.float32)
    if traits.alpha and not traits.emits_light:
        alpha = values[..., -1:].clip(0, 1)
    return values[..., : traits.colours], alpha, is_missing


def _differences(picture: _Overlaid, patch: Patch, traits: Traits) -> Array:
    """For each pixel of the rim, the picture less the patch times a weight, and that weight."""
    rim, (across, down) = patch.footprint.rim, patch.offset
    x, y = rim[:, :2].astype(int).T
    below, below_alpha, _ = _split(picture.read(x, y), traits)
    above, above_alpha, _ = _split(picture.read(x + across, y + down), traits)
    weight = lengths_of(rim)[:, None] * below_alpha * above_alpha
    weight = weight * _agreement(below.astype(float), above, weight, patch.footprint)
    return np.hstack([(below - above) * weight, weight], dtype=np.float32)


def _agreement(below: Array, above: Array, weights: Array, footprint: Footprint) -> Array:
    """1 near a section's usual difference, a mean that heeds the strays less in each round."""
    ends = footprint.counts.cumsum()[footprint.sections.cumsum() - 1]
    lengths, differences = np.diff(ends, prepend=0), below - above

    def mean(values: Array, shares: Array) -> Array:
        sums, totals = (np.add.reduceat(each, ends - lengths) for each in (values * shares, shares))
        return np.asarray((sums / np.maximum(totals, _LEAST_WEIGHT)).repeat(lengths, axis=0))

    def squares(values: Array) -> Array:
        return np.asarray(np.square(values) @ np.full((values.shape[1], 1), 1 / values.shape[1]))

    least, ratios = mean(squares(below), weights) * _LEAST_SPREAD + _LEAST_WEIGHT, np.zeros(1)
    for _ in range(_ROUNDS):
        shares = weights / (1 + ratios) ** 2
        excess = squares(differences - mean(differences, shares))
        ratios = excess / (2 * mean(excess, shares) + least)
    return np.asarray(np.maximum(ratios / _TOLERANCE, 1) ** -2)


def _membrane(patch: Patch, differences: Array) -> Array:
    if (last := _membranes.get(patch)) and np.array_equal(last[0], differences):
        return last[1]
    footprint = patch.footprint
    corners = footprint.corners.astype(np.float32)
    groups, counts = footprint.groups, footprint.counts
    totals = np.add.reduceat(differences, counts.cumsum() - counts)
    sums = np.empty((len(corners), TILE * TILE, differences.shape[1]), np.float32)

    def fill(first: int) -> None:
        some = corners[first : first + _TILES_AT_ONCE]
        x, y = (groups[:, i] - (some[:, i, None] + (TILE - 1) / 2) for i in (0, 1))
        is_near = x * x + y * y < NEAR**2
        far = _weights(some, _PLACES, groups, patch.fading)
        far *= ~is_near[:, None]
        sums[first : first + _TILES_AT_ONCE] = _BICUBIC @ (far @ totals)
        is_covered = footprint.coverage[first : first + _TILES_AT_ONCE].any(axis=(1, 2))
        for tile in np.flatnonzero(is_near.any(axis=1) & is_covered):
            near = np.flatnonzero(is_near[tile].repeat(counts))
            weights = _weights(some[tile, None], _STEPS, footprint.rim[near], patch.fading)
            sums[first + tile] += weights[0] @ differences[near]

    in_parallel(fill, range(0, len(corners), _TILES_AT_ONCE))
    membrane = sums[..., :-1] / np.maximum(sums[..., -1:], _LEAST_WEIGHT)
    membrane = membrane.reshape(len(corners), TILE, TILE, -1)
    _membranes[patch] = differences, membrane
    return membrane


def _weights(corners: Array, steps: Array, rim: Array, fading: float) -> Array:
    """Tiles × places × rim, for the places at `steps` across and down from each corner."""
    x = (rim[:, 0] - corners[:, 0, None, None] - steps[:, None])[:, None]
    y = (rim[:, 1] - corners[:, 1, None, None] - steps[:, None])[:, :, None]
    # The small term spares the rim's own pixels a division by zero.
    weights = (x * x + np.float32(1e-12)) + y * y
    if fading:
        facing = x * rim[:, 2] + y * rim[:, 3]
        facing /= np.sqrt(weights)
        np.maximum(facing, 1 / (weights * fading + 1), out=facing)
        np.divide(facing, weights, out=weights)
    else:
        np.reciprocal(weights, out=weights)
    return np.asarray(weights.reshape(len(corners), len(steps) ** 2, -1))
