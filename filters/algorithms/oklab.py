"""Björn Ottosson's Oklab, with the primaries taken as sRGB's. oklab.cuh is the same on the card."""

import numpy as np

from culens.filters.framework.channels import transformed
from culens.model.samples import Array

_LARGEST = 1e15  # squares and cubes on the way back are still finite

_TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
_TO_LAB = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)
_FROM_CONES, _FROM_LAB = np.linalg.inv(_TO_CONES), np.linalg.inv(_TO_LAB)


def to_oklab(light: Array) -> Array:
    """Of (height, width, 3) in linear light."""
    cones = transformed(light, _TO_CONES).clip(-_LARGEST, _LARGEST)
    return transformed(np.cbrt(cones), _TO_LAB)


def from_oklab(lab: Array) -> Array:
    roots = transformed(lab, _FROM_LAB)
    return transformed(roots * roots * roots, _FROM_CONES)
