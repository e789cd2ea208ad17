"""Oklab as lightness, chroma and hue. combine.cu is the same on the card."""

import numpy as np

from culens.filters.algorithms.oklab import to_oklab
from culens.filters.framework import channels
from culens.model.colour import LIGHT, Encoding, Floats, converted
from culens.model.samples import Array

CHANNELS = ("lightness", "chroma", "hue")
SPANS = {"lightness": 1.0, "chroma": 0.4, "hue": 360.0}  # each starts at 0
# Above a grey's rounding noise, and a tenth of the faintest 8-bit tint. Above white it grows.
_LEAST_CHROMA = 1e-4
_LARGEST_VALUE = 1e6  # its light is still finite


def oklch(pixels: Array, encoding: Encoding) -> Floats:
    """Of native pixels. A grey's hue is NaN."""
    values = channels.finite(channels.as_rgb(pixels))[..., :3].clip(-_LARGEST_VALUE, _LARGEST_VALUE)
    light = converted(values, encoding, encoding.in_space(LIGHT))
    lightness, a, b = to_oklab(light).transpose(2, 0, 1)
    chroma = np.sqrt(a * a + b * b)
    is_grey, hue = chroma < _LEAST_CHROMA * np.maximum(lightness, 1), np.degrees(np.arctan2(b, a))
    hue = np.where(is_grey, np.nan, np.where(hue < 0, hue + 360, hue))
    return np.dstack([lightness.clip(0, 1), np.where(is_grey, 0, chroma), hue])
