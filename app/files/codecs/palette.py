"""Reducing a picture to the 256 colours of a GIF frame."""

import cv2
import numpy as np
import PIL.Image

from culens.files.channels import has_alpha
from culens.files.threads import filled, in_threads
from culens.model.samples import Array

TRANSPARENT = 255
_CLEAR = 2**24  # as the code of a colour, whose bytes are otherwise red, green and blue
_SAMPLED_PIXELS, _SAMPLED_COLOURS = 2**15, 2**12
_PRODUCT_ROWS = 128  # BLAS would start threads of its own for a larger product


def indexed_colours(pixels: Array) -> tuple[Array, Array, bool]:
    """Of RGB or RGBA: each pixel's nearest colour, the palette, and whether that is exact."""

    def strip(rows: slice) -> Array:
        own = pixels[rows] if has_alpha(pixels) else cv2.cvtColor(pixels[rows], cv2.COLOR_RGB2RGBA)
        words = np.ascontiguousarray(own).view("<u4")[..., 0]
        return (
            np.where(words >> 31, words % _CLEAR, _CLEAR) if has_alpha(pixels) else words % _CLEAR
        )

    codes = filled(np.empty(pixels.shape[:2], "<u4"), strip)
    distinct, most = _distinct(codes), 256 - has_alpha(pixels)
    palette = colours = _colours(distinct)
    table = np.empty(_CLEAR + 1, np.uint8)
    if is_exact := len(distinct) <= most:
        table[distinct] = np.arange(len(distinct))
    else:
        palette = _palette(codes[codes != _CLEAR] if has_alpha(pixels) else codes, distinct, most)
        table[distinct] = _nearest(colours, palette)
    table[_CLEAR] = TRANSPARENT
    indices = filled(np.empty(codes.shape, np.uint8), lambda rows: table.take(codes[rows]))
    return indices, palette.ravel(), is_exact


def _distinct(codes: Array) -> Array:
    if codes.size < 2**18:  # sorting these is quicker than a pass over all colours
        ordered = np.sort(codes, axis=None)
        return np.asarray(ordered[np.diff(ordered, append=np.uint32(_CLEAR)) != 0])
    is_used = np.zeros(_CLEAR + 1, bool)
    is_used[codes] = True
    return np.flatnonzero(is_used[:_CLEAR])


def _colours(codes: Array) -> Array:
    return codes.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]


def _palette(codes: Array, distinct: Array, most: int) -> Array:
    """By median cut on a sample of the pixels, and of the colours, so that rare ones count."""
    random = np.random.default_rng(0)
    common, rare = (
        each if each.size <= count else random.choice(each, count)
        for each, count in ((codes.ravel(), _SAMPLED_PIXELS), (distinct, _SAMPLED_COLOURS))
    )
    sample = _colours(np.concatenate([common, rare]))
    reduced = PIL.Image.fromarray(np.ascontiguousarray(sample)[None]).quantize(most)
    palette = np.array(reduced.getpalette(), np.uint8).reshape(-1, 3)
    # One round of k-means moves each colour to the middle of those that it stands for.
    nearest = np.asarray(reduced)[0]
    counts = np.bincount(nearest, minlength=len(palette))
    for channel in range(3):
        sums = np.bincount(nearest, sample[:, channel], len(palette))
        palette[counts > 0, channel] = np.rint(sums[counts > 0] / counts[counts > 0])
    return palette


def _nearest(colours: Array, palette: Array) -> Array:
    # Of the squared distance, only these terms differ within the palette. They are exact as floats.
    entries = palette.astype(np.float32)
    weights = np.vstack([-2 * entries.T, np.square(entries).sum(axis=1)])
    points = np.ones((-(-len(colours) // _PRODUCT_ROWS), _PRODUCT_ROWS, 4), np.float32)
    points.reshape(-1, 4)[: len(colours), :3] = colours

    def part(start: int) -> Array:
        return np.asarray((points[start : start + 16] @ weights).argmin(axis=2), np.uint8)

    parts = list(in_threads(part, range(0, len(points), 16)))
    return np.concatenate(parts, axis=None)[: len(colours)]
