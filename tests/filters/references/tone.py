"""The Tone menu."""

import math

import numpy as np
from scipy import interpolate

from tests.filters.references.families import counting, on_colour
from tests.filters.references.maths import decode, encode, luma, luma_levels, white_level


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
    return np.where(np.array(["red", "green", "blue"]) == filter.channel, mapped, values)


@on_colour
def tone_map(values, filter, depth):
    light = decode(values)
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
