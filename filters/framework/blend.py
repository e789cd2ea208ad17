"""The blend modes of W3C's Compositing and Blending Level 1. blend.cuh is the same on the card."""

from collections.abc import Callable

import numpy as np

from culens.model.samples import Array

_LEAST_SPREAD = 1e-6  # a smaller difference between channels is a grey's rounding noise
_LUMINOSITY = np.array([0.3, 0.59, 0.11], np.float32)


def _overlay(below: Array, above: Array) -> Array:
    return np.asarray(np.where(below <= 0.5, 2 * below * above, 1 - 2 * (1 - below) * (1 - above)))


def _soft_light(below: Array, above: Array) -> Array:
    lifted = np.where(below <= 0.25, ((16 * below - 12) * below + 4) * below, np.sqrt(below))
    room = np.where(above <= 0.5, below * (1 - below), lifted - below)
    return np.asarray(below + (2 * above - 1) * room)


def _ends(colour: Array) -> tuple[Array, Array]:
    planes = np.split(colour, colour.shape[-1], axis=-1)
    return np.minimum.reduce(planes), np.maximum.reduce(planes)


def _luminosity(colour: Array) -> Array:
    if colour.shape[-1] == 1:
        return colour
    return np.asarray(sum(colour[..., i : i + 1] * _LUMINOSITY[i] for i in range(3)))


def _with_luminosity(colour: Array, model: Array) -> Array:
    """Where that leaves 0…1, the colour moves towards its grey until it fits."""
    wanted, offsets = _luminosity(model), colour - _luminosity(colour)
    low, high = _ends(offsets)
    down, up = np.maximum(-low, _LEAST_SPREAD), np.maximum(high, _LEAST_SPREAD)
    room = np.minimum(wanted / down, (1 - wanted) / up)
    return np.asarray(wanted + offsets * room.clip(0, 1))


def _with_saturation(colour: Array, model: Array) -> Array:
    (low, high), (model_low, model_high) = _ends(colour), _ends(model)
    scale = np.where(high - low > _LEAST_SPREAD, (model_high - model_low) / (high - low), 0)
    return np.asarray((colour - low) * scale)


# In the order of blend.cuh.
_MODES: dict[str, Callable[[Array, Array], Array]] = {
    "normal": lambda below, above: above,
    "multiply": np.multiply,
    "screen": lambda below, above: below + above - below * above,
    "overlay": _overlay,
    "darken": np.minimum,
    "lighten": np.maximum,
    "soft_light": _soft_light,
    "difference": lambda below, above: np.abs(below - above),
    "hue": lambda below, above: _with_luminosity(_with_saturation(above, below), below),
    "saturation": lambda below, above: _with_luminosity(_with_saturation(below, above), below),
    "color": lambda below, above: _with_luminosity(above, below),
    "luminosity": _with_luminosity,
}
BLEND_MODES = tuple(_MODES)
_UNBOUNDED = ("normal", "multiply", "darken", "lighten", "difference")


def blended(mode: str, below: Array, above: Array) -> Array:
    """Of grey or RGB floats. The modes that have a meaning only within 0…1 clip both to that."""
    if mode not in _UNBOUNDED:
        below, above = below.clip(0, 1), above.clip(0, 1)
    return _MODES[mode](below, above)
