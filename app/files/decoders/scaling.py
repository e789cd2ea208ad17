"""Brings stored samples to their type's whole range, with straight alpha."""

import numpy as np

from culens.model.samples import Array, from_unit, to_unit


def fill_range(pixels: Array, bits: int) -> Array:
    """Scales unsigned samples of fewer bits than their type has to the type's whole range."""
    if pixels.dtype.kind != "u" or bits >= 8 * pixels.itemsize:
        return pixels
    return stretch(pixels, 2**bits - 1)


def stretch(pixels: Array, white: int) -> Array:
    return from_unit(to_unit(pixels, (0, white)), pixels.dtype)


def unpremultiply(pixels: Array) -> Array:
    """Divides colour by alpha. Where alpha is 0 the colour stays: in EXR it is emitted light."""
    values = np.array(to_unit(pixels))
    colour, alpha = values[..., :-1], values[..., -1:]
    with np.errstate(over="ignore", invalid="ignore"):
        np.divide(colour, alpha, out=colour, where=alpha != 0)
    return from_unit(values, pixels.dtype)
