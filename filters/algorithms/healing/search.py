"""Picks the patch for a new spot."""

import math

import cv2
import numpy as np

from culens.filters.algorithms.healing.patches import distance_to_segment
from culens.filters.framework.spots import Spot
from culens.model.samples import Array, is_no_data, to_unit

# In radii.
_RING = 1.4  # what should match lies between the spot's edge and here
_DISTANCES = np.linspace(2.2, 6, 7)
_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)

_LEAST_RADIUS = 2.0  # in pixels; a smaller ring would hold none
_RING_SAMPLES, _INNER_SAMPLES = 128, 256
_MOST_PROBES = 64
_MOST_TRIES = 48
_GOLDEN = (math.sqrt(5) - 1) / 2


def search_margin(radius: float) -> int:
    """How many pixels `find_offset` can use around the box of a spot's points."""
    return math.ceil((float(_DISTANCES[-1]) + _RING + 0.5) * max(radius, _LEAST_RADIUS)) + 2


def find_offset(pixels: Array, spot: Spot) -> tuple[int, int]:
    """The step across and down from a spot to the patch that suits it best.

    The spot is in the array's pixels, of which the first spans 0 to 1. Its `source` is ignored.
    Patches that overlap the spot or leave the array are the last choice.
    """
    pixels = pixels if pixels.ndim == 3 else pixels[..., None]
    radius = max(spot.radius, _LEAST_RADIUS)
    line = _thinned(np.array(spot.points, np.float32), radius)
    ring = _scattered(line, radius, _RING * radius, _RING_SAMPLES)
    ring = ring[_distances(ring, line) >= 0.99 * radius]
    inner = _scattered(line, 0, radius, _INNER_SAMPLES)
    ring, inner = (np.floor([each.real, each.imag]).astype(int) for each in (ring, inner))
    ring, inner = (each[:, _is_within(pixels, *each)] for each in (ring, inner))
    offsets = np.round(radius * _DISTANCES[:, None] * _DIRECTIONS).ravel()
    if not (ring.size and inner.size):
        return int(offsets[0].real), 0
    probes = _along(line, np.linspace(0, 1, _MOST_PROBES))

    def best(offsets: Array) -> complex:
        # Among equals, the nearest is likeliest to share the spot's focus and light.
        costs = _costs(pixels, ring, inner, offsets, spot.mode) + 1e-4 * abs(offsets) / radius
        ranked = offsets[costs.argsort(kind="stable")[:_MOST_TRIES]]
        clear = (each for each in ranked if _distances(probes + each, line).min() >= 2 * radius)
        return complex(next(clear, ranked[0]))

    offset, around = best(offsets), np.add.outer(np.arange(-2, 3), 1j * np.arange(-2, 3)).ravel()
    for step in dict.fromkeys(max(1, round(radius / parts)) for parts in (5, 20)):
        offset = best(offset + step * around)
    return int(offset.real), int(offset.imag)


def _costs(pixels: Array, ring: Array, inner: Array, offsets: Array, mode: str) -> Array:
    """How badly each patch would do, in units of the picture's values."""
    shifts = np.array([offsets.real, offsets.imag], int)[..., None]
    own, own_seen = _samples(pixels, ring[:, None])
    around, around_seen = _samples(pixels, ring[:, None] + shifts)
    within, within_seen = _samples(pixels, inner[:, None] + shifts)
    counts = own_seen * around_seen

    def mean(values: Array) -> Array:
        total = (values * counts).sum(axis=-1, keepdims=True)
        return np.asarray(total / counts.sum(axis=-1, keepdims=True).clip(1e-6))

    def spread(values: Array) -> Array:
        return np.asarray(np.sqrt(mean((values - mean(values)) ** 2).mean(axis=0))[:, 0])

    # Healing takes up a difference in colour, but another colour is often another surface.
    colour = np.abs(mean(own - around)).mean(axis=0)[:, 0] * (0.2 if mode == "heal" else 1)
    texture = np.abs(spread(own) - spread(around))
    # A blemish is what stands out from the patch's own ring, beyond the texture that is wanted.
    squares = np.square(ring[:, :, None] - inner[:, None], dtype=np.float32).sum(axis=0)
    nearness = 1 / (squares + 1)
    expected = (around * around_seen) @ nearness / (around_seen @ nearness).clip(1e-20)
    deviation = (np.square(within - expected) * within_seen).mean(axis=0)
    blemish = (np.square(deviation).mean(axis=1) ** 0.25 - 1.3 * spread(own)).clip(0)
    costs = spread(own - around) + colour + texture + 2 * blemish
    # Missing pixels cost dearly, but every patch for a wire across the picture lacks a few.
    unseen = 1 - within_seen.mean(axis=1) + (own_seen - counts).mean(axis=1) / 8
    return np.asarray(costs + unseen * 10 * (costs.max() + 1e-3))


def _samples(pixels: Array, places: Array) -> tuple[Array, Array]:
    """Colours as channels × patches × places, and whether each can be seen."""
    (x, y), (height, width, count) = places, pixels.shape
    values = to_unit(pixels[y.clip(0, height - 1), x.clip(0, width - 1)])
    values, is_seen = np.ascontiguousarray(np.moveaxis(values, 2, 0)), _is_within(pixels, x, y)
    if pixels.dtype.kind == "f":
        is_seen &= (np.isfinite(values) & ~is_no_data(values)).all(axis=0)
        values = np.where(is_seen, values.clip(-1e6, 1e6), 0)
    if count % 2 == 0:
        values, is_seen = values[:-1], is_seen & (values[-1] > 0)
    return values, is_seen.astype(np.float32)


def _is_within(pixels: Array, x: Array, y: Array) -> Array:
    return np.asarray((x >= 0) & (x < pixels.shape[1]) & (y >= 0) & (y < pixels.shape[0]))


def _thinned(points: Array, radius: float) -> Array:
    """Few of the points, as complex numbers."""
    tolerance = radius / 16
    while len(kept := cv2.approxPolyDP(points, tolerance, False)[:, 0]) > _MOST_PROBES:
        tolerance *= 2
    return np.asarray(np.concatenate([kept, points[-1:]]) @ np.array([1, 1j]))


def _along(line: Array, shares: Array) -> Array:
    lengths = np.cumsum([0, *np.abs(np.diff(line))])
    return np.asarray(np.interp(shares * lengths[-1], lengths, line))


def _scattered(line: Array, least: float, most: float, count: int) -> Array:
    """Places spread evenly along a line, and between two distances from their point on it."""
    numbers = np.arange(count)
    away = np.sqrt(least**2 + (most**2 - least**2) * (numbers + 0.5) / count)
    turns = np.exp(2j * np.pi * _GOLDEN * numbers)
    return np.asarray(_along(line, numbers * math.sqrt(2) % 1) + away * turns)


def _distances(places: Array, line: Array) -> Array:
    ends = np.array([line.real, line.imag])[..., None]
    each = distance_to_segment(places.real, places.imag, ends[:, :-1], ends[:, 1:])
    return np.asarray(each.min(axis=0))
