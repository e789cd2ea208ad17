"""The Stylize menu."""

import math
from types import SimpleNamespace

import numpy as np

from tests.filters.pictures import has_alpha, premultiplied, straight
from tests.filters.references.families import REFERENCES, averaging, colour_of, on_colour, reference
from tests.filters.references.maths import bicubic, box, centre, from_centre, luma, shifted


@on_colour
def vignette(values, filter, depth):
    height, width = values.shape[:2]
    places = from_centre(height, width)
    distance = np.hypot(places.real / width, places.imag / height) / math.hypot(0.5, 0.5)
    way = np.interp(distance, (filter.radius, filter.radius + filter.softness), (0, 1))
    return values * (1 - filter.amount * (3 * way**2 - 2 * way**3))[..., None]


def _murmur(number):
    """MurmurHash3's finalizer."""
    number %= 2**32
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        number = (number ^ (number >> shift)) * factor % 2**32
    return number


@on_colour
def grain(values, filter, depth):
    """Bilinear between hashed grains, and scaled so that every pixel has the same variance."""

    def shares(side):
        places = np.arange(side)[:, None] / filter.size
        tents = np.maximum(1 - np.abs(places - np.arange(int(places.max()) + 2)), 0)
        return tents / np.linalg.norm(tents, axis=1, keepdims=True)

    down, across = map(shares, values.shape[:2])
    rows = [_murmur(_murmur(filter.seed) + row) for row in range(down.shape[1])]
    hashes = np.array([[_murmur(row + x) for x in range(across.shape[1])] for row in rows])
    # The two halves of a hash are uniform, so their sum has a variance of 1/6.
    grains = (sum(divmod(hashes, 2**16)) - 65535) / 2**16 * math.sqrt(6)
    strength = filter.amount * (1 - 3 * (luma(values) - 0.5) ** 2)
    return values + strength * (down @ grains @ across.T)[..., None]


@averaging
def kuwahara(values, filter, depth):
    """The squares count by the inverse fourth power of their luminance's variance and 1e-3."""
    radius, brightness = filter.radius, luma(colour_of(values))
    variance = box(brightness**2, radius) - box(brightness, radius) ** 2
    weight = (variance + 1e-3) ** -4

    def over_the_squares(each):
        return sum(shifted(each, y, x) for y in (-radius, radius) for x in (-radius, radius))

    return over_the_squares(weight * box(values, radius)) / over_the_squares(weight)


@averaging
def swirl(values, filter, depth):
    shape = values.shape[:2]
    places, reach = from_centre(*shape), filter.radius * min(shape) / 2
    turn = math.radians(filter.angle) * np.interp(np.abs(places), (0, reach), (1, 0)) ** 2
    return bicubic(values, places / np.exp(1j * turn) + centre(*shape))


@reference
def overlay(values, filter, depth):
    """Of the picture on itself, in premultiplied terms."""
    height, width = values.shape[:2]
    values = values if values.shape[2] > 2 else values[..., [0, 0, 0, 1][: values.shape[2] + 2]]
    wide = max(1, round(filter.size * width))
    tall, margin = max(1, round(wide * height / width)), round(filter.margin * width)
    size = SimpleNamespace(width=wide, height=tall, long_edge=0, method="lanczos")
    top = values if wide == width else REFERENCES["resize"](values, size, depth)
    cover = top[..., 3:].clip(0, 1) if has_alpha(values) else np.ones((tall, wide, 1))

    def places(side, own, first, last):
        start = (side - own) // 2
        start = margin if first in filter.anchor else start
        return np.arange(side) - (side - own - margin if last in filter.anchor else start)

    rows, columns = places(height, tall, "top", "bottom"), places(width, wide, "left", "right")
    layer = np.dstack([top[..., :3] * cover, cover])[rows % tall][:, columns % wide]
    layer *= np.outer((rows >= 0) & (rows < tall), (columns >= 0) & (columns < wide))[..., None]
    return straight(layer[..., : values.shape[2]] + premultiplied(values) * (1 - layer[..., 3:]))


@reference
def cutout(values, filter, depth):
    """Without a mask. test_fill_and_cutout.py has the rest."""
    return values if has_alpha(values) else np.dstack([values, np.ones(values.shape[:2])])
