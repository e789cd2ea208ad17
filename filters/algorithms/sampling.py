"""Reads a picture between its pixels."""

import cv2
import numpy as np

from culens.filters.framework.channels import with_channel_axis
from culens.model.samples import Array, from_unit, to_unit

# OpenCV 4, the last for NumPy 1, rounds each position to a 32nd of a pixel.
ROUNDS_POSITIONS = cv2.getVersionMajor() < 5
_SHARPNESS = -0.75  # of OpenCV's cubic


def sampled(
    values: Array, x: Array, y: Array, interpolation: int, border: int = cv2.BORDER_REPLICATE
) -> Array:
    """As `cv2.remap`, linear or cubic, at float32 positions."""
    if not ROUNDS_POSITIONS or interpolation == cv2.INTER_NEAREST:
        return with_channel_axis(cv2.remap(values, x, y, interpolation, None, border))
    floats, total = to_unit(values), np.zeros((*x.shape, values.shape[2]), np.float32)
    columns = _taps(x, interpolation)
    for row, down in _taps(y, interpolation):
        for column, across in columns:
            tap = sampled(floats, column, row, cv2.INTER_NEAREST, border)
            weight = across * down
            tap = tap * weight[..., None]
            total += tap
    return from_unit(total, values.dtype)


def _taps(places: Array, interpolation: int) -> list[tuple[Array, Array]]:
    """Each tap's whole position and its weight."""
    first = np.floor(places)
    after = places - first
    before = 1 - after
    if interpolation == cv2.INTER_LINEAR:
        return [(first, before), (first + 1, after)]
    outer = _SHARPNESS * after * before
    near = [((_SHARPNESS + 2) * way - _SHARPNESS - 3) * way**2 + 1 for way in (after, before)]
    return [(first + n, each) for n, each in enumerate([outer * before, *near, outer * after], -1)]
