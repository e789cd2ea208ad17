"""Keeps a huge value from spoiling the sums that it is no part of.

Running sums and Fourier transforms spread a value's rounding error far beyond a filter's reach.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np

from culens.model.samples import Array

LARGEST_SQUARE = 1e30  # as in pixels.cuh; a window full of these still has a finite sum
_LEAST_EXPONENT = -60


def squares(values: Array) -> Array:
    squared: Array = values * values
    return np.minimum(squared, np.float32(LARGEST_SQUARE), out=squared)


def per_span(span: float) -> float:
    """The factor that stretches a span of values over 0…1. It is finite even for an empty one."""
    return 1 / span if abs(span) > 1e-30 else 1e30


def faded(exponents: Array) -> Array:
    """Weights of e to these powers, and 0 for the faintest. Denormal ones would be slow."""
    weights: Array = exponents.clip(_LEAST_EXPONENT, 0)
    np.exp(weights, out=weights)
    weights *= exponents > _LEAST_EXPONENT
    return weights


def in_bands(
    weighted_sum: Callable[[Array], Array],
    count: Callable[[Array], Array],
    values: Array,
    ratio: float,
) -> Array:
    """Sums values of each order of magnitude apart, and adds each sum only where it has a term.

    `count` gives the plain sum over the same neighbours. `ratio` is a band's width, and what
    `weighted_sum` can take at once.
    """
    if values.dtype.kind != "f" or not ratio < (peak := cv2.norm(values, cv2.NORM_INF)) < np.inf:
        return weighted_sum(values)
    # The bands do not follow the peak, which is another in a tile.
    scale = np.float32(ratio ** (math.ceil(math.log2(peak) / math.log2(ratio)) - 1))
    is_large = np.abs(values) > scale
    large = weighted_sum(np.where(is_large, values / scale, 0)) * scale
    rest = in_bands(weighted_sum, count, np.where(is_large, 0, values), ratio)
    return np.where(count(is_large.astype(np.float32)) > 0.5, rest + large, rest)
