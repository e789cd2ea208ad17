"""The Edges menu."""

import math

import numpy as np
from scipy import ndimage

from tests.filters.references.families import on_colour
from tests.filters.references.maths import gaussian, luma, slopes


@on_colour
def sobel(values, filter, depth):
    return filter.gain * np.hypot(*slopes(values)) / 4


@on_colour
def laplacian(values, filter, depth):
    planes = [ndimage.laplace(plane, mode="nearest") for plane in values.transpose(2, 0, 1)]
    return filter.gain * np.abs(np.dstack(planes))


@on_colour
def emboss(values, filter, depth):
    """A slope is lit where it falls towards the light."""
    (down, right), angle = slopes(values), math.radians(filter.angle)
    rise = (right * math.cos(angle) - down * math.sin(angle)) / 8
    return 0.5 - filter.depth * rise


@on_colour
def canny(values, filter, depth):
    blurred = np.rint(gaussian(luma(values), filter.sigma) * 255)
    down, right = (slope[..., 0] for slope in slopes(blurred))
    strength = np.sqrt(down**2 + right**2)
    around, (height, width) = np.pad(strength, 1), strength.shape
    direction = np.rint(np.arctan2(down, right) / (np.pi / 4)) % 4
    ridge = np.full(strength.shape, False)
    for index, (y, x) in enumerate([(0, 1), (1, 1), (1, 0), (1, -1)]):
        before = around[1 - y :, 1 - x :][:height, :width]
        after = around[1 + y :, 1 + x :][:height, :width]
        # Of two equal pixels OpenCV keeps the first along an axis, and neither along a diagonal.
        beats_after = strength > after if x and y else strength >= after
        ridge |= (direction == index) & (strength > before) & beats_after
    weak, strong = (ridge & (strength > level * 255) for level in sorted([filter.low, filter.high]))
    return ndimage.binary_propagation(strong, np.ones((3, 3)), weak)[..., None].astype(float)


@on_colour
def morphology(values, filter, depth):
    operation = {
        "erode": ndimage.grey_erosion,
        "dilate": ndimage.grey_dilation,
        "open": ndimage.grey_opening,
        "close": ndimage.grey_closing,
        "gradient": ndimage.morphological_gradient,
        "top_hat": ndimage.white_tophat,
    }[filter.operation]
    side = 2 * filter.radius + 1
    return operation(values, (side, side, 1), mode="nearest")
