"""What each filter must give, from SciPy, OpenCV, Pillow or its definition in float64.

A reference takes values over 0…1 and the filter. It returns None where it does not apply.
"""

import colorsys
import math

import cv2
import numpy as np
from PIL import Image as Pillow
from scipy import interpolate, ndimage, signal

from tests.filters.pictures import has_alpha, premultiplied, straight

REFERENCES = {}
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])


def reference(function):
    REFERENCES[function.__name__] = function
    return function


def on_colour(function):
    def with_alpha_kept(values, filter, depth):
        colours = values.shape[2] - has_alpha(values)
        result = function(values[..., :colours], filter, depth)
        if result is None:
            return None
        result = np.broadcast_to(result, (*values.shape[:2], max(colours, result.shape[2])))
        return np.dstack([result, values[..., colours:]])

    REFERENCES[function.__name__] = with_alpha_kept
    return function


def averaging(function):
    def weighted(values, filter, depth):
        result = function(premultiplied(values), filter, depth)
        return None if result is None else straight(result)

    REFERENCES[function.__name__] = weighted
    return function


def _decode(v):
    return np.where(v <= 0.04045, v / 12.92, ((v + 0.055) / 1.055) ** 2.4)


def _encode(light):
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def _luma(v):
    return v if v.shape[2] == 1 else (v @ LUMINANCE)[..., None]


def _rgb(v):
    return np.broadcast_to(v, (*v.shape[:2], 3))


def _bytes(v):
    return np.rint(v * 255).astype(np.uint8)


def _from_opencv(result, largest=255):
    return result.reshape(*result.shape[:2], -1).astype(float) / largest


def _correlate(v, weights):
    return ndimage.correlate(v, np.asarray(weights, float)[..., None], mode="nearest")


def _box(v, radius):
    return ndimage.uniform_filter(v, 2 * radius + 1, mode="nearest", axes=(0, 1))


def _gaussian(v, sigma):
    return ndimage.gaussian_filter(v, sigma, mode="nearest", axes=(0, 1))


@on_colour
def exposure(v, filter, depth):
    return _encode(_decode(v) * 2**filter.stops)


@on_colour
def brightness_contrast(v, filter, depth):
    return (v - 0.5) * 4**filter.contrast + 0.5 + filter.brightness


@on_colour
def levels(v, filter, depth):
    if filter.black == filter.white:
        return (v > filter.black).astype(float)
    return np.clip((v - filter.black) / (filter.white - filter.black), 0, 1) ** (1 / filter.gamma)


@on_colour
def curves(v, filter, depth):
    x, y = np.array(filter.points).T
    mapped = interpolate.PchipInterpolator(x, y)(np.clip(v, x[0], x[-1]))
    if filter.channel == "rgb":
        return mapped
    return np.where(np.array(["red", "green", "blue"]) == filter.channel, mapped, v)


@on_colour
def tone_map(v, filter, depth):
    light = _decode(v)
    aces = np.polyval([2.51, 0.03, 0], light) / np.polyval([2.43, 0.59, 0.14], light)
    return _encode(light / (1 + light) if filter.operator == "reinhard" else np.minimum(aces, 1))


@reference
def auto_levels(values, filter, depth):
    if has_alpha(values):
        return None
    ordered = np.sort(values, axis=None)
    skipped = math.floor(round(ordered.size * filter.clip / 100, 6))
    low, high = ordered[skipped], ordered[-1 - skipped]
    return np.clip((values - low) / (high - low), 0, 1) if high > low else values


@reference
def equalize(values, filter, depth):
    if values.shape[2] == 1 and depth == "uint8":
        return _from_opencv(cv2.equalizeHist(_bytes(values)))
    return None


@reference
def clahe(values, filter, depth):
    if values.shape[2] > 1 or depth == "float32":
        return None
    largest = np.iinfo(depth).max
    equalizer = cv2.createCLAHE(filter.clip_limit, (filter.tiles, filter.tiles))
    return _from_opencv(equalizer.apply(np.rint(values * largest).astype(depth)), largest)


