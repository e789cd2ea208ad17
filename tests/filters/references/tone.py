"""The Tone menu."""

import math

import numpy as np
from scipy import interpolate, ndimage

from tests.filters.references.families import composite, counting, on_colour
from tests.filters.references.maths import (
    box,
    decode,
    encode,
    enlarged,
    light_of,
    luma,
    luma_levels,
    oklab,
    smoothstep,
    white_level,
)


@on_colour
def exposure(values, filter, depth):
    return encode(decode(values) * 2**filter.stops)


@on_colour
def brightness_contrast(values, filter, depth):
    return (values - 0.5) * 4**filter.contrast + 0.5 + filter.brightness


@on_colour
def levels(values, filter, depth):
    if filter.black == filter.white:
        return (values > filter.black).astype(float)
    return np.clip((values - filter.black) / (filter.white - filter.black), 0, 1) ** (
        1 / filter.gamma
    )


@on_colour
def curves(values, filter, depth):
    x, y = np.array(filter.points).T
    mapped = interpolate.PchipInterpolator(x, y)(np.clip(values, x[0], x[-1]))
    if filter.channel == "rgb":
        return mapped
    if filter.channel == "luminance":
        own = luma(values)
        wanted = interpolate.PchipInterpolator(x, y)(np.clip(own, x[0], x[-1]))
        grey = np.minimum(y[0], wanted) * np.interp(own, [0, 0.1], [1, 0])
        return grey + (wanted - grey) * np.divide(values, own, np.ones_like(values), where=own > 0)
    return np.where(np.array(["red", "green", "blue"]) == filter.channel, mapped, values)


def _sigmoid(light, contrast):
    def curve(level):
        return level**contrast / (level**contrast + 0.18**contrast * (1 / 0.18 - 1))

    top = np.maximum(light.max(axis=2), 1e-9)
    ratio = 0.05 + 0.9 * light.min(axis=2) / top
    kept = np.minimum((1 - curve(ratio * top) / curve(top)) / (1 - ratio), 0.975 + ratio / 2)
    kept = np.where(kept < 1, 1.7 * kept - 0.7 * kept**2, kept)
    lightness, colour = oklab(light / top[..., None])
    faded = np.maximum(light_of(1 + (lightness - 1) * kept, colour * kept), 0)
    return (faded * (curve(top) / (faded.max(axis=2) + 1e-9))[..., None])[..., : light.shape[2]]


@composite
def tone(values, alpha, filter):
    light = decode(values)
    own = np.log2(np.clip(luma(light), 2.0**-14, 2.0**6))
    tents = np.maximum(1 - np.abs(2 * (own + 14) - np.arange(42)), 0)
    cell = max(8, math.ceil(max(own.shape) / 48))
    counts = tents * alpha
    for axis in 0, 1:
        counts = np.add.reduceat(counts, range(0, own.shape[axis], cell), axis)
        counts = ndimage.correlate1d(counts, [1, 4, 6, 4, 1], axis, mode="nearest")
    apart = np.subtract.outer(range(42), range(42))
    pull = np.sign(apart) * np.interp(abs(apart), range(7), [0, 0.5, 0.55, 0.42, 0.28, 0.14, 0])
    pulls = counts @ pull / (counts.sum(axis=2, keepdims=True) + 1e-6)
    base = own + (enlarged(pulls, cell, own.shape) * tents).sum(axis=2, keepdims=True)
    bright = np.clip(base + 3.6, 0, 3) ** 2 / 6 + np.maximum(base + 0.6, 0)
    gain = 0.6 * filter.highlights * bright + 2 * filter.shadows * smoothstep(base, -0.2, -7)
    whites, blacks = smoothstep(own + gain, -3, 1), 1.5 * smoothstep(own + gain, -3.5, -10)
    return encode(light * 2 ** (gain + filter.whites * whites + filter.blacks * blacks))


