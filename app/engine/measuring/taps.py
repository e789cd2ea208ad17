"""The constants of SSIM (Wang and others, 2004) and FLIP (Andersson and others, 2020)."""

import numpy as np

from culens.model.samples import Array

SSIM_RADIUS, FLIP_RADIUS = 5, 10
_PIXELS_A_DEGREE = 67

# From linear sRGB to XYZ, over that of white.
TO_XYZ = np.array(
    [
        [0.4123866, 0.3575915, 0.1804505],
        [0.2126368, 0.7151830, 0.0721802],
        [0.0193306, 0.1191972, 0.9503726],
    ]
)
TO_XYZ /= TO_XYZ.sum(axis=1, keepdims=True)
# Y, and the two opponent colours. The second comes twice, since its filter is two Gaussians.
TO_OPPONENTS = np.array([[0, 1, 0], [1, -1, 0], [0, 1, -1], [0, 1, -1]]) @ TO_XYZ
LARGEST_COLOUR_ERROR = 41.2761  # between green and blue, to the power of 0.7


def _normalised(taps: Array) -> Array:
    return np.asarray(taps / taps.sum(axis=0), np.float32)


def _balanced(taps: Array) -> Array:
    """The positive ones sum to 1, and the negative ones to −1."""
    return np.asarray(taps / np.where(taps > 0, taps[taps > 0].sum(), -taps[taps < 0].sum()))


SSIM_TAPS = _normalised(np.exp(-0.5 * (np.arange(-SSIM_RADIUS, SSIM_RADIUS + 1) / 1.5) ** 2))

_offsets = np.arange(-FLIP_RADIUS, FLIP_RADIUS + 1)
_spreads = np.array([0.0047, 0.0053, 0.04, 0.025])
_bells = np.exp(-((np.pi * _offsets[:, None] / _PIXELS_A_DEGREE) ** 2) / _spreads)
_blue_yellow = (34.1, 13.5) * np.sqrt(np.pi / _spreads[2:]) * _bells[:, 2:].sum(axis=0) ** 2
# The eye's contrast sensitivity, as a column of taps for each opponent plane.
SENSITIVITY_TAPS = _normalised(_bells)
FROM_OPPONENTS = np.linalg.inv(TO_OPPONENTS[:3])[:, [0, 1, 2, 2]] * [
    1,
    1,
    *_blue_yellow / _blue_yellow.sum(),
]

_sigma = 0.5 * 0.082 * _PIXELS_A_DEGREE
_bell = np.exp(-0.5 * (_offsets / _sigma) ** 2) * (np.abs(_offsets) <= np.ceil(3 * _sigma))
# Columns that smooth, that find edges and that find points.
FEATURE_TAPS = np.column_stack(
    [
        _bell / _bell.sum(),
        _balanced(-_offsets * _bell),
        _balanced((_offsets**2 / _sigma**2 - 1) * _bell),
    ]
).astype(np.float32)
