"""An array's colour and alpha channels, and bringing stored pixels into their usual form."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import DTypeLike

from culens.files.threads import filled, in_threads, strips_of
from culens.model.image import UsedRange
from culens.model.samples import Array, from_unit, full_range, to_unit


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


def range_up_to(white: object, pixels: Array) -> UsedRange | None:
    """What a file declares as its greatest value, if that names a depth and the samples fit it."""
    top = next((2**bits - 1 for bits in range(8, 16) if white == 2**bits - 1), 0)
    fits = top and pixels.dtype == np.uint16 and colour_of(pixels).max() <= top
    return UsedRange(pixels.dtype, 0, top) if fits else None


def stretch(pixels: Array, white: int) -> Array:
    if white == full_range(pixels.dtype)[1]:
        return pixels

    def stretched(values: Array) -> Array:
        return from_unit(to_unit(values, (0, white)), pixels.dtype)

    if pixels.dtype == np.uint8:
        return looked_up(pixels, stretched(np.arange(256, dtype=np.uint8)))
    return filled(np.empty(pixels.shape, pixels.dtype), lambda rows: stretched(pixels[rows]))


def looked_up(indices: Array, table: Array) -> Array:
    """`table[indices]`, for a table of values or of colours."""

    def strip(rows: slice) -> Array:
        own = indices[rows]
        if own.dtype != np.uint8 or len(table) != 256:
            return table.take(own, axis=0)
        spread = cv2.merge([own] * table[0].size) if table.ndim > 1 else own
        return cv2.LUT(spread, table[None]).reshape(own.shape + table.shape[1:])

    return filled(np.empty(indices.shape + table.shape[1:], table.dtype), strip)


def unpremultiply(pixels: Array) -> Array:
    """Divides colour by alpha. Where alpha is 0 the colour stays: in EXR it is emitted light."""

    def strip(rows: slice) -> Array:
        values = np.array(to_unit(pixels[rows]))
        divisor = np.where(values[..., -1] != 0, values[..., -1], 1)
        with np.errstate(over="ignore", invalid="ignore"):
            for channel in range(values.shape[-1] - 1):
                values[..., channel] /= divisor
        return from_unit(values, pixels.dtype)

    return filled(np.empty(pixels.shape, pixels.dtype), strip)


def interleaved(planes: Sequence[Array] | Array, dtype: DTypeLike | None = None) -> Array:
    pixels = np.empty((*planes[0].shape, len(planes)), dtype or planes[0].dtype)

    def fill(rows: slice) -> None:
        for channel, plane in enumerate(planes):
            pixels[rows, :, channel] = plane[rows]

    list(in_threads(fill, strips_of(pixels)))
    return pixels


def upright(pixels: Array, orientation: int) -> Array:
    """From an orientation as EXIF numbers it."""
    if orientation not in range(2, 9):
        return pixels
    # As bytes, because OpenCV lacks some types.
    stored = np.ascontiguousarray(np.atleast_3d(pixels)).view(np.uint8)
    is_turned, is_mirrored = orientation >= 5, orientation in (2, 3, 6, 7)
    result = np.empty(stored.swapaxes(0, is_turned).shape, np.uint8)

    def strip(rows: slice) -> Array:
        part = cv2.transpose(stored[:, rows]) if is_turned else stored[rows]
        return np.atleast_3d(cv2.flip(part, 1) if is_mirrored else part)

    filled(result[::-1] if orientation in (3, 4, 7, 8) else result, strip)
    return result.view(pixels.dtype)
