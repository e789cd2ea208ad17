"""The Denoise menu."""

import math

import numpy as np
from scipy import ndimage

from tests.filters.references.families import averaging, colour_of, on_colour
from tests.filters.references.maths import box, padded


@on_colour
def median(values, filter, depth):
    radius = filter.radius
    if radius <= 10:
        return ndimage.median_filter(values, 2 * radius + 1, mode="nearest", axes=(0, 1))
    # SciPy's table of border offsets grows with the fourth power of the radius.
    around = padded(values.astype("f4"), radius)
    windows = np.lib.stride_tricks.sliding_window_view(around, (2 * radius + 1,) * 2, (0, 1))
    middle = (2 * radius + 1) ** 2 // 2
    rows = [np.partition(row.reshape(*row.shape[:2], -1), middle)[..., middle] for row in windows]
    return np.array(rows, float)


def _planes(values):
    """Channels first, because NumPy is slow along a short last axis."""
    return np.ascontiguousarray(values.transpose(2, 0, 1))


def _neighbours(values, radius):
    """For each offset within a square, its length and the planes moved by it."""
    around, (height, width) = _planes(padded(values, radius)), values.shape[:2]
    for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
        yield math.hypot(y - radius, x - radius), around[:, y : y + height, x : x + width]


@averaging
def bilateral(values, filter, depth):
    own, sums, total = _planes(colour_of(values)), 0, 0
    for reach, other in _neighbours(values, filter.radius):
        if reach <= filter.radius:
            unlike = np.abs(other[: len(own)] - own).sum(axis=0) / filter.sigma_color
            weight = _faded((unlike**2 + (reach / (filter.radius / 2)) ** 2) / 2)
            sums += other * weight
            total += weight
    return (sums / total).transpose(1, 2, 0)


def _faded(exponent):
    """Stops far below what shows, because exp is slow where it underflows."""
    return np.exp(-np.minimum(exponent, 100))


@averaging
def guided(values, filter, depth):
    mean = box(values, filter.radius)
    variance = box(values * values, filter.radius) - mean * mean
    slope = variance / (variance + filter.epsilon)
    return box(slope, filter.radius) * values + box(mean - slope * mean, filter.radius)


@averaging
def nl_means(values, filter, depth):
    patch = filter.patch_radius
    around, inner = padded(values, patch), np.s_[..., patch:-patch, patch:-patch]
    own, sums, total = _planes(colour_of(around)), 0, 0
    for _, other in _neighbours(around, filter.search_radius):
        squares = ((other[: len(own)] - own) ** 2).mean(axis=0)
        weight = _faded(ndimage.uniform_filter(squares, 2 * patch + 1)[inner] / filter.strength**2)
        sums += other[inner] * weight
        total += weight
    return (sums / total).transpose(1, 2, 0)
