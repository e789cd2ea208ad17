"""The colour of light as a temperature and a tint, and how a camera sees under it.

The temperature is the correlated one. The tint is the distance from the black body's curve in
CIE 1960 uv, times 3000, as in DNG converters. Above 0 the light is green and the picture magenta.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from culens.model.colour import Triple
from culens.model.samples import Array
from culens.model.sensor import Calibration, Sensor

COOLEST, WARMEST, MOST_TINT = 1700, 25_000, 150
D65_KELVIN = 6504
SRGB_TO_XYZ = np.linalg.inv(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_TINT_PER_UV = 3000
_DAYLIGHT_FROM = 4000  # kelvin; a calibration's light is a lamp's below that
_DAYLIGHT_TINT = 9.7


class Light(NamedTuple):
    temperature: float
    tint: float


LIGHTS = {
    "Daylight": Light(5500, 10),
    "Cloudy": Light(6500, 10),
    "Shade": Light(7500, 10),
    "Tungsten": Light(2850, 0),
    "Fluorescent": Light(3800, 21),
    "Flash": Light(5500, 0),
}
_as_shot: WeakKeyDictionary[Sensor, Light] = WeakKeyDictionary()


def as_shot(sensor: Sensor) -> Light:
    """The light that the camera balanced for, or the nearest within the limits."""
    if sensor not in _as_shot:
        _as_shot[sensor] = _light_seen_as(sensor, np.array(neutral_of(sensor, None)))
    return _as_shot[sensor]


def neutralising(sensor: Sensor, light: Light, colour: Sequence[float]) -> Light:
    """The light that makes grey of what is that colour, in linear sRGB, under this one."""
    balanced = np.linalg.solve(to_srgb(sensor, light.temperature), colour)
    return _light_seen_as(sensor, np.maximum(balanced, 1e-6) * neutral_of(sensor, light))


def _light_seen_as(sensor: Sensor, neutral: Array) -> Light:
    kelvin = 5000.0
    for _ in range(6):  # the matrix depends on the temperature that it helps to find
        kelvin, tint = _light_of(np.linalg.solve(_from_xyz(sensor, kelvin), neutral))
    return Light(round(kelvin), round(tint, 1) + 0.0)


def neutral_of(sensor: Sensor, light: Light | None) -> Triple:
    """What the sensor makes of white under that light, or else as shot. Its green is 1."""
    if light is None and sensor.neutral:
        seen = np.array(sensor.neutral)
    elif light is None:
        seen = _from_xyz(sensor, D65_KELVIN) @ SRGB_TO_XYZ.sum(axis=1)
    else:
        seen = _from_xyz(sensor, light.temperature) @ _xyz_of(light)
    seen = np.maximum(seen, seen.max() / 50)
    red, green, blue = (seen / seen[1]).tolist()
    return red, green, blue


def neutral_for_xy(sensor: Sensor, x: float, y: float) -> Triple:
    """What the sensor makes of white under light of that chromaticity."""
    return neutral_of(sensor, _light_of(np.array([x, y, 1 - x - y]) / y))


def to_srgb(sensor: Sensor, kelvin: float) -> Array:
    """The matrix from the camera's balanced colours to linear sRGB. It keeps grey."""

    def own(calibration: Calibration) -> Array:
        adapted = np.eye(3)
        if len(sensor.calibrations) > 1:
            tint = _DAYLIGHT_TINT if calibration.kelvin > _DAYLIGHT_FROM else 0
            whites = _xyz_of(Light(calibration.kelvin, tint)), SRGB_TO_XYZ.sum(axis=1)
            cones = np.diag((_BRADFORD @ whites[0]) / (_BRADFORD @ whites[1]))
            adapted = np.linalg.solve(_BRADFORD, cones @ _BRADFORD)
        seen = np.array(calibration.from_xyz) @ adapted @ SRGB_TO_XYZ
        return np.linalg.inv(seen / seen.sum(axis=1, keepdims=True))

    if not sensor.calibrations:
        return np.eye(3)
    return _between(sensor, [own(each) for each in sensor.calibrations], kelvin)


def _from_xyz(sensor: Sensor, kelvin: float) -> Array:
    if not sensor.calibrations:
        return np.linalg.inv(SRGB_TO_XYZ)
    return _between(sensor, [np.array(each.from_xyz) for each in sensor.calibrations], kelvin)


def _between(sensor: Sensor, matrices: Sequence[Array], kelvin: float) -> Array:
    """Of one matrix for each calibration. DNG interpolates over the temperature's reciprocal."""
    places = np.array([1 / each.kelvin for each in sensor.calibrations])
    order = places.argsort()
    shares = [np.interp(1 / kelvin, places[order], order == at) for at in range(len(places))]
    return np.tensordot(shares, matrices, 1)


def _black_body(kelvin: Array) -> tuple[Array, Array]:
    """Its uv by Krystek's formula (1985), and the unit vector from there towards green."""

    def uv(t: Array) -> Array:
        u = np.polyval([1.28641212e-7, 1.54118254e-4, 0.860117757], t)
        v = np.polyval([4.20481691e-8, 4.22806245e-5, 0.317398726], t)
        u /= np.polyval([7.08145163e-7, 8.42420235e-4, 1], t)
        v /= np.polyval([1.61456053e-7, -2.89741816e-5, 1], t)
        return np.array([u, v])

    along = uv(kelvin + 1) - uv(kelvin - 1)
    return uv(kelvin), np.array([along[1], -along[0]]) / np.hypot(*along)


def _xyz_of(light: Light) -> Array:
    place, greener = _black_body(np.array(float(light.temperature)))
    u, v = place + greener * light.tint / _TINT_PER_UV
    return np.array([1.5 * u / v, 1, (4 - u - 10 * v) / (2 * v)])


def _light_of(xyz: Array) -> Light:
    uv = np.array([4 * xyz[0], 6 * xyz[1]]) / (xyz @ [1, 15, 3])
    mireds = np.linspace(1e6 / WARMEST, 1e6 / COOLEST, 200)
    places, greener = _black_body(1e6 / mireds)
    offsets = uv[:, None] - places
    passed = offsets[1] * greener[0] - offsets[0] * greener[1]  # rises through 0 at the nearest
    at = np.interp(0, np.maximum.accumulate(passed), mireds)
    tint = np.interp(at, mireds, (offsets * greener).sum(axis=0)) * _TINT_PER_UV
    return Light(float(1e6 / at), float(np.clip(tint, -MOST_TINT, MOST_TINT)))
