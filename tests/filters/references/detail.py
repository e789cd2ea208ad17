"""The Detail menu."""

import math

import numpy as np
from scipy import ndimage

from tests.filters.pictures import premultiplied, straight
from tests.filters.references.families import colour_of, composite, reference, with_alpha_of
from tests.filters.references.maths import correlate, gaussian, luma

_BINOMIAL = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256


@reference
def unsharp_mask(values, filter, depth):
    difference = colour_of(values - straight(gaussian(premultiplied(values), filter.sigma)))
    if filter.threshold:
        ramp = filter.threshold, 1.25 * filter.threshold
        difference *= np.interp(np.abs(difference), ramp, (0, 1))
    return with_alpha_of(values, colour_of(values) + filter.amount * difference)


@reference
def convolve(values, filter, depth):
    weights = np.array(filter.matrix)
    if filter.normalize and weights.sum():
        weights /= weights.sum()
    if weights.min() >= 0 and math.isclose(weights.sum(), 1):
        result = straight(correlate(premultiplied(values), weights))
    else:
        result = with_alpha_of(values, correlate(colour_of(values), weights))
    return with_alpha_of(result, colour_of(result) + filter.offset)


def _reduced(planes):
    return correlate(planes, _BINOMIAL)[::2, ::2]


def _expanded(planes, like):
    """Burt and Adelson's: zeros between the samples, then the same kernel four times as strong."""
    around = np.pad(planes, [(1, 1), (1, 1), (0, 0)], "edge")
    spread = np.kron(around, np.array([[4, 0], [0, 0]])[..., None])
    smooth = ndimage.correlate(spread, _BINOMIAL[..., None], mode="constant")
    return smooth[2 : 2 + like.shape[0], 2 : 2 + like.shape[1]]


@reference
def local_contrast(values, filter, depth):
    """Aubry and others' fast local Laplacian filter, with 8 intensities, down to 4 pixels."""
    intensities = np.linspace(0, 1, 8)

    def rebuilt(guide, remapped):
        coarse_guide, coarse = _reduced(guide), _reduced(remapped)
        base = rebuilt(coarse_guide, coarse) if max(coarse.shape[:2]) > 4 else coarse_guide
        shares = np.dstack([np.interp(guide, intensities, one) for one in np.eye(8)])
        bands = remapped - _expanded(coarse, guide)
        return _expanded(base, guide) + (shares * bands).sum(axis=2, keepdims=True)

    seen = luma(colour_of(premultiplied(values)))
    difference = seen - intensities
    is_detail = np.exp(-((difference / 0.15) ** 2) / 2)
    edge_gain = 1 + 0.8 * np.where(difference > 0, -filter.shadows, filter.highlights)
    gain = is_detail * (1 + filter.detail) + (1 - is_detail) * edge_gain
    return with_alpha_of(values, colour_of(values) + rebuilt(seen, difference * gain) - seen)


@composite
def deconvolve(values, alpha, filter):
    guess = seen = np.dstack([values * alpha, alpha])
    for _ in range(filter.iterations):
        guess = guess * gaussian(
            seen / np.maximum(gaussian(guess, filter.sigma), 1e-15), filter.sigma
        )
    if (alpha == 1).all():
        return guess[..., :-1]
    return (guess[..., :-1] + 1e-3 * values) / (guess[..., -1:] + 1e-3)


@composite
def defringe(values, alpha, filter):
    if values.shape[2] == 1:
        return values
    excess = values - values[..., 1:2]
    purple = (excess @ [[1, 0, -1], [0, 0, 0], [0, 1, 2]]).min(axis=2, keepdims=True).clip(0)
    square = {"size": (2 * filter.radius + 1,) * 2 + (1,), "mode": "nearest"}
    narrow = ndimage.white_tophat(purple * alpha, **square) / (purple * alpha + 1e-6)
    contrast = ndimage.morphological_gradient(values[..., 1:2] * alpha, **square)
    edge = np.clip((contrast - filter.threshold) / max(filter.threshold, 1e-3), 0, 1)
    return values - filter.amount * edge * narrow * excess.clip(0, 4 * purple)
