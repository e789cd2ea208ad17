"""Missing values on their way into a file."""

import math

import numpy as np

from culens.files.formats import TIFF, Format
from culens.model.image import Image
from culens.model.missing import declared_missing, mark
from culens.model.samples import Array, type_limits


def with_no_data(samples: Array, image: Image, file_format: Format) -> tuple[Array, float | None]:
    """An image's converted samples with its missing values marked, and the value that marks them.

    That is the image's own, where the type is the same. Only TIFF can declare one.
    """
    pixels, no_data = np.atleast_3d(image.pixels), image._metadata.no_data
    is_float = samples.dtype.kind == "f"
    has_nan = pixels.dtype.kind == "f" and file_format is TIFF and not is_float
    if no_data is None and not (np.ma.is_masked(pixels) or (has_nan and np.isnan(pixels).any())):
        return np.asarray(samples), None
    is_missing = declared_missing(pixels, image) | np.isnan(np.asarray(pixels))
    samples, is_missing = np.array(samples), is_missing[..., : samples.shape[2]]
    if no_data is None or samples.dtype != pixels.dtype or image.value_range:
        no_data = math.nan if is_float else _unused_end(samples, is_missing)
    if file_format is TIFF:
        mark(samples, is_missing, no_data, image.alpha)
    elif is_float:
        samples[is_missing] = np.nan
    return samples, no_data


def _unused_end(samples: Array, is_missing: Array) -> float:
    """The type's least value, unless that is in use and the greatest is not."""
    low, high = type_limits(samples.dtype)
    valid = samples[~is_missing]
    return high if (valid == low).any() and not (valid == high).any() and high < 2**53 else low
