"""The Colour menu."""

import colorsys

import matplotlib
import numpy as np

from tests.filters.references.families import counting, on_colour
from tests.filters.references.maths import (
    LUMINANCE,
    decode,
    encode,
    light_of,
    luma,
    luma_levels,
    oklab,
    rgb,
    smoothstep,
)


@on_colour
def colormap(values, filter, depth):
    name, low, high = filter.values().values()
    shares = (luma(values)[..., 0] - low) / (high - low or 1e-30)
    table = matplotlib.colormaps[name](np.arange(256))[:, :3]
    return np.dstack([np.interp(shares, np.linspace(0, 1, 256), each) for each in table.T])


@on_colour
def white_balance(values, filter, depth):
    def lamp(kelvin):
        """Wien's law, at wavelengths in metres that stand for red, green and blue."""
        wavelengths = np.array([610e-9, 550e-9, 465e-9])
        return wavelengths**-5 * np.exp(-1.4388e-2 / (wavelengths * kelvin))

    gains = lamp(6500) / lamp(filter.temperature) * (1, 2**-filter.tint, 1)
    return encode(decode(values) * gains / (gains @ LUMINANCE))


@on_colour
def hue_saturation(values, filter, depth):
    if values.shape[2] == 1:
        return values
    hue, saturation, value = np.vectorize(colorsys.rgb_to_hsv)(*values.transpose(2, 0, 1))
    turned = np.dstack(
        np.vectorize(colorsys.hsv_to_rgb)((hue + filter.hue / 360) % 1, saturation, value)
    )
    paleness = 1 - (saturation * value)[..., None]
    spread = (1 + filter.saturation) * (1 + filter.vibrance * paleness**2)
    return luma(turned) + (turned - luma(turned)) * spread


@on_colour
def grayscale(values, filter, depth):
    return luma(values)


@on_colour
def invert(values, filter, depth):
    return 1 - values


@on_colour
def sepia(values, filter, depth):
    rest = 1 - filter.amount
    matrix = [
        [0.393 + 0.607 * rest, 0.769 - 0.769 * rest, 0.189 - 0.189 * rest],
        [0.349 - 0.349 * rest, 0.686 + 0.314 * rest, 0.168 - 0.168 * rest],
        [0.272 - 0.272 * rest, 0.534 - 0.534 * rest, 0.131 + 0.869 * rest],
    ]
    return rgb(values) @ np.array(matrix).T


@on_colour
def posterize(values, filter, depth):
    return np.rint(values * (filter.levels - 1)) / (filter.levels - 1)


@on_colour
def threshold(values, filter, depth):
    return (luma(values) > filter.level + 1e-9).astype(float)


@counting
def otsu(values, filter, depth, visible):
    """The level that leaves the least variance within the dark and the light pixels."""
    own = luma_levels(values, depth)
    ordered = np.sort(own[visible])
    last_dark = np.flatnonzero(np.diff(ordered))

    def scatter(run):
        """The sum of squares about the mean, of the first 1, 2, … values."""
        return np.cumsum(run**2) - np.cumsum(run).astype(float) ** 2 / np.arange(1, run.size + 1)

    within = scatter(ordered)[last_dark] + scatter(ordered[::-1])[::-1][last_dark + 1]
    level = ordered[last_dark[within.argmin()]] if last_dark.size else 0
    return (own > level)[..., None].astype(float)


def _teal_and_orange(colours):
    brightness = luma(colours)
    toning = brightness * (1 - brightness) * (brightness - 0.42)
    return np.clip(colours + toning * (1.5, 0.15, -1.3), 0, 1)


@on_colour
def lut(values, filter, depth):
    """The built-in look, on a lattice of 17 points a side. test_cube_files.py has the files."""
    places, looked_up = rgb(values) * 16, 0
    for corner in np.ndindex(2, 2, 2):
        point = np.floor(places) + corner
        # The tent that is 1 at a point and linear in each tetrahedron around the grey diagonal.
        offset = places - point
        tent = 1 - offset.max(axis=2, initial=0) + offset.min(axis=2, initial=0)
        looked_up += np.maximum(tent, 0)[..., None] * _teal_and_orange(point / 16)
    return (1 - filter.amount) * values + filter.amount * looked_up


@on_colour
def color_mixer(values, filter, depth):
    if values.shape[2] == 1:
        return values
    names = ["red", "orange", "yellow", "green", "aqua", "blue", "purple", "magenta"]
    centres = [328 - 360, 29, 53, 110, 142, 195, 264, 294, 328, 29 + 360]
    lightness, colour = oklab(decode(values))
    turn = saturation = stops = 0
    for name, before, centre, after in zip(names, centres, centres[1:], centres[2:], strict=False):
        hue = (np.angle(colour, deg=True) - before) % 360 + before
        weight = smoothstep(hue, before, centre) * smoothstep(hue, after, centre)
        turn += weight * getattr(filter, f"{name}_hue")
        saturation += weight * getattr(filter, f"{name}_saturation")
        stops += weight * getattr(filter, f"{name}_lightness") * 1.5
    stops *= abs(colour) ** 2 / (abs(colour) ** 2 + ((lightness + 0.1) / 20) ** 2)
    mixed = light_of(lightness, colour * (1 + saturation) * np.exp(1j * np.radians(turn)))
    return encode(mixed * 2 ** stops[..., None])


@on_colour
def color_grade(values, filter, depth):
    lightness, colour = oklab(decode(values))
    place = lightness + filter.balance / 5
    zones = {"shadows": smoothstep(place, 0.55, 0.2), "highlights": smoothstep(place, 0.55, 0.9)}
    zones["midtones"] = 1 - sum(zones.values())
    for zone, weight in zones.items():
        tint = getattr(filter, f"{zone}_amount") * np.exp(
            1j * np.radians(getattr(filter, f"{zone}_hue"))
        )
        colour = colour + 0.13 * weight * tint * lightness / (lightness + 0.3)
    return encode(light_of(lightness, colour))
