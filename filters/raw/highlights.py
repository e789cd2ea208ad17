"""Estimates clipped channels from the others, and from the colour at the rim of the highlight."""

import functools
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from culens.filters.raw.samples import sampled
from culens.model.colour import Triple
from culens.model.samples import Array
from culens.model.sensor import Sensor

# All as in highlights.cuh. From this share of saturation the last channel fades to white.
FADING = 0.8
_AGREEING, _DISAGREEING = 1.15, 1.5
_CELLS = 200  # along the long edge
_FAINTEST = 1e-6

_rims: WeakKeyDictionary[Sensor, list[Array]] = WeakKeyDictionary()


def rim_colours(sensor: Sensor, neutral: Triple) -> Array:
    """A grid of the balanced colours that highlights probably have. White where no rim tells."""
    if sensor not in _rims:
        _rims[sensor] = _pyramid(sensor)
    colours: Array = np.ones((1, 1, 3), np.float32)
    for depth, layer in reversed([*enumerate(_rims[sensor])]):
        colours = cv2.resize(colours, layer.shape[1::-1])
        weight, own = layer[..., 3:], layer[..., :3] / np.array(neutral, np.float32)
        own = own / (own @ np.full((3, 1), 1 / 3, np.float32) + _FAINTEST)
        # A rim is a line, so its share of a cell halves with each layer.
        colours += (own - colours) * np.minimum(weight * 2 ** (depth + 1), 1)
    return np.asarray(np.maximum(colours, 0.05))


def _pyramid(sensor: Sensor) -> list[Array]:
    """Weighted colours, and their weights, of bright and even samples beside clipped ones."""
    if min(sensor.size) < 4 or sensor.colours == 1:
        return []
    stride = 2 * max(1, max(sensor.size) // _CELLS // 2)
    found = [sampled(sensor, stride, start) for start in range(3)]
    levels, beside, beyond = (each[: len(found[2]), : found[2].shape[1]] for each in found)
    top = _largest(np.maximum(levels, beside)) / sensor.saturation
    if not (is_clipped := top >= 1).any():
        return []
    is_rim = cv2.dilate(is_clipped.view(np.uint8), np.ones((5, 5))) > is_clipped
    # Across an edge, a mosaic's samples would make a colour that is not there.
    unevenness = _largest(np.maximum(np.abs(levels - beside), np.abs(beyond - beside)))
    weight = is_rim * _eased(top, 0.6, 0.95) * _eased(unevenness, 0.2, 0.1)
    # In the mean of the two, a mosaic's three colours lie at one place.
    layers: list[Array] = [np.dstack([np.maximum(levels + beside, 0) * weight[..., None], weight])]
    while max(layers[-1].shape[:2]) > 4:
        size = [-(-side // 2) for side in layers[-1].shape[1::-1]]
        layers.append(cv2.resize(layers[-1], size, interpolation=cv2.INTER_AREA))
    return layers


def bright_side(neighbours: list[Array]) -> Array:
    """Their mean, but at an edge their greatest, since a clipped sample lies on the bright side."""
    most, mean = functools.reduce(np.maximum, neighbours), np.mean(neighbours, axis=0)
    return np.asarray(mean + (most - mean) * _eased(mean / np.maximum(most, _FAINTEST), 0.85, 0.7))


def restored(fills: Array, balanced: Array, rim: Array) -> Array:
    """Each is (3, count). `fills` are shares of saturation, and some channel's is 1 or more."""
    is_kept = fills < 1
    count, ratios = is_kept.sum(axis=0, dtype=np.float32), balanced / rim
    share = is_kept / np.maximum(count, 1)
    scale = np.where(count, (ratios * share).sum(axis=0), ratios.max(axis=0))
    # The rim's colour counts as far as the channels that are left agree with it.
    most, least = (ratios * is_kept).max(axis=0), np.where(is_kept, ratios, 1e9).min(axis=0)
    trust = _eased(most / np.maximum(least, _FAINTEST), _DISAGREEING, _AGREEING)
    grey = (balanced * share).sum(axis=0)
    estimate = grey + (rim * scale - grey) * trust
    colour = np.where(is_kept, balanced, np.maximum(balanced, estimate))
    fade = _eased(fills.min(axis=0), FADING, 1)
    return np.asarray(colour + (colour.max(axis=0) - colour) * fade)


def _largest(colours: Array) -> Array:
    return functools.reduce(np.maximum, cv2.split(colours))


def _eased(values: Array, start: float, end: float) -> Array:
    ramp = ((values - start) * (1 / (end - start))).clip(0, 1)
    return np.asarray(ramp * ramp * (3 - 2 * ramp))
