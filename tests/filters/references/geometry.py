"""The Geometry menu."""

import math

import numpy as np
from PIL import Image as Pillow
from skimage.transform import ProjectiveTransform

from tests.filters.pictures import has_alpha, premultiplied, straight
from tests.filters.references.families import averaging, reference
from tests.filters.references.maths import bicubic, centre, from_centre


def _extent(height, width, turn):
    """The height and width of the upright box around a turned rectangle."""
    diagonals = np.array([complex(width, height), complex(width, -height)]) * turn
    return np.array([np.abs(diagonals.imag).max(), np.abs(diagonals.real).max()])


@reference
def rotate(values, filter, depth):
    upright = np.rot90(values, -round(filter.degrees / 90))
    if filter.degrees % 90 == 0:
        return upright
    shape, turn = values.shape[:2], np.exp(1j * math.radians(filter.degrees))
    if filter.fit == "expand":
        new_shape, outside = np.ceil(_extent(*shape, turn)), "constant"
    else:
        scale = (shape / _extent(*upright.shape[:2], 1 / turn)).min()
        new_shape, outside = np.maximum(np.floor(scale * np.array(upright.shape[:2])), 1), "edge"
    places = from_centre(*new_shape.astype(int)) / turn + centre(*shape)
    return straight(bicubic(premultiplied(values), places, outside))


@reference
def flip(values, filter, depth):
    return np.flip(values, {"horizontal": 1, "vertical": 0, "both": (0, 1)}[filter.axis])


@reference
def crop(values, filter, depth):
    return values[filter.y : filter.y + filter.height, filter.x : filter.x + filter.width]


@averaging
def resize(values, filter, depth):
    """Pillow drops the taps beyond a border, so the image is first given real ones."""
    height, width = values.shape[:2]
    ratios = filter.width / width, filter.height / height, filter.long_edge / max(width, height)
    scale = max(ratios) or filter.scale
    size = [
        given or max(1, int(side * scale + 0.5))
        for given, side in ((filter.width, width), (filter.height, height))
    ]
    margin = math.ceil(3 * max(width / size[0], height / size[1], 1)) + 1
    box = margin, margin, margin + width, margin + height
    method = Pillow.Resampling[filter.method.upper()]
    planes = [np.pad(plane, margin, "edge").astype("f4") for plane in values.transpose(2, 0, 1)]
    return np.dstack([Pillow.fromarray(p).resize(size, method, box) for p in planes]).astype(float)


@reference
def perspective(values, filter, depth):
    if filter == type(filter)():
        return values
    height, width = values.shape[:2]
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
    mapping = ProjectiveTransform.from_estimate(square, np.array(filter.corners))
    shares = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) / (width, height)
    places = ((mapping(shares) * (width, height) - 0.5) @ (1, 1j)).reshape(height, width)
    return straight(bicubic(premultiplied(values), places))


@reference
def lens_correction(values, filter, depth):
    if filter == type(filter)():
        return values
    height, width = values.shape[:2]
    corner, scales = complex(width, height) / 2, 1 + np.array([filter.red, 0, filter.blue]) / 100

    def bent(places):
        return places * (1 - filter.distortion / 4 * abs(places / corner) ** 2)

    border = np.array([corner, corner.real, 1j * corner.imag])
    places = bent(from_centre(height, width)) / abs(bent(border) / border).max() / scales.max()
    red, result, blue = (
        bicubic(premultiplied(values), places * scale + centre(height, width)) for scale in scales
    )
    if values.shape[2] - has_alpha(values) == 3:
        result[..., 0], result[..., 2] = red[..., 0], blue[..., 2]
    return straight(result)


@reference
def stabilize(values, filter, depth):
    return values  # of a still picture
