"""Björn Ottosson's Oklab as lightness, chroma and hue. combine.cu is the same on the card."""

import numpy as np

from culens.encoding import Encoding, Floats
from culens.filters.framework import channels
from culens.samples import Array

CHANNELS = ("lightness", "chroma", "hue")
SPANS = {"lightness": 1.0, "chroma": 0.4, "hue": 360.0}  # each starts at 0
# Above a grey's rounding noise, and a tenth of the faintest 8-bit tint. Above white it grows.
_LEAST_CHROMA = 1e-4
_LARGEST_VALUE = 1e6  # its light is still finite

_TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ],
    np.float32,
)
_TO_LAB = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ],
    np.float32,
)


def oklch(pixels: Array, encoding: Encoding) -> Floats:
    """Of native pixels, with the primaries taken as sRGB's. A grey's hue is NaN."""
    values = channels.finite(channels.as_rgb(pixels))[..., :3].clip(-_LARGEST_VALUE, _LARGEST_VALUE)
    lightness, a, b = _mixed(_TO_LAB, np.cbrt(_mixed(_TO_CONES, encoding.decode(values).T))).mT
    chroma = np.sqrt(a * a + b * b)
    is_grey, hue = chroma < _LEAST_CHROMA * np.maximum(lightness, 1), np.degrees(np.arctan2(b, a))
    hue = np.where(is_grey, np.nan, np.where(hue < 0, hue + 360, hue))
    return np.dstack([lightness.clip(0, 1), np.where(is_grey, 0, chroma), hue])


def _mixed(matrix: Array, planes: Array) -> Array:
    """BLAS would start threads of its own in each strip."""
    return np.stack(
        [row[0] * planes[0] + row[1] * planes[1] + row[2] * planes[2] for row in matrix]
    )
