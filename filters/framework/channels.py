"""Alpha, grey and non-finite values on the CPU. Arrays are (height, width, channels)."""

import math

import cv2
import numpy as np

from culens.filters.framework.strips import in_strips
from culens.filters.framework.traits import Traits
from culens.model.colour import Floats
from culens.model.samples import (
    FLOAT32,
    LEAST_FILL,
    UINT8,
    Array,
    DType,
    from_unit,
    is_no_data,
    to_unit,
)

LEAST_ALPHA = 1e-6  # as in pixels.cuh
_LARGEST_SUM = 2**31 // 256  # unlike a maximum, a sum never overlooks NaN


def with_channel_axis(pixels: Array) -> Array:
    """OpenCV drops the axis of a single channel."""
    return pixels if pixels.ndim == 3 else pixels[..., None]


def converted(pixels: Array, dtype: DType) -> Array:
    if pixels.dtype == dtype:
        return pixels
    return in_strips(lambda strip: converted_at_once(strip, dtype), pixels)


def converted_at_once(pixels: Array, dtype: DType) -> Array:
    """For a part of an image that is small enough for the cache."""
    if (pixels.dtype, dtype) == (FLOAT32, UINT8):
        return _as_bytes(pixels)
    return from_unit(to_unit(pixels), dtype)


def _as_bytes(values: Floats) -> Array:
    """As `from_unit`, in one pass. OpenCV itself clips only what fits an int."""
    flat: Array = values.reshape(len(values), -1)
    if not cv2.norm(flat, cv2.NORM_L1) < _LARGEST_SUM:
        flat = cv2.patchNaNs(flat.clip(0, 1))
    return cv2.addWeighted(flat, 255, flat, 0, 0, dtype=cv2.CV_8U).reshape(values.shape)


def is_finite(pixels: Array) -> bool:
    # A sum is quicker and needs no memory, but it can overflow.
    is_plain = pixels.dtype == FLOAT32 and pixels.flags.c_contiguous
    return bool(
        (is_plain and math.isfinite(sum(cv2.sumElems(pixels)))) or np.isfinite(pixels).all()
    )


def missing_in(pixels: Array) -> str:
    """As `Traits.missing`. An overflowed highlight must stay bright when it is resampled."""
    if is_finite(pixels):
        return ""
    return "inf" if pixels.min() > -np.inf else "nan"


def finite(pixels: Array, is_searched: bool = False) -> Floats:
    """Values 0…1 as filters that read neighbours take them."""
    if is_searched or pixels.dtype.kind != "f" or np.isfinite(cv2.sumElems(pixels)).all():
        return to_unit(pixels)
    cleaned: Floats = np.nan_to_num(pixels, nan=0, posinf=1, neginf=0)
    return cleaned


def is_within(values: Array, low: float = 0, high: float = 1) -> bool:
    """Asking is quicker than the sums for what lies beyond, which most pictures do not need."""
    return bool(low <= values.min() and values.max() <= high)


def missing(pixels: Array, traits: Traits) -> Array | None:
    """Which pixels mark missing data, or None where none does."""
    if traits.depth != FLOAT32 or not (np.abs(pixels) >= LEAST_FILL).any():
        return None
    marks: Array = is_no_data(pixels[..., : traits.colours]).any(axis=2)
    return marks if marks.any() else None


def at_source_depth(pixels: Array, traits: Traits) -> Array:
    if traits.depth.kind == "f":
        return finite(pixels, traits.is_searched)
    return converted(pixels, traits.depth)


def colour_of(pixels: Array, traits: Traits) -> Array:
    return np.ascontiguousarray(pixels[..., : traits.colours])


def with_alpha_of(original: Array, colour: Array, traits: Traits) -> Array:
    if not traits.alpha:
        return colour
    if colour.dtype != original.dtype:
        return np.concatenate([to_unit(colour), to_unit(original[..., -1:])], axis=2)
    return np.concatenate([colour, original[..., -1:]], axis=2)


def as_rgb(pixels: Array) -> Array:
    """Grey as three equal channels, with its alpha if it has one."""
    return pixels if pixels.shape[2] > 2 else pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]]


def widened(plane: Array, count: int) -> Array:
    """A new array of so many equal channels. NumPy is slow to broadcast along so short an axis."""
    return with_channel_axis(cv2.merge([plane] * count))


def brightness_of(pixels: Array, is_linear: bool = False) -> Array:
    """One plane in which to find motion, as in flow.cu. Of linear light it takes the root."""
    planes = cv2.split(finite(pixels))
    plane = planes[0] if len(planes) < 3 else (planes[0] + planes[1] + planes[2]) * (1 / 3)
    plane = (plane * planes[-1] if len(planes) % 2 == 0 else plane).clip(-100, 100)
    return np.asarray(np.sqrt(np.maximum(plane, 0) + 1e-3) if is_linear else plane)


def weighted(values: Floats, traits: Traits) -> Floats:
    if not traits.alpha:
        return values
    result: Floats = values * values[..., -1:]
    result[..., -1] = values[..., -1]
    return result


def unweighted(values: Floats, traits: Traits) -> Floats:
    if not traits.alpha:
        return values
    alpha = values[..., -1:]
    is_seen = np.abs(alpha) > LEAST_ALPHA
    result: Floats = np.divide(values, alpha, out=np.zeros_like(values), where=is_seen)
    result[..., -1:] = alpha
    return result


def light_of(values: Floats) -> Floats:
    """What pixels add to those behind them, in a picture where colour counts even without alpha."""
    alpha = values[..., -1:]
    return np.asarray(values[..., :-1] * np.where(alpha == 0, 1, alpha))


def of_light(light: Array, alpha: Array) -> Floats:
    is_seen = np.abs(alpha) > LEAST_ALPHA
    return np.concatenate([light / np.where(is_seen, alpha, 1), alpha * is_seen], axis=2)


def padded(pixels: Array, margin: int) -> Array:
    wider = cv2.copyMakeBorder(pixels, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    return with_channel_axis(wider)


def transformed(colours: Array, matrix: Array) -> Array:
    """Three channels times a matrix, rounded alike wherever a pixel lies."""
    result = cv2.transform(colours := np.ascontiguousarray(colours), matrix)
    # OpenCV takes another way for the pixels after its last whole vector.
    last = colours.reshape(1, -1, 3)[:, -64:]
    again = cv2.transform(cv2.copyMakeBorder(last, 0, 0, 0, 64, cv2.BORDER_CONSTANT), matrix)
    result.reshape(1, -1, 3)[:, -64:] = again[:, :-64]
    return result
