"""The types that samples are stored in, and the one way to move between them."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from culens.model.colour import Floats

Array = NDArray[Any]
DType = np.dtype[Any]
ValueRange = tuple[float, float]

UINT8: DType = np.dtype(np.uint8)
UINT16: DType = np.dtype(np.uint16)
FLOAT32: DType = np.dtype(np.float32)
NATIVE_TYPES = (UINT8, UINT16, FLOAT32)

# Nobody scales a picture to int32, int64 or uint64. They hold counts and labels, which float32
# would round away over the type's range. A power of two divides them exactly, and this one makes
# them behave as they do in uint16.
COUNT_RANGE = 0.0, 2.0**16

# What instruments and maps write where they have no value. no_data.cuh has the same.
_FILL_VALUES = np.array([-999, -9999, -32767, -32768, -99999, 1e20], np.float32)
_LEAST_HUGE = 1e30
LEAST_FILL = 999  # no smaller size is such a value


def clamped(values: Array, low: float, high: float, out: Array | None = None) -> Array:
    """Unlike `clip`, it turns NaN into `low`."""
    raised = np.fmax(values, low, out=out)
    result: Array = np.fmin(raised, high, out=out)
    return result


def is_no_data(values: Array) -> Array:
    """Of floats. NaN and infinity are not meant: filters have a rule of their own for them."""
    with np.errstate(over="ignore"):
        size, rounded = np.abs(values), values.astype(np.float32, copy=False)
    return np.asarray(
        np.isin(rounded, _FILL_VALUES) | (size >= np.float32(_LEAST_HUGE)) & (size < np.inf)
    )


@functools.cache
def full_range(dtype: DType) -> ValueRange:
    """The values that mean black and white in a type, unless an image says otherwise."""
    return COUNT_RANGE if holds_counts(dtype) else type_limits(dtype)


@functools.cache
def holds_counts(dtype: DType) -> bool:
    return dtype.name in ("int32", "int64", "uint64")


@functools.cache
def type_limits(dtype: DType) -> ValueRange:
    """The least and the greatest integer of a type. Other types give 0 and 1."""
    if dtype.kind in "bf":
        return 0.0, 1.0
    limits = np.iinfo(dtype.name)
    return float(limits.min), float(limits.max)


def can_hold(dtype: DType, value: float) -> bool:
    """Floats hold any value, if only roughly. Past 2^53 a float no longer names one integer."""
    low, high = type_limits(dtype)
    return dtype.kind == "f" or (value % 1 == 0 and low <= value <= min(high, 2**53))


def to_unit(pixels: Array, value_range: ValueRange | None = None) -> Floats:
    """Samples as float32, with their range mapped to 0…1. May return its input."""
    low, high = value_range or full_range(pixels.dtype)
    if (low, high) == (0, 1):
        return pixels.astype(np.float32, copy=False)
    if low == 0:
        # Kernels multiply by the same reciprocal, so both engines start from the same floats.
        scaled: Floats = np.multiply(pixels, np.float32(1 / high), dtype=np.float32)
        return scaled
    with np.errstate(over="ignore"):  # a no-data value may become infinite
        shifted: Floats = ((pixels.astype(np.float64) - low) / (high - low)).astype(np.float32)
    return shifted


def from_unit(values: Floats, dtype: DTypeLike, value_range: ValueRange | None = None) -> Array:
    """The inverse of `to_unit`. Integers are rounded to nearest and clipped, with NaN as black."""
    dtype = np.dtype(dtype)
    low, high = value_range or full_range(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype.kind == "f":
            scaled = values if (low, high) == (0, 1) else values * np.float64(high - low) + low
            return scaled.astype(dtype, copy=False)
        if low == 0 and dtype.itemsize <= 2:
            scaled = values * np.float32(high)
        else:
            scaled = np.multiply(values, high - low, dtype=np.float64) + low
            scaled[np.isnan(scaled)] = low
        smallest, largest = type_limits(dtype)
        clamped(scaled, smallest, math.nextafter(largest, 0), out=scaled)
        return np.rint(scaled, out=scaled).astype(dtype)
