"""A sensor's samples as shares of full light, and what a few of them tell of the whole."""

import math
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from culens.filters.framework.channels import with_channel_axis
from culens.model.placement import Region, Size
from culens.model.samples import Array
from culens.model.sensor import BLUE, RED, Sensor

PLACES = (0, 0), (0, 1), (1, 0), (1, 1)  # row and column, in the order of a pattern
_NOISE_ROWS, _NOISE_RUN = 32, 24
_BENDS = (np.outer([1, -2, 1], [1, -2, 1]).ravel() / 6).tolist()  # noise keeps its variance
_LEAST_PEDESTAL = 2e-4


class Noise(NamedTuple):
    deviation: float  # of green's square root, in which photon noise is alike at any brightness
    pedestal: float  # lifts the noise of black above 0


_noises: WeakKeyDictionary[Sensor, Noise] = WeakKeyDictionary()


def levels_of(sensor: Sensor, samples: Array, channel: int | slice = slice(None)) -> Array:
    """Of samples at one place of the pattern, or else of whole pixels."""
    black, white = (np.array(each, np.float32)[channel] for each in (sensor.black, sensor.white))
    levels = np.subtract(samples, black, dtype=np.float32)
    levels *= 1 / (white - black)
    return np.asarray(levels)


def sampled(sensor: Sensor, stride: int, start: int = 0) -> Array:
    """(rows, columns, colours) of levels. In a mosaic the stride is even."""
    samples = sensor.samples[start:, start:]
    if not sensor.pattern:
        return levels_of(sensor, with_channel_axis(samples)[::stride, ::stride])
    height, width = (side - side % 2 for side in samples.shape)
    order = PLACES[::-1] if start % 2 else PLACES
    places = (samples[row:height:stride, column:width:stride] for row, column in order)
    planes = [levels_of(sensor, each, at) for at, each in enumerate(places)]
    first, second = (planes[at] for at, each in enumerate(sensor.pattern) if each % 2)
    red, blue = (planes[sensor.pattern.index(each)] for each in (RED, BLUE))
    return np.dstack([red, (first + second) / 2, blue])


def reduced(sensor: Sensor, size: Size, samples_a_side: int = 3) -> Sensor:
    """For a preview. Each pixel is the mean of a few samples, and needs no demosaicing."""
    stride = max(1, sensor.size[0] // size[0] // samples_a_side)
    levels = sampled(sensor, stride + stride % 2 if sensor.pattern else stride)
    small = cv2.resize(levels, size, interpolation=cv2.INTER_AREA)
    count = sensor.colours
    return replace(sensor, samples=small, pattern=(), black=(0,) * count, white=(1,) * count)


def clipped_in(sensor: Sensor) -> Array:
    """255 at each pixel that a clipped sample has a part in."""
    full = np.add(sensor.black, np.subtract(sensor.white, sensor.black) * sensor.saturation)
    samples, marks = with_channel_axis(sensor.samples), np.zeros(sensor.size[::-1], bool)
    for at, level in enumerate(full.astype(np.float32)):
        place = np.s_[at // 2 :: 2, at % 2 :: 2] if sensor.pattern else np.s_[:, :]
        marks[place] |= samples[place][..., 0 if sensor.pattern else at] >= level
    return cv2.dilate(marks * np.uint8(255), np.ones((3, 3) if sensor.pattern else (1, 1)))


def spread(grid: Array, size: Size, region: Region) -> Array:
    """A region of a grid whose cells divide a picture of that size, interpolated bilinearly."""
    across, down = grid.shape[1] / size[0], grid.shape[0] / size[1]
    left, top = (region.x + 0.5) * across - 0.5, (region.y + 0.5) * down - 0.5
    matrix, flags = np.array([[across, 0, left], [0, down, top]]), cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        grid, matrix, region[2:], None, flags | cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
    )


def noise_of(sensor: Sensor) -> Noise:
    if sensor not in _noises:
        is_measurable = min(sensor.size) > 2 * _NOISE_RUN + 6
        _noises[sensor] = _measured(sensor) if is_measurable else Noise(0.0, _LEAST_PEDESTAL)
    return _noises[sensor]


def _measured(sensor: Sensor) -> Noise:
    """From short runs of green in a few rows. The smoothest of them hold little but noise."""
    (width, height), first = sensor.size, sensor.pattern[1] % 2 if sensor.pattern else 0
    rows = np.arange(2, height - 2, 2 * max(1, height // _NOISE_ROWS // 2))
    count = (width - 5) // 2 // _NOISE_RUN * _NOISE_RUN

    def green(down: int, across: int) -> Array:
        samples = sensor.samples[rows + down, 2 + first + across :: 2][:, :count]
        if sensor.pattern:
            return levels_of(sensor, samples, 3 - first if down % 2 else first)
        return levels_of(sensor, with_channel_axis(samples))[..., sensor.colours // 2]

    # A second difference along both diagonals leaves little of the picture.
    levels = [green(a + b - 2, a - b) for a, b in np.ndindex(3, 3)]
    pedestal = max(-3 * float(np.quantile(levels[4], 0.001)), _LEAST_PEDESTAL)
    roots = (np.sqrt(cv2.max(each + pedestal, 0.0)) for each in levels)
    bends = np.reshape(sum(map(np.multiply, roots, _BENDS)), (-1, _NOISE_RUN))
    powers = np.einsum("ij,ij->i", bends, bends) / _NOISE_RUN
    powers = powers[powers > 1e-12]  # clipped areas have no noise
    # The lowest tenth of the runs has 0.6 of the mean power.
    return Noise(math.sqrt(np.quantile(powers, 0.1) / 0.6) if powers.size else 0.0, pedestal)
