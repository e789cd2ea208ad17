"""Finding the values to show, for data that would look blank or blown over its type's range."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from culens.files.channels import colour_of, interleaved
from culens.model.errors import FileError
from culens.model.image import Image
from culens.model.missing import declared_missing, declares_missing
from culens.model.samples import (
    Array,
    ValueRange,
    full_range,
    holds_counts,
    is_no_data,
    to_unit,
    type_limits,
)

_SAMPLED_PIXELS = 1_000_000
# Of a file's frames, so many are read for their common range.
_MOST_FRAMES, _MOST_READ_PIXELS = 64, 32_000_000


def find_display_range(pixels: Array, *, linear: bool = False) -> ValueRange | None:
    """The part of 0…1 (or beyond it) that the data fills, or None if it is visible as it is."""
    if pixels.dtype in (np.uint8, np.bool_):
        return None
    colour = _sampled(pixels, _SAMPLED_PIXELS)
    if _is_plainly_visible(colour, linear):
        return None
    sample = colour.astype(np.float64)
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


def _is_plainly_visible(colour: Array, linear: bool) -> bool:
    """A quick proof, which holds for most pictures, that the percentiles would give no range."""
    if colour.dtype == np.uint16 or (linear and colour.dtype.kind == "f"):
        # It is enough that over a thousandth of the values are well lit.
        some = to_unit(colour[::16])
        least = 1 / 500 if linear else 1 / 3.9 if colour.shape[2] == 1 else 1 / 15
        return bool(np.count_nonzero((some > least) & (some < 0.99)) > 2 + colour.size / 500)
    if colour.dtype.kind != "f" or not colour.size:
        return False
    values = interleaved(np.moveaxis(colour, 2, 0))
    is_within = float(values.min()) >= -0.1 and float(values.max()) <= 1.1
    return bool(is_within and np.count_nonzero(values >= 1 / 16) > 2 + colour.size / 500)


def common_range(like: Image, count: int, read: Callable[[int], Image]) -> ValueRange | None:
    """One for all the frames of that kind, so that they stay comparable and do not flicker."""
    fitting = _MOST_READ_PIXELS // math.prod(like.pixels.shape[:2])
    wanted, samples = min(count, _MOST_FRAMES, max(fitting, 3)), list[Array]()
    for index in np.linspace(0, count - 1, wanted).round().astype(int).tolist():
        with suppress(FileError):  # it is reported when that frame is asked for
            if kind_of(frame := read(index)) == kind_of(like):
                sample = valid_sample(frame, _SAMPLED_PIXELS // wanted)
                if not samples and _is_picture(sample, like.linear):
                    return None  # which spares an ordinary film the reading
                samples.append(np.array(sample).reshape(-1, 1, sample.shape[2]))
    pixels = np.concatenate(samples) if samples else like.pixels
    return find_display_range(pixels, linear=like.linear)


def _is_picture(sample: Array, linear: bool) -> bool:
    """Whether it is visible as it is, and no further frame can change that."""
    is_bounded = linear or sample.dtype == np.uint16
    is_blank = sample.min() == sample.max()
    return is_bounded and not is_blank and find_display_range(sample, linear=linear) is None


def kind_of(image: Image) -> tuple[object, ...]:
    return image.pixels.dtype, image.pixels.shape[2:], image.linear


def valid_sample(image: Image, most: int = _SAMPLED_PIXELS) -> Array:
    """About so many of its colours, less those that it declares missing."""
    sample = _sampled(image.pixels, most)
    if not declares_missing(image):
        return sample
    is_valid = ~declared_missing(sample, image).any(axis=2)
    return np.asarray(sample)[is_valid][:, None] if is_valid.any() else np.zeros_like(sample)


def _sampled(pixels: Array, most: int) -> Array:
    step = math.ceil(math.sqrt(pixels.shape[0] * pixels.shape[1] / most))
    return colour_of(pixels)[::step, ::step]