@on_colour
def hue_saturation(v, filter, depth):
    if v.shape[2] == 1:
        return v
    if filter.vibrance:
        return None
    hue, saturation, value = np.vectorize(colorsys.rgb_to_hsv)(*v.transpose(2, 0, 1))
    v = np.dstack(
        np.vectorize(colorsys.hsv_to_rgb)((hue + filter.hue / 360) % 1, saturation, value)
    )
    return _luma(v) + (v - _luma(v)) * (1 + filter.saturation)


@on_colour
def grayscale(v, filter, depth):
    return _luma(v)


@on_colour
def invert(v, filter, depth):
    return 1 - v


@on_colour
def sepia(v, filter, depth):
    rest = 1 - filter.amount
    matrix = [
        [0.393 + 0.607 * rest, 0.769 - 0.769 * rest, 0.189 - 0.189 * rest],
        [0.349 - 0.349 * rest, 0.686 + 0.314 * rest, 0.168 - 0.168 * rest],
        [0.272 - 0.272 * rest, 0.534 - 0.534 * rest, 0.131 + 0.869 * rest],
    ]
    return _rgb(v) @ np.array(matrix).T


@on_colour
def posterize(v, filter, depth):
    return np.rint(v * (filter.levels - 1)) / (filter.levels - 1)


@on_colour
def threshold(v, filter, depth):
    return (_luma(v) > filter.level + 1e-9).astype(float)


@reference
def otsu(values, filter, depth):
    if values.shape[2] == 1 and depth == "uint8":
        return _from_opencv(cv2.threshold(_bytes(values), 0, 255, cv2.THRESH_OTSU)[1])
    return None


@averaging
def gaussian_blur(v, filter, depth):
    return _gaussian(v, filter.sigma)


@averaging
def box_blur(v, filter, depth):
    return _box(v, filter.radius)


@averaging
def lens_blur(v, filter, depth):
    radius = filter.radius
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = (x * x + y * y <= radius * radius)[..., None]
    around = np.pad(v, [(radius, radius), (radius, radius), (0, 0)], "edge")
    return signal.fftconvolve(around, disc / disc.sum(), "valid", axes=(0, 1))


@averaging
def motion_blur(v, filter, depth):
    if filter.angle % 90 or filter.length % 2 != 1:
        return None
    axis = 0 if filter.angle % 180 else 1
    return ndimage.uniform_filter1d(v, int(filter.length), axis, mode="nearest")


@averaging
def pixelate(v, filter, depth):
    result, size = np.empty_like(v), filter.size
    for top in range(0, v.shape[0], size):
        for left in range(0, v.shape[1], size):
            block = np.s_[top : top + size, left : left + size]
            result[block] = v[block].mean(axis=(0, 1))
    return result


