"""An array's colour and alpha channels, and bringing stored pixels into their usual form."""

import numpy as np

from culens.model.samples import Array, from_unit, to_unit


def colour_count(pixels: Array) -> int:
    return 3 if pixels.shape[2:] >= (3,) else 1


def colour_of(pixels: Array) -> Array:
    """A view of the grey or RGB channels, with a channel axis."""
    return np.atleast_3d(pixels)[..., : colour_count(pixels)]


def has_alpha(pixels: Array) -> bool:
    return pixels.ndim == 3 and pixels.shape[2] in (2, 4)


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


def upright(pixels: Array, orientation: int) -> Array:
    """From an orientation as EXIF numbers it."""
    if orientation not in range(2, 9):
        return pixels
    # A pixel as one item moves several times faster than its samples one by one.
    samples = np.ascontiguousarray(np.atleast_3d(pixels))
    items = samples.view(f"V{samples.strides[1]}")
    if orientation >= 5:
        items = items.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return items[::down, ::across].copy().view(pixels.dtype)
