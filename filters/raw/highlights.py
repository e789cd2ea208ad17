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
_AGREEING, _DISAGREEING = 0.04, 0.12
_CELLS = 200  # along the long edge
_FAINTEST = 1e-6
_WHITE = np.ones((1, 1, 3), np.float32)

_surveys: WeakKeyDictionary[Sensor, tuple[Array, Array, Array] | None] = WeakKeyDictionary()
_rims: WeakKeyDictionary[Sensor, tuple[Triple, tuple[Array, Array]]] = WeakKeyDictionary()


def rim_colours(sensor: Sensor, neutral: Triple) -> tuple[Array, Array]:
    """Grids of the balanced colours that are likely where one channel clips, and where more do."""
    known = _rims.get(sensor)
    if not known or known[0] != neutral:
        if sensor not in _surveys:
            _surveys[sensor] = _surveyed(sensor)
        survey = _surveys[sensor]
        known = _rims[sensor] = (
            neutral,
            _from_rims(*survey, neutral) if survey else (_WHITE, _WHITE),
        )
    return known[1]


def _surveyed(sensor: Sensor) -> tuple[Array, Array, Array] | None:
    """A grid of fills, the same in rising order, and their weights. None if none is clipped."""
    if min(sensor.size) < 4 or sensor.colours == 1:
        return None
    stride = 2 * max(1, max(sensor.size) // _CELLS // 2)
    found = [sampled(sensor, stride, start) for start in range(3)]
    first, second, third = (each[: len(found[2]), : found[2].shape[1]] for each in found)
    # In the mean of these two, a mosaic's three colours lie at one place.
    fills = np.maximum(first + second, 0) * np.float32(0.5 / sensor.saturation)
    if fills.max() < 1:
        return None
    # Across an edge, its samples would make a colour that is not there.
    gaps = np.maximum(np.abs(first - second), np.abs(third - second))
    evenness = _eased(functools.reduce(np.maximum, cv2.split(gaps)), 0.2, 0.1)
    return fills, np.sort(fills), evenness


def _from_rims(
    fills: Array, rising: Array, evenness: Array, neutral: Triple
) -> tuple[Array, Array]:
    """What is restored with the first grid is the rim of the second."""
    colours = fills / np.array(neutral, np.float32)
    outer = _spread_inwards(colours, rising[..., 2], evenness)
    at = np.nonzero((rising[..., 2] >= 1) & (rising[..., 1] < 1))
    colours[at] = restored(fills[at].T, colours[at].T, outer[at].T, outer[at].T).T
    return outer, _spread_inwards(colours, rising[..., 1], evenness)


def _spread_inwards(colours: Array, fill: Array, evenness: Array) -> Array:
    """From samples that are nearly full and lie beside full ones. White where there are none."""
    is_full = fill >= 1
    is_rim = cv2.dilate(is_full.view(np.uint8), np.ones((5, 5))) > is_full
    weight = is_rim * _eased(fill, 0.6, 0.95) * evenness
    layers: list[Array] = [np.dstack([colours * weight[..., None], weight])]
    while max(layers[-1].shape[:2]) > 4:
        size = [-(-side // 2) for side in layers[-1].shape[1::-1]]
        layers.append(cv2.resize(layers[-1], size, interpolation=cv2.INTER_AREA))
    found: Array = _WHITE
    for depth, layer in reversed([*enumerate(layers)]):
        found, own = cv2.resize(found, layer.shape[1::-1]), layer[..., :3]
        own = own / ((own[..., :1] + own[..., 1:2] + own[..., 2:]) / 3 + _FAINTEST)
        # A rim is a line, so its share of a cell halves with each layer.
        found = found + (own - found) * np.minimum(layer[..., 3:] * 2 ** (depth + 1), 1)
    return np.asarray(np.maximum(found, 0.05))


def bright_side(neighbours: list[Array]) -> Array:
    """Their mean, but at an edge their greatest, since a clipped sample lies on the bright side."""
    most, mean = functools.reduce(np.maximum, neighbours), np.mean(neighbours, axis=0)
    return np.asarray(mean + (most - mean) * _eased(mean / np.maximum(most, _FAINTEST), 0.85, 0.7))


def restored(fills: Array, balanced: Array, outer: Array, inner: Array) -> Array:
    """Each is (3, count). `fills` are shares of saturation, and some channel's is 1 or more."""
    is_kept = fills < 1
    count = is_kept.sum(axis=0, dtype=np.float32)
    rim = np.where(count == 2, outer, inner)
    total = (balanced * is_kept).sum(axis=0)
    scale = total / np.maximum((rim * is_kept).sum(axis=0), _FAINTEST)
    by_rim = rim * scale
    # The rim's colour counts as far as the channels that are left agree with it.
    error = (np.abs(balanced - by_rim) * is_kept).max(axis=0) / np.maximum(total, _FAINTEST)
    grey = total / np.maximum(count, 1)
    estimate = grey + (by_rim - grey) * _eased(error, _DISAGREEING, _AGREEING)
    # A clipped green that stayed the weakest channel would be magenta.
    least = np.minimum(np.where(is_kept, balanced, np.inf).min(axis=0), grey)
    colour = np.where(is_kept, balanced, np.maximum(np.maximum(balanced, estimate), least))
    # The white where all are clipped. Fading to any other would leave a contour at its edge.
    white = inner.mean(axis=0) * (balanced / inner).max(axis=0)
    return np.asarray(colour + (white - colour) * _eased(fills.min(axis=0), FADING, 1))


def _eased(values: Array, start: float, end: float) -> Array:
    ramp = ((values - start) * (1 / (end - start))).clip(0, 1)
    return np.asarray(ramp * ramp * (3 - 2 * ramp))
