"""The blend modes of W3C's Compositing and Blending Level 1. blend.cuh is the same on the card."""

from collections.abc import Callable

import numpy as np

from culens.model.samples import Array, clamped

_LEAST_SPREAD = 1e-6  # a smaller difference between channels is a grey's rounding noise
_LUMINOSITY = np.array([0.3, 0.59, 0.11], np.float32)
# How much faster than a colour beyond 0…1 the bounds recede. A jump would draw a contour.
_HEADROOM = 16

Bound = Array | int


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


def _with_luminosity(colour: Array, model: Array, floor: Bound, ceiling: Bound) -> Array:
    """Where that leaves the bounds, the colour moves towards its grey until it fits."""
    wanted, offsets = _luminosity(model), colour - _luminosity(colour)
    low, high = _ends(offsets)
    down, up = np.maximum(-low, _LEAST_SPREAD), np.maximum(high, _LEAST_SPREAD)
    room = np.minimum((wanted - floor) / down, (ceiling - wanted) / up)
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
}
# These give a colour, and another whose luminosity it gets.
_COLOUR_MODES: dict[str, Callable[[Array, Array], tuple[Array, Array]]] = {
    "hue": lambda below, above: (_with_saturation(above, below), below),
    "saturation": lambda below, above: (_with_saturation(below, above), below),
    "color": lambda below, above: (above, below),
    "luminosity": lambda below, above: (below, above),
}
BLEND_MODES = (*_MODES, *_COLOUR_MODES)
_UNBOUNDED = ("normal", "multiply", "darken", "lighten", "difference")


def blended(mode: str, below: Array, above: Array, overshoots: bool = False) -> Array:
    """Of grey or RGB floats. Most modes are defined within 0…1 only, and clip both to that.

    With `overshoots` they keep what `below` has beyond it.
    """
    if mode in _UNBOUNDED:
        return _MODES[mode](below, above)
    inside = below.clip(0, 1)
    if mode in _MODES:
        result = _MODES[mode](inside, above.clip(0, 1))
        return result + (below - inside) if overshoots else result
    if not overshoots:
        return _with_luminosity(*_COLOUR_MODES[mode](inside, above.clip(0, 1)), 0, 1)
    floor, ceiling = _ends((below - inside) * _HEADROOM)
    floor, ceiling = np.minimum(floor, 0), np.maximum(ceiling, 0) + 1
    bounded = above.clip(floor, ceiling)
    result = _with_luminosity(*_COLOUR_MODES[mode](below, bounded), floor, ceiling)
    if mode == "luminosity":  # what every channel has lost is light, and no colour
        least, most = _ends(above - bounded)
        result += np.maximum(least, 0) + np.minimum(most, 0)
    return result


def eased(ramp: Array) -> Array:
    """A weight that fades smoothly along a ramp from 0 to 1: smoothstep, with NaN as 0."""
    ramp = clamped(ramp, 0, 1)
    return np.asarray(ramp * ramp * (3 - 2 * ramp))
