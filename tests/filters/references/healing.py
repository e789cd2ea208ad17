"""Healing, pixel by pixel over the whole picture, with either of two membranes."""

from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from tests.filters.pictures import has_alpha
from tests.filters.references.families import colour_of, reference, with_alpha_of


def distances(spot, shape, margin=0):
    """From each pixel's centre to the spot's line, in mask coordinates."""
    y, x = np.mgrid[-margin : shape[0] + margin, -margin : shape[1] + margin]
    places = (x + 0.5 + 1j * (y + 0.5)) / max(shape[:2])
    line = [complex(*point) for point in spot.points]
    nearest = np.abs(places - line[0])
    for start, end in pairwise(line):
        if start != end:
            along = ((places - start) / (end - start)).real.clip(0, 1)
            nearest = np.minimum(nearest, np.abs(places - start - along * (end - start)))
    return nearest


def without_strays(colours, differences, weights):
    shares = weights
    if not weights.any():
        return weights
    least = 2e-3 * np.average(np.mean(colours**2, axis=1), 0, weights) + 1e-20
    for _ in range(6):
        squares = np.mean((differences - np.average(differences, 0, shares)) ** 2, axis=1)
        ratios = squares / (2 * np.average(squares, 0, shares) + least)
        shares = weights / (1 + ratios) ** 2
    return weights / np.maximum(ratios / 8, 1) ** 2


def rim_mean(spot, inside, colours, differences, alpha):
    """Poisson's integral for a disc, which for a stroke turns into mean value coordinates."""
    around = distances(spot, inside.shape, margin=1)
    is_rim = ndimage.binary_dilation(around <= spot.radius * (1 + 1e-9))[1:-1, 1:-1] & ~inside
    down, across = (slope[1:-1, 1:-1][is_rim] for slope in np.gradient(around))
    normals = (across + 1j * down) / np.maximum(np.hypot(across, down), 1e-9)
    lengths = 1 / np.maximum(np.maximum(abs(normals.real), abs(normals.imag)), 0.5**0.5)
    rays = np.argwhere(is_rim) @ [1j, 1] - (np.argwhere(inside) @ [1j, 1])[:, None]
    radius, weights = max(spot.radius * max(inside.shape), 1), lengths * alpha[is_rim]
    if is_rim.any():
        along = max(np.nonzero(is_rim)[::-1], key=np.ptp)
        along, extent = along - along.min() + 0.5, np.ptp(along) + 1
        sections = along * max(extent // (6 * radius), 1) // extent
        for own in sections == np.unique(sections)[:, None]:
            weights[own] = without_strays(
                colours[is_rim][own], differences[is_rim][own], weights[own]
            )
    weights = weights / np.abs(rays) ** 2
    if len(set(spot.points)) > 1:
        cosines = (rays * normals.conj()).real / np.abs(rays)
        weights *= np.maximum(cosines, 2 / (2 + np.abs(rays / radius) ** 2))
    return weights @ differences[is_rim] / weights.sum(axis=1, keepdims=True).clip(1e-30)


def laplace(spot, inside, colours, differences, alpha):
    """Pérez, Gangnet and Blake's equations, solved directly. Nothing flows over the border."""
    paths = [sparse.diags([1.0, 1.0], [-1, 1], (side, side)) for side in inside.shape[::-1]]
    neighbours, unknown = sparse.kronsum(*paths, "csr"), inside.ravel()
    rows = (sparse.diags(np.ravel(neighbours.sum(axis=1))) - neighbours).tocsr()[unknown]
    known = -rows[:, ~unknown] @ differences[~inside]
    return spsolve(rows[:, unknown].tocsc(), known).reshape(known.shape)


@reference
def heal(values, filter, depth=None, membrane=rim_mean):
    colour, shape = colour_of(values).copy(), values.shape[:2]
    alpha = values[..., -1] if has_alpha(values) else np.ones(shape)
    for spot in filter.spots:
        away = distances(spot, shape)
        if not spot.radius or not (inside := away <= spot.radius * (1 + 1e-9)).any():
            continue
        centre = (np.min(spot.points, axis=0) + np.max(spot.points, axis=0)) / 2
        shift = np.round((spot.source - centre) * max(shape), 6).round().astype(int)[::-1]
        moved = np.ix_(
            *((np.arange(n) + by).clip(0, n - 1) for n, by in zip(shape, shift, strict=True))
        )
        patch = colour[moved][inside]
        if spot.mode == "heal":
            patch += membrane(spot, inside, colour, colour - colour[moved], alpha * alpha[moved])
        ramp = np.clip((1 - away / spot.radius) / spot.softness, 0, 1) if spot.softness else 1
        weight = (3 * ramp**2 - 2 * ramp**3) * np.minimum(alpha[moved] / alpha.clip(1e-6), 1)
        colour[inside] += weight[inside, None] * (patch - colour[inside])
    return with_alpha_of(values, colour)


@reference
def fill(values, filter, depth):
    """Without a mask. test_fill_and_cutout.py has the rest."""
    return values
