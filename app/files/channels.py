"""Which of an array's channels are colour, and which is alpha."""

import numpy as np

from culens.samples import Array


def colour_count(pixels: Array) -> int:
    return 3 if np.atleast_3d(pixels).shape[2] >= 3 else 1


def colour_of(pixels: Array) -> Array:
    """A view of the grey or RGB channels, with a channel axis."""
    return np.atleast_3d(pixels)[..., : colour_count(pixels)]


def has_alpha(pixels: Array) -> bool:
    return pixels.ndim == 3 and pixels.shape[2] in (2, 4)