@on_colour
def median(v, filter, depth):
    radius = filter.radius
    if radius <= 10:
        return ndimage.median_filter(v, 2 * radius + 1, mode="nearest", axes=(0, 1))
    # SciPy's table of border offsets grows with the fourth power of the radius.
    around = np.pad(v.astype("f4"), [(radius, radius), (radius, radius), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(around, (2 * radius + 1,) * 2, (0, 1))
    middle = (2 * radius + 1) ** 2 // 2
    rows = [np.partition(row.reshape(*row.shape[:2], -1), middle)[..., middle] for row in windows]
    return np.array(rows, float)


@averaging
def bilateral(v, filter, depth):
    radius, colours = filter.radius, v.shape[2] - has_alpha(v)
    if depth == "uint8" and not has_alpha(v):
        spreads = filter.sigma_color * 255, radius / 2
        edge = cv2.BORDER_REPLICATE
        return _from_opencv(cv2.bilateralFilter(_bytes(v), 2 * radius + 1, *spreads, None, edge))
    around = np.pad(v, [(radius, radius), (radius, radius), (0, 0)], "edge")
    sums = total = 0
    for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
        if (reach := math.hypot(y - radius, x - radius)) <= radius:
            other = around[y : y + v.shape[0], x : x + v.shape[1]]
            distance = np.abs(other - v)[..., :colours].sum(axis=2, keepdims=True)
            weight = np.exp(-((distance / filter.sigma_color) ** 2 + (2 * reach / radius) ** 2) / 2)
            sums, total = sums + other * weight, total + weight
    return sums / total


@averaging
def guided(v, filter, depth):
    mean = _box(v, filter.radius)
    variance = _box(v * v, filter.radius) - mean * mean
    slope = variance / (variance + filter.epsilon)
    return _box(slope, filter.radius) * v + _box(mean - slope * mean, filter.radius)


@reference
def nl_means(values, filter, depth):
    if has_alpha(values):
        return None
    reach = filter.patch_radius + filter.search_radius
    around = cv2.copyMakeBorder(_bytes(values), *[reach] * 4, cv2.BORDER_REPLICATE)
    sides = 2 * filter.patch_radius + 1, 2 * filter.search_radius + 1
    result = cv2.fastNlMeansDenoising(around, None, 255 * filter.strength, *sides)
    return _from_opencv(result[reach:-reach, reach:-reach])


@reference
def unsharp_mask(values, filter, depth):
    if filter.threshold:
        return None
    colours = values.shape[2] - has_alpha(values)
    blurred = straight(_gaussian(premultiplied(values), filter.sigma))
    sharpened = values + filter.amount * (values - blurred)
    return np.dstack([sharpened[..., :colours], values[..., colours:]])


@reference
def convolve(values, filter, depth):
    weights = np.array(filter.matrix)
    if filter.normalize and weights.sum():
        weights /= weights.sum()
    colours = values.shape[2] - has_alpha(values)
    if weights.min() >= 0 and math.isclose(weights.sum(), 1):
        result = straight(_correlate(premultiplied(values), weights))
    else:
        result = np.dstack([_correlate(values[..., :colours], weights), values[..., colours:]])
    result[..., :colours] += filter.offset
    return result


@on_colour
def sobel(v, filter, depth):
    def slope(axis):
        return np.dstack([ndimage.sobel(p, axis, mode="nearest") for p in v.transpose(2, 0, 1)])

    return filter.gain * np.hypot(slope(0), slope(1)) / 4


@on_colour
def laplacian(v, filter, depth):
    planes = [ndimage.laplace(plane, mode="nearest") for plane in v.transpose(2, 0, 1)]
    return filter.gain * np.abs(np.dstack(planes))


@on_colour
def canny(v, filter, depth):
    blurred = _bytes(_gaussian(_luma(v), filter.sigma))
    return _from_opencv(cv2.Canny(blurred, filter.low * 255, filter.high * 255, L2gradient=True))


@on_colour
def morphology(v, filter, depth):
    operation = getattr(cv2, "MORPH_" + filter.operation.upper().replace("_", ""))
    square = np.ones((2 * filter.radius + 1,) * 2, np.uint8)
    return _from_opencv(cv2.morphologyEx(np.ascontiguousarray(v, "f4"), operation, square), 1)


@reference
def rotate(values, filter, depth):
    return None if filter.degrees % 90 else np.rot90(values, -int(filter.degrees // 90))


@reference
def flip(values, filter, depth):
    return np.flip(values, {"horizontal": 1, "vertical": 0, "both": (0, 1)}[filter.axis])


@reference
def crop(values, filter, depth):
    return values[filter.y : filter.y + filter.height, filter.x : filter.x + filter.width]


@averaging
def resize(v, filter, depth):
    """Pillow drops the taps beyond a border, so the image is first given real ones."""
    height, width = v.shape[:2]
    ratios = filter.width / width, filter.height / height, filter.long_edge / max(width, height)
    scale = max(ratios) or filter.scale
    size = [
        given or max(1, int(side * scale + 0.5))
        for given, side in ((filter.width, width), (filter.height, height))
    ]
    margin = math.ceil(3 * max(width / size[0], height / size[1], 1)) + 1
    box = margin, margin, margin + width, margin + height
    method = Pillow.Resampling[filter.method.upper()]
    planes = [np.pad(plane, margin, "edge").astype("f4") for plane in v.transpose(2, 0, 1)]
    return np.dstack([Pillow.fromarray(p).resize(size, method, box) for p in planes]).astype(float)
