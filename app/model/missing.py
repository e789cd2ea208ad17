"""Which of an image's values are missing, and whether its last channel can be alpha."""

import math
from typing import Any

import numpy as np

from culens.model.image import Image
from culens.model.samples import Array, type_limits

ALPHA_ROUNDING = 1e-3  # a half float's step above 1
_MOST_RINGING = 0.3  # Lanczos overshoots a corner by a little less


def declares_missing(image: Image) -> bool:
    """Whether a mask or a number marks missing values, where NaN would mark itself."""
    no_data = image._metadata.no_data
    has_number = no_data is not None and not math.isnan(no_data)
    return has_number or has_mask(image.pixels)


def has_mask(pixels: Array) -> bool:
    """A plain array spares loading `numpy.ma`."""
    return type(pixels) is not np.ndarray and isinstance(pixels, np.ma.MaskedArray)


def declared_missing(pixels: Array, image: Image) -> Array:
    """For (height, width, channels) of an image's pixels, where its mask or its number lies."""
    found, no_data = np.ma.getmaskarray(pixels), image._metadata.no_data
    if no_data is None:
        return found
    return np.asarray(found | _equal_to(np.asarray(pixels), no_data, image.alpha))


def _equal_to(pixels: Array, no_data: float, alpha: bool) -> Array:
    is_equal: Array = pixels == pixels.dtype.type(no_data)
    if alpha and pixels.shape[2] % 2 == 0:
        is_equal[..., -1] = False
    if pixels.dtype.kind == "u" and pixels.shape[2] >= 3:
        # In a photograph that declares 0, pure red is a colour.
        is_equal[..., :3] = is_equal[..., :3].all(axis=2, keepdims=True)
    return is_equal


def mark(pixels: Array, is_missing: Array, no_data: float, alpha: bool) -> None:
    """In place. A valid integer that has come to equal `no_data` moves by one, to stay valid."""
    if pixels.dtype.kind in "iu":
        beside = int(no_data) + (1 if no_data < type_limits(pixels.dtype)[1] else -1)
        pixels[_equal_to(pixels, no_data, alpha)] = beside
    pixels[is_missing] = no_data


def marked(pixels: Array, is_missing: Array, image: Image) -> Array:
    """New (height, width, channels), with missing values marked as the image marks them."""
    if (no_data := image._metadata.no_data) is not None:
        mark(pixels, is_missing, no_data, image.alpha)
    if isinstance(own := image.pixels, np.ma.MaskedArray):
        return masked_like(own, pixels, is_missing)
    return pixels


def with_nan(pixels: Array, image: Image) -> Array:
    """Some of an image's pixels in their own units, as floats if some are declared missing."""
    if not declares_missing(image):
        return pixels
    pixels = np.atleast_3d(pixels)
    return np.where(declared_missing(pixels, image), np.nan, np.asarray(pixels))


def masked_like(own: "np.ma.MaskedArray[Any, Any]", pixels: Array, mask: Array) -> Array:
    return np.ma.MaskedArray(pixels, mask, fill_value=own.fill_value)


def last_is_data(pixels: Array, is_named_alpha: bool = False) -> bool:
    """Whether a second or fourth channel strays outside 0…1.

    Resampling makes a matte ring at its edges. So a channel that a file names alpha may overshoot
    by that much, if it is mostly clear or opaque.
    """
    if pixels.dtype.kind != "f" or pixels.shape[2:] not in ((2,), (4,)):
        return False
    last = np.ma.filled(pixels[..., -1], np.nan)
    excess = max(-np.fmin.reduce(last, None), np.fmax.reduce(last, None) - 1)
    if is_named_alpha and ALPHA_ROUNDING < excess <= _MOST_RINGING:
        return bool((np.abs(np.abs(last - 0.5) - 0.5) < 0.01).mean() < 0.5)
    return bool(excess > ALPHA_ROUNDING)
