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
    return isinstance(image.pixels, np.ma.MaskedArray) or not (
        no_data is None or math.isnan(no_data)
    )


def declared_missing(pixels: Array, image: Image) -> Array:
    """For (height, width, channels) of an image's pixels, where its mask or its number lies."""
    found, no_data = np.ma.getmaskarray(pixels), image._metadata.no_data
    if no_data is None:
        return found
    is_equal = np.asarray(pixels) == pixels.dtype.type(no_data)
    colours = pixels.shape[2] - (image.alpha and pixels.shape[2] % 2 == 0)
    is_equal[..., colours:] = False
    if _marks_whole_pixels(pixels):
        is_equal &= is_equal[..., :3].all(axis=2, keepdims=True)
    return np.asarray(found | is_equal)


def marked(pixels: Array, is_missing: Array, image: Image) -> Array:
    """New (height, width, channels), with missing values marked as the image marks them."""
    if (no_data := image._metadata.no_data) is not None:
        if pixels.dtype.kind in "iu":
            # A valid value that has come to equal it would go missing, so it moves by one.
            beside = no_data + (1 if no_data < type_limits(pixels.dtype)[1] else -1)
            pixels[declared_missing(pixels, image)] = beside
        pixels[is_missing] = no_data
    if isinstance(own := image.pixels, np.ma.MaskedArray):
        return masked_like(own, pixels, is_missing)
    return pixels


def masked_like(own: "np.ma.MaskedArray[Any, Any]", pixels: Array, mask: Array) -> Array:
    return np.ma.MaskedArray(pixels, mask, fill_value=own.fill_value)


def _marks_whole_pixels(pixels: Array) -> bool:
    """In a photograph that declares 0, pure red is a colour."""
    return pixels.dtype.kind == "u" and pixels.shape[2] >= 3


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
