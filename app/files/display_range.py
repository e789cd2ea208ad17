"""Finding the values to show, for data that would look blank or blown over its type's range."""

import math

import numpy as np

from culens.files.channels import colour_of
from culens.model.samples import (
    Array,
    ValueRange,
    full_range,
    holds_counts,
    is_no_data,
    type_limits,
)

_SAMPLED_PIXELS = 1_000_000


def find_display_range(pixels: Array, *, linear: bool = False) -> ValueRange | None:
    """The part of 0…1 (or beyond it) that the data fills, or None if it is visible as it is."""
    if pixels.dtype in (np.uint8, np.bool_):
        return None
    colour = colour_of(pixels)
    step = math.ceil(math.sqrt(colour.shape[0] * colour.shape[1] / _SAMPLED_PIXELS))
    sample = colour[::step, ::step].astype(np.float64)
    sample = sample[np.isfinite(sample) & ~is_no_data(sample)]
    if pixels.dtype.kind in "iu" and pixels.itemsize > 2:  # their limits mark dead pixels
        sample = sample[~np.isin(sample, [end for end in type_limits(pixels.dtype) if end])]
    if sample.size == 0:
        return None
    black, white = full_range(pixels.dtype)
    least, low, high, most = np.percentile(sample, [0, 0.1, 99.9, 100]).tolist()
    # Hot pixels and fill values must not decide, unless they are all that there is to see.
    if low == high or high - low > (most - least) / 8:
        low, high = least, most
    is_counted = holds_counts(pixels.dtype)
    if low == high and is_counted:
        low, high = min(low, 0), max(high, 0)
    if low == high:
        return None
    low, high = ((value - black) / (white - black) for value in (low, high))
    if linear:
        return (0.0, high) if low >= 1 or 0 < high < 1 / 1000 else None
    is_grey = colour.shape[2] == 1
    if is_counted:
        hidden = high - low < 1 / 4 or least < black or most > white
    elif pixels.dtype.kind == "i":
        hidden = high - low < 1 / 4
    elif pixels.dtype.kind == "u":
        # 14 bits in 16 for instruments; colour has to be darker than any night photograph.
        hidden = high < (1 / 4 if is_grey else 1 / 16)
    else:
        # Sharpening overshoots, and that is still a picture in 0…1.
        outside = float(np.mean((sample < -0.1) | (sample > 1.1)))
        hidden = high < 1 / 16 or outside > 0.1 or high > 8
    return (low, high) if hidden and low < high else None