@composite
def dehaze(values, alpha, filter):
    small = seen = values * alpha
    factor = math.ceil(max(values.shape[:2]) / 400)
    for axis in 0, 1:
        cells = np.split(small, range(factor, small.shape[axis], factor), axis)
        small = np.stack([cell.mean(axis) for cell in cells], axis)
    dark = np.maximum(ndimage.minimum_filter(small.min(axis=2), 9, mode="nearest"), 0.05)
    weights = ((dark / (1 + dark)) ** 24).ravel()
    air = np.maximum(np.average(small.reshape(len(weights), -1), 0, weights), 0.01)
    haze = ndimage.grey_opening((small / air).min(axis=2).clip(0, 1), 9, mode="nearest")[..., None]
    guide, fine = (
        np.minimum((each / air).mean(axis=2, keepdims=True), 2) for each in (small, seen)
    )
    slope = box(guide * haze, 10) - box(guide, 10) * box(haze, 10)
    slope /= box(guide**2, 10) - box(guide, 10) ** 2 + 1e-3
    offset = box(haze, 10) - slope * box(guide, 10)
    slope, offset = (enlarged(box(each, 10), factor, values.shape) for each in (slope, offset))
    passed = np.maximum(1 - 0.9 * filter.amount * (slope * fine + offset).clip(0, 1), 0.2)
    return (values - air * (1 - passed)) / passed


@on_colour
def tone_map(values, filter, depth):
    light = decode(values)
    if filter.operator == "camera":
        steeper = 0.18 * (light / 0.18) ** filter.contrast
        return encode(steeper / np.sqrt(steeper**2 + 1 - 0.18**2))
    if filter.operator == "sigmoid":
        return encode(_sigmoid(light, filter.contrast))
    aces = np.polyval([2.51, 0.03, 0], light) / np.polyval([2.43, 0.59, 0.14], light)
    return encode(light / (1 + light) if filter.operator == "reinhard" else np.minimum(aces, 1))


@counting
def auto_levels(values, filter, depth, visible):
    ordered = np.sort(values[visible], axis=None)
    skipped = math.floor(round(ordered.size * filter.clip / 100, 6))
    low, high = ordered[skipped], ordered[-1 - skipped]
    return np.clip((values - low) / (high - low), 0, 1) if high > low else values


def _with_luma(values, new_levels, depth):
    return values - luma(values) + new_levels[..., None] / white_level(depth)


@counting
def equalize(values, filter, depth, visible):
    """A level becomes its rank among the pixels that are above the darkest level."""
    own = luma_levels(values, depth)
    ordered = np.sort(own[visible])
    lighter = ordered[ordered > ordered[0]]
    if not lighter.size:
        return _with_luma(values, own, depth)
    ranks = np.searchsorted(lighter, own, "right")
    return _with_luma(values, np.rint(ranks * white_level(depth) / lighter.size), depth)


def _limited_ranks(tile, asked, clip_limit, bins):
    """The share of a tile at or below each asked level, once its histogram is clipped.

    The excess goes to all bins alike, and its remainder to bins at equal distances from the first.
    """
    limit = max(int(clip_limit * tile.size / bins), 1) if clip_limit else tile.size
    present, counts = np.unique(tile, return_counts=True)
    kept = np.repeat(present, np.minimum(counts, limit))
    to_each, remainder = divmod(tile.size - kept.size, bins)
    favoured = np.arange(remainder) * (bins // max(remainder, 1))
    ranks = np.searchsorted(np.sort(np.append(kept, favoured)), asked, "right")
    return (ranks + to_each * (asked + 1)) / tile.size


@counting
def clahe(values, filter, depth, visible):
    """OpenCV's algorithm, but for its rounding of each tile's table and of their blend."""
    own, tiles, white = luma_levels(values, depth) * visible, filter.tiles, white_level(depth)
    divides = all(side % tiles == 0 for side in own.shape)
    growth = [(0, 0 if divides else tiles - side % tiles) for side in own.shape]
    grown = np.pad(own, growth, "reflect")
    height, width = (side // tiles for side in grown.shape)
    regions = grown.reshape(tiles, height, tiles, width)

    def shares(side, tile_side):
        place = np.clip(np.arange(side) / tile_side - 0.5, 0, tiles - 1)
        return np.maximum(1 - np.abs(place - np.arange(tiles)[:, None]), 0)

    down, across = shares(own.shape[0], height), shares(own.shape[1], width)
    result = np.zeros(own.shape)
    for row, column in np.ndindex(tiles, tiles):
        near = np.ix_(down[row] > 0, across[column] > 0)
        ranks = _limited_ranks(regions[row, :, column], own[near], filter.clip_limit, white + 1)
        result[near] += ranks * down[row][near[0]] * across[column][near[1]]
    return _with_luma(values, result * white, depth)
