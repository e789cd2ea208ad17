"""Measures how much larger than green a lens has drawn red and blue."""

from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from culens.filters.raw.samples import PLACES, levels_of
from culens.model.samples import Array
from culens.model.sensor import BLUE, RED, Sensor

_PATCHES, _SIDE, _MARGIN = 6, 44, 5  # a side of the picture; samples of one colour
_SLOPE = np.array([[1, -8, 0, 8, -1]]) / 24  # for a pixel, which is half a sample
_LEAST_PATCHES = 8
_LEAST_LIKENESS = 0.8  # a patch's colour must follow its green so closely
_LEAST_SHIFT = 0.3  # in pixels at a corner; less is not worth resampling

_fringes: WeakKeyDictionary[Sensor, tuple[float, float]] = WeakKeyDictionary()


def fringes_of(sensor: Sensor) -> tuple[float, float]:
    """In percent, for red and blue. 0 where they are too small, or the picture does not tell."""
    if not sensor.pattern or min(sensor.size) < 2 * _SIDE * _PATCHES:
        return 0.0, 0.0
    if sensor not in _fringes:
        _fringes[sensor] = _measured(sensor, RED), _measured(sensor, BLUE)
    return _fringes[sensor]


def _measured(sensor: Sensor, colour: int) -> float:
    """By least squares in each patch. Its colour is its green, moved outwards."""
    place = sensor.pattern.index(colour)
    (row, column), (width, height) = PLACES[place], sensor.size
    tops, lefts = (
        2 * np.linspace(1, side // 2 - _SIDE - 1, _PATCHES, dtype=int) + start
        for side, start in ((height, row), (width, column))
    )
    windows = sliding_window_view(sensor.samples, (2 * _SIDE + 1,) * 2)
    cut = windows[tops[:, None] - 1, lefts - 1].swapaxes(1, 2)

    def levels(down: int, across: int) -> Array:
        """Of that neighbour of each sample, with the patches side by side."""
        samples = cut[:, 1 + down :: 2, :, 1 + across :: 2][:, :_SIDE, :, :_SIDE]
        its = place ^ (2 * abs(down) + abs(across))
        return levels_of(sensor, samples.reshape(_PATCHES * _SIDE, -1), its)

    ys, xs = ((starts[:, None] + 2 * np.arange(_SIDE)).ravel() for starts in (tops, lefts))
    own, green = levels(0, 0), levels(0, -1) + levels(0, 1) + levels(-1, 0) + levels(1, 0)
    own, green = _detail(own), _detail(green / 4)
    down, across = (cv2.filter2D(green, -1, taps) for taps in (_SLOPE.T, _SLOPE))
    y, x = (np.asarray(each, np.float32) for each in (ys - height / 2, xs - width / 2))
    outwards = down * y[:, None] + across * x

    def dot(first: Array, second: Array) -> Array:
        patches = (first * second).reshape(_PATCHES, _SIDE, _PATCHES, _SIDE)
        return np.asarray(
            patches[:, _MARGIN:-_MARGIN, :, _MARGIN:-_MARGIN].sum(axis=(1, 3)) + 1e-12
        )

    gain, power = dot(own, green) / dot(green, green), dot(outwards, outwards)
    scales = (dot(green, outwards) - dot(own, outwards) / gain) / power
    is_usable = gain * np.sqrt(dot(green, green) / dot(own, own)) > _LEAST_LIKENESS
    if is_usable.sum() < _LEAST_PATCHES:
        return 0.0
    weights = np.sqrt(power[is_usable])
    low, scale, high = np.quantile(
        scales[is_usable], (0.25, 0.5, 0.75), method="inverted_cdf", weights=weights
    )
    is_clear = low * high > 0 and abs(scale) * np.hypot(width, height) / 2 > _LEAST_SHIFT
    return round(100 * float(np.clip(scale, -0.005, 0.005)), 4) if is_clear else 0.0


def _detail(levels: Array) -> Array:
    """Without the finest, where a mosaic aliases."""
    roots = np.sqrt(np.maximum(levels, 0))
    return np.asarray(cv2.GaussianBlur(roots, (7, 7), 1) - cv2.GaussianBlur(roots, (11, 11), 2.2))
