"""The Blur menu."""

import math

import numpy as np
from scipy import signal

from tests.filters.references.families import averaging
from tests.filters.references.maths import box, gaussian, padded, shifted


@averaging
def gaussian_blur(values, filter, depth):
    return gaussian(values, filter.sigma)


@averaging
def box_blur(values, filter, depth):
    return box(values, filter.radius)


@averaging
def lens_blur(values, filter, depth):
    radius = filter.radius
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = (x * x + y * y <= radius * radius)[..., None]
    return signal.fftconvolve(padded(values, radius), disc / disc.sum(), "valid", axes=(0, 1))


@averaging
def motion_blur(values, filter, depth):
    """Samples the line once in each column that it crosses, or each row if it is steep."""
    right, down = math.cos(math.radians(filter.angle)), -math.sin(math.radians(filter.angle))
    if steep := abs(down) > abs(right):
        values, right, down = values.swapaxes(0, 1), down, right
    span, result = max(filter.length * abs(right), 1), 0
    for column in range(-round(span / 2), round(span / 2) + 1):
        crossed = min(column + 0.5, span / 2) - max(column - 0.5, -span / 2)
        row, part = divmod(column * down / right, 1)
        above, below = (shifted(values, int(row) + step, column) for step in (0, 1))
        result += (above + (below - above) * part) * (crossed / span)
    return result.swapaxes(0, 1) if steep else result


@averaging
def pixelate(values, filter, depth):
    result, size = np.empty_like(values), filter.size
    for top in range(0, values.shape[0], size):
        for left in range(0, values.shape[1], size):
            block = np.s_[top : top + size, left : left + size]
            result[block] = values[block].mean(axis=(0, 1))
    return result
