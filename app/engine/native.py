"""Moves an Image to and from what engines work on: (height, width, channels) of a native type."""

import dataclasses
import math

import numpy as np

from culens.filters.framework.channels import missing_in, with_channel_axis
from culens.filters.framework.strips import in_strips
from culens.filters.framework.traits import UNSEARCHED, Traits
from culens.model.image import Image, encoding_of, range_of
from culens.model.missing import declared_missing, declares_missing, has_mask, marked
from culens.model.samples import (
    FLOAT32,
    NATIVE_TYPES,
    UINT8,
    Array,
    from_unit,
    full_range,
    holds_counts,
    to_unit,
)


def is_native(image: Image) -> bool:
    dtype = image.pixels.dtype
    is_whole = dtype in NATIVE_TYPES and range_of(image) == full_range(dtype)
    return is_whole and not declares_missing(image)


def traits_of(image: Image, searches: bool = True) -> Traits:
    """Each frame of a drag asks several times, so the image keeps the answer."""
    if not searches:
        return _traits_of(image, searches)
    traits: Traits
    metadata, traits = vars(image).get("_traits", (None, None))
    if metadata is not image._metadata:
        traits = _traits_of(image, searches)
        vars(image)["_traits"] = image._metadata, traits
    return traits


def _traits_of(image: Image, searches: bool) -> Traits:
    height, width, count = with_channel_axis(image.pixels).shape
    depth = image.pixels.dtype if is_native(image) else FLOAT32
    colours, alpha = 1 if count < 3 else 3, image.alpha and count % 2 == 0
    metadata = image._metadata
    rest = alpha and metadata.emits_light, metadata.window, metadata.library
    is_counted, has_data = holds_counts(image.pixels.dtype), count > colours + alpha
    # The display range of HDR is that of its tone map.
    is_stretched = bool(metadata.display_range) and not metadata.encoding.signal
    is_data = is_counted or has_data or is_stretched
    known = *rest, is_counted, _missing_in(image, searches), has_data, is_data, depth == FLOAT32
    holds_bytes = declares_missing(image) and image.pixels.dtype == UINT8 and not image.value_range
    encoding, shot = encoding_of(image), metadata.shot
    return Traits(
        width, height, colours, alpha, depth, encoding, *known, holds_bytes=holds_bytes, shot=shot
    )


def _missing_in(image: Image, searches: bool) -> str:
    """Floats on the host are searched once. Whoever brings them to the card declares NaN."""
    pixels = image.pixels
    if image._metadata.no_data is not None or has_mask(pixels):
        return "nan"
    if pixels.dtype.kind != "f" or not isinstance(pixels, np.ndarray):
        return ""
    if not searches and is_native(image):
        return UNSEARCHED
    if "_missing" not in vars(image):
        vars(image)["_missing"] = missing_in(pixels)
    return str(vars(image)["_missing"])


def is_searched(image: Image) -> bool:
    """Whether its native pixels have been found finite."""
    return vars(image).get("_missing") == "" and is_native(image)


def native_pixels(image: Image) -> Array:
    """Contiguous, and possibly the image's own array."""
    pixels = with_channel_axis(np.asanyarray(image.pixels))
    if is_native(image):
        return np.ascontiguousarray(pixels)

    def strip(rows: Array) -> Array:
        own = np.asarray(rows)
        values = to_unit(own, range_of(image))
        if image.value_range and image.alpha and rows.shape[2] % 2 == 0:
            values = np.concatenate([values[..., :-1], to_unit(own[..., -1:])], axis=2)
        if declares_missing(image):
            values = np.where(declared_missing(rows, image), np.float32(np.nan), values)
        return values

    return np.ascontiguousarray(in_strips(strip, pixels))


def in_own_values(pixels: Array, image: Image) -> Array:
    """Native pixels in the type and range of the image that they came from."""
    if is_native(image) and pixels.dtype == image.pixels.dtype:
        return pixels

    def strip(rows: Array) -> Array:
        values = from_unit(to_unit(rows), image.pixels.dtype, range_of(image))
        if image.value_range and image.alpha and rows.shape[2] % 2 == 0:
            alpha = from_unit(to_unit(rows[..., -1:]), image.pixels.dtype)
            values = np.concatenate([values[..., :-1], alpha], axis=2)
        return values

    own = in_strips(strip, pixels)
    return marked(np.array(own), np.isnan(pixels), image) if declares_missing(image) else own


def with_pixels(image: Image, pixels: Array) -> Image:
    """Hands the image's description on to a result, and keeps grey two-dimensional if it was."""
    if image.pixels.ndim == 2 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.dtype == image.pixels.dtype:
        return dataclasses.replace(image, pixels=pixels)
    metadata = image._metadata
    if metadata.no_data is not None:
        no_data = math.nan if pixels.dtype.kind == "f" else None
        metadata = dataclasses.replace(metadata, no_data=no_data)
    return dataclasses.replace(image, pixels=pixels, value_range=None, _metadata=metadata)
