"""The Denoise menu."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from tests.filters.references.families import averaging, colour_of, composite, on_colour, reference
from tests.filters.references.maths import box, enlarged, padded


@on_colour
def median(values, filter, depth):
    radius = filter.radius
    if radius <= 10:
        return ndimage.median_filter(values, 2 * radius + 1, mode="nearest", axes=(0, 1))
    # SciPy's table of border offsets grows with the fourth power of the radius.
    around = padded(values.astype("f4"), radius)
    windows = np.lib.stride_tricks.sliding_window_view(around, (2 * radius + 1,) * 2, (0, 1))
    middle = (2 * radius + 1) ** 2 // 2
    rows = [np.partition(row.reshape(*row.shape[:2], -1), middle)[..., middle] for row in windows]
    return np.array(rows, float)


def _planes(values):
    """Channels first, because NumPy is slow along a short last axis."""
    return np.ascontiguousarray(values.transpose(2, 0, 1))


def _neighbours(values, radius):
    """For each offset within a square, its length and the planes moved by it."""
    around, (height, width) = _planes(padded(values, radius)), values.shape[:2]
    for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
        yield math.hypot(y - radius, x - radius), around[:, y : y + height, x : x + width]


@averaging
def bilateral(values, filter, depth):
    own, sums, total = _planes(colour_of(values)), 0, 0
    for reach, other in _neighbours(values, filter.radius):
        if reach <= filter.radius:
            unlike = np.abs(other[: len(own)] - own).sum(axis=0) / filter.sigma_color
            weight = _faded((unlike**2 + (reach / (filter.radius / 2)) ** 2) / 2)
            sums += other * weight
            total += weight
    return (sums / total).transpose(1, 2, 0)


def _faded(exponent):
    """Stops far below what shows, because exp is slow where it underflows."""
    return np.exp(-np.minimum(exponent, 100))


@averaging
def guided(values, filter, depth):
    mean = box(values, filter.radius)
    variance = box(values * values, filter.radius) - mean * mean
    slope = variance / (variance + filter.epsilon)
    return box(slope, filter.radius) * values + box(mean - slope * mean, filter.radius)


@averaging
def nl_means(values, filter, depth):
    patch = filter.patch_radius
    around, inner = padded(values, patch), np.s_[..., patch:-patch, patch:-patch]
    own, sums, total = _planes(colour_of(around)), 0, 0
    for _, other in _neighbours(around, filter.search_radius):
        squares = ((other[: len(own)] - own) ** 2).mean(axis=0)
        weight = _faded(ndimage.uniform_filter(squares, 2 * patch + 1)[inner] / filter.strength**2)
        sums += other[inner] * weight
        total += weight
    return (sums / total).transpose(1, 2, 0)


def _spectra(plane, stride):
    return fft.dctn(
        sliding_window_view(plane, (8, 8))[::stride, ::stride], axes=(2, 3), norm="ortho"
    )


def _shrunk(plane, pilot, threshold, power):
    margins = [(6, 6 + side % 2) for side in plane.shape]
    spectra, guide = (_spectra(np.pad(each, margins, "edge"), 2) for each in (plane, pilot))
    gains = guide**power / (guide**power + threshold**power)
    gains[..., 0, 0] = 1
    weights = 1 / (gains**2).sum(axis=(2, 3))
    patches = fft.idctn(spectra * gains, axes=(2, 3), norm="ortho")
    sums, totals = np.zeros((2, *np.pad(plane, margins).shape))
    for y, x in np.ndindex(8, 8):
        places = np.s_[y : y + 2 * len(weights) : 2, x : x + 2 * weights.shape[1] : 2]
        sums[places] += patches[..., y, x] * weights
        totals[places] += weights
    return (sums / totals)[6 : 6 + plane.shape[0], 6 : 6 + plane.shape[1]]


def _halved(plane):
    even = np.pad(plane, [(0, side % 2) for side in plane.shape], "edge")
    return even.reshape(len(even) // 2, 2, -1, 2).mean(axis=(1, 3))


def _at_scales(plane, sigmas):
    shifted = np.pad(plane, (1, 0), "edge")
    sigma = np.where(np.hypot(*np.indices((8, 8))) < 4, *sigmas[0])
    pilot = _shrunk(shifted, shifted, 2.85 * sigma, 8)[1:, 1:]
    fine = _shrunk(plane, pilot, 0.85 * sigma, 2)
    if len(sigmas) == 1:
        return fine
    lacking = _at_scales(_halved(plane), sigmas[1:]) - _halved(fine)
    return fine + enlarged(lacking[..., None], 2, plane.shape)[..., 0]


def _noise(plane, band=range(3, 9)):
    spectra = _spectra(np.pad(plane, [(0, max(8 - side, 0)) for side in plane.shape], "edge"), 7)
    middle = np.isin(np.add.outer(range(8), range(8)), band)
    levels = np.sqrt((spectra[..., middle] ** 2).mean(axis=2))
    counts, edges = np.histogram(np.log2(levels[levels > 4e-6]), 256, (-18, 256 / 12 - 18))
    if 2 * counts.sum() <= levels.size:
        return 1e-6
    sums = np.cumsum([0, *counts])
    above = np.argmax(sums >= 0.08 * sums[-1])
    pair = np.s_[above - 1 : above + 1]
    return min(2 ** np.interp(0.08 * sums[-1], sums[pair], edges[pair]) / 0.832, 0.15)


def _noise_at_scales(planes):
    """By scale and plane, as the white noise that would be as strong there."""
    finest = [_noise(plane, range(8, 15)) for plane in planes]
    coarseness = np.clip((0.6 - min(finest) / max(finest)) / 0.2, 0, 1)
    found = []
    for scale in range(3):
        found.append([_noise(plane) * 2**scale for plane in planes])
        planes = [_halved(plane) for plane in planes]
    most = np.array([[1, 2, 2], [1.3, 3, 3], [1.3, 4, 4]])[:, : len(planes)]
    most = found[0][0] * (1 + coarseness * (most - 1))
    if len(planes) == 3:
        most[:, 0] = np.maximum(most[:, 0], 0.8 * np.minimum(found, most)[:, 1:].min(axis=1))
    return np.clip(found, found[0][0], most)[[0, 1, 2, 2, 2, 2]]


@composite
def denoise(values, alpha, filter):
    # The opponent colours are the DCT across red, green and blue.
    planes = fft.dct(values * alpha, norm="ortho").transpose(2, 0, 1)
    found = np.full((6, 3), filter.strength) if filter.strength else _noise_at_scales(planes)
    sigmas = np.dstack([found[1:].T, found[:-1].T]) / 2.0 ** np.arange(5)[:, None]
    changes = [(_at_scales(planes[0], sigmas[0]) - planes[0]) * (1 - filter.detail)]
    scales = np.arange(5)[:, None]
    sigmas = np.sqrt(
        sigmas**2 + found[0, 0] ** 2 * (4 ** (filter.color * (scales + 1)) - 1) / 4**scales
    )
    changes += [_at_scales(planes[at], sigmas[at]) - planes[at] for at in range(1, len(planes))]
    return values + fft.idct(np.dstack(changes), norm="ortho")


@reference
def temporal_denoise(values, filter, depth):
    return values  # of a still picture
