"""The arithmetic that references of several menus share."""

import numpy as np
from scipy import ndimage

LUMINANCE = np.array([0.2126, 0.7152, 0.0722])


def decode(values):
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def encode(light):
    size = np.abs(light)
    return np.sign(light) * np.where(
        size <= 0.04045 / 12.92, size * 12.92, 1.055 * size ** (1 / 2.4) - 0.055
    )


_CONES = [
    [0.4122214708, 0.5363325363, 0.0514459929],
    [0.2119034982, 0.6806995451, 0.1073969566],
    [0.0883024619, 0.2817188376, 0.6299787005],
]
_LAB = [
    [0.2104542553, 0.7936177850, -0.0040720468],
    [1.9779984951, -2.4285922050, 0.4505937099],
    [0.0259040371, 0.7827717662, -0.8086757660],
]


def oklab(light):
    """Lightness, and a + ib."""
    lab = np.cbrt(rgb(light) @ np.transpose(_CONES)) @ np.transpose(_LAB)
    return lab[..., 0], lab[..., 1] + 1j * lab[..., 2]


def light_of(lightness, colour):
    roots = np.dstack([lightness, colour.real, colour.imag]) @ np.linalg.inv(_LAB).T
    return roots**3 @ np.linalg.inv(_CONES).T


def smoothstep(values, low, high):
    return np.polyval([-2, 3, 0, 0], np.clip((values - low) / (high - low), 0, 1))


def enlarged(values, factor, shape):
    """Bilinear, from cells of `factor` pixels."""
    places = (np.indices(shape[:2]) + 0.5) / factor - 0.5
    planes = values.transpose(2, 0, 1)
    return np.dstack([ndimage.map_coordinates(p, places, order=1, mode="nearest") for p in planes])


def luma(values):
    return values if values.shape[2] == 1 else (values @ LUMINANCE)[..., None]


def rgb(values):
    return np.broadcast_to(values, (*values.shape[:2], 3))


def white_level(depth):
    """The last bin of a histogram. Floats are counted at 16 bits."""
    return 255 if depth == "uint8" else 65535


def luma_levels(values, depth):
    return np.rint(luma(values)[..., 0] * white_level(depth)).astype(int)


def padded(values, margin):
    return np.pad(values, [(margin, margin), (margin, margin), (0, 0)], "edge")


def shifted(values, down, right):
    """Each pixel's neighbour at that offset."""
    height, width = values.shape[:2]
    rows = values.take(np.arange(height) + down, axis=0, mode="clip")
    return rows.take(np.arange(width) + right, axis=1, mode="clip")


def correlate(values, weights):
    return ndimage.correlate(values, np.asarray(weights, float)[..., None], mode="nearest")


def box(values, radius):
    return ndimage.uniform_filter(values, 2 * radius + 1, mode="nearest", axes=(0, 1))


def gaussian(values, sigma):
    return ndimage.gaussian_filter(values, sigma, mode="nearest", axes=(0, 1))


def slopes(values):
    """Sobel's, downwards and to the right. A ramp that rises by 1 in each pixel gives 8."""
    planes = values.transpose(2, 0, 1)
    return [
        np.dstack([ndimage.sobel(plane, axis, mode="nearest") for plane in planes])
        for axis in (0, 1)
    ]


def bicubic(values, places, outside="edge"):
    """Samples at x + iy with Keys' cubic, whose slope at 1 is OpenCV's −0.75."""

    def keys(offset):
        distance = np.abs(offset)
        near = np.polyval([1.25, -2.25, 0, 1], distance)
        return np.where(distance < 1, near, np.polyval([-0.75, 3.75, -6, 3], distance))

    around, result = np.pad(values, [(1, 1), (1, 1), (0, 0)], outside), 0
    for down, right in np.ndindex(4, 4):
        y, x = np.floor(places.imag) + down - 1, np.floor(places.real) + right - 1
        rows = np.clip(y + 1, 0, around.shape[0] - 1).astype(int)
        columns = np.clip(x + 1, 0, around.shape[1] - 1).astype(int)
        result += around[rows, columns] * (keys(y - places.imag) * keys(x - places.real))[..., None]
    return result


def centre(height, width):
    return complex(width - 1, height - 1) / 2


def from_centre(height, width):
    """Each pixel as x + iy. With y downwards, a positive angle turns these clockwise."""
    y, x = np.indices((height, width))
    return x + 1j * y - centre(height, width)
