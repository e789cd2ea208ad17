"""Moves an Image to and from what engines work on: (height, width, channels) of a native type."""

import dataclasses

import numpy as np

from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.strips import in_strips
from culens.filters.framework.traits import Traits
from culens.model.image import Image, encoding_of, range_of
from culens.model.samples import (
    FLOAT32,
    NATIVE_TYPES,
    Array,
    from_unit,
    full_range,
    holds_counts,
    to_unit,
)


def is_native(image: Image) -> bool:
    return image.pixels.dtype in NATIVE_TYPES and range_of(image) == full_range(image.pixels.dtype)


def traits_of(image: Image) -> Traits:
    height, width, count = with_channel_axis(image.pixels).shape
    depth = image.pixels.dtype if is_native(image) else FLOAT32
    colours, alpha = 1 if count < 3 else 3, count % 2 == 0
    metadata = image._metadata
    rest = alpha and metadata.emits_light, metadata.window, metadata.library
    is_counted = holds_counts(image.pixels.dtype)
    return Traits(width, height, colours, alpha, depth, encoding_of(image), *rest, is_counted)


def native_pixels(image: Image) -> Array:
    """Contiguous, and possibly the image's own array."""
    pixels = with_channel_axis(np.asarray(image.pixels))
    if is_native(image):
        return np.ascontiguousarray(pixels)

    def strip(rows: Array) -> Array:
        values = to_unit(rows, range_of(image))
        if image.value_range and rows.shape[2] % 2 == 0:
            values = np.concatenate([values[..., :-1], to_unit(rows[..., -1:])], axis=2)
        return values

    return np.ascontiguousarray(in_strips(strip, pixels))


def in_own_values(pixels: Array, image: Image) -> Array:
    """Native pixels in the type and range of the image that they came from."""
    if is_native(image) and pixels.dtype == image.pixels.dtype:
        return pixels

    def strip(rows: Array) -> Array:
        values = from_unit(to_unit(rows), image.pixels.dtype, range_of(image))
        if image.value_range and rows.shape[2] % 2 == 0:
            alpha = from_unit(to_unit(rows[..., -1:]), image.pixels.dtype)
            values = np.concatenate([values[..., :-1], alpha], axis=2)
        return values

    return in_strips(strip, pixels)


def with_pixels(image: Image, pixels: Array) -> Image:
    """Hands the image's description on to a result, and keeps grey two-dimensional if it was."""
    if image.pixels.ndim == 2 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    value_range = image.value_range if pixels.dtype == image.pixels.dtype else None
    return dataclasses.replace(image, pixels=pixels, value_range=value_range)
