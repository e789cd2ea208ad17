"""Shrinks the 8×8 DCT of a patch at every second row and column. dct.cu is the same on the card.

This is Yu and Sapiro's DCT denoising. A first pass thresholds, and its result is the pilot of a
second, which weights as Wiener does. The first lies a pixel off the second, so that the pilot's
errors do not follow the same coefficients' noise, which is worth a quarter of a decibel.
"""

import cv2
import numpy as np

from culens.filters.framework.arguments import Picture, Record, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import fill_rows
from culens.model.placement import Region
from culens.model.samples import Array

_SHRINK = kernel(__file__, "shrink_patches", block=(16, 16), heavy=True)
_TILE = 26  # of the pixels that a block's 16×16 patches cover fully
# BLAS rounds the end of a row otherwise, so a tile's rows hold a multiple of 16 patches.
_CPU_TILE = 96, 2 * 112 - 6
BASIS = cv2.dct(np.eye(8), flags=cv2.DCT_ROWS).T.astype(np.float32)
_THRESHOLD, _WIENER = 2.85, 0.85  # as in dct.cu, like the next
_IS_LOW = np.hypot(*np.indices((8, 8))) < 4


def denoised_on_cpu(
    plane: Array, of_low: float, of_others: float, shares: Array | None = None
) -> Array:
    """Takes the σ of the low frequencies, that of the others, and each pixel's share of those."""
    sigma = np.where(_IS_LOW, of_low, of_others)[..., None, None]
    return _shrunk(plane, _shrunk(plane, None, sigma, shares), sigma, shares)


def denoise_on_cuda(
    gpu: Gpu, source: Picture, part: Region, target: Picture, sigmas: Record, colours: int
) -> None:
    """The target gets a `part` with an even corner.

    The kernel calls `sigmas(channel, is_low)`, and `sigmas.share_at(x, y)` for each patch.
    """
    pilot = gpu.scratch(target.size, colours)
    for is_second, guide, result in (False, source, pilot), (True, pilot, target):
        gpu.launch(
            _SHRINK,
            (part.width + 1, part.height + 1),
            tile=(_TILE, _TILE),
            cost=4000,
            source=source,
            left=part.x,
            top=part.y,
            pilot=guide,
            target=result,
            is_second=constant(is_second),
            colours=constant(colours),
            sigmas=sigmas,
        )


def _shrunk(plane: Array, pilot: Array | None, sigma: Array, shares: Array | None) -> Array:
    shift, (rows, columns) = int(pilot is None), _CPU_TILE
    height, width = (side + shift for side in plane.shape)
    margins = 6 + shift, 6 + height % 2, 6 + shift, 6 + (-6 - width % columns) % 32
    padded = {
        name: cv2.copyMakeBorder(each, *margins, cv2.BORDER_REPLICATE)
        for name, each in (("noisy", plane), ("pilot", pilot), ("shares", shares))
        if each is not None
    }

    def strip(top: int, bottom: int) -> Array:
        places = (
            np.s_[top : top + rows + 12, x : x + columns + 12] for x in range(0, width, columns)
        )
        tiles = [
            _shrunk_tile(sigma, **{name: each[place] for name, each in padded.items()})
            for place in places
        ]
        return np.hstack(tiles)[: bottom - top, :width]

    return fill_rows(height, rows, strip)[shift:, shift:]


def _shrunk_tile(
    sigma: Array, noisy: Array, pilot: Array | None = None, shares: Array | None = None
) -> Array:
    spectra = _analysed(_analysed(noisy, -1), -2)
    guide = spectra if pilot is None else _analysed(_analysed(pilot, -1), -2)
    gains = guide * (1 / (sigma * (_THRESHOLD if pilot is None else _WIENER))).astype(np.float32)
    if shares is not None:
        gains *= 1 / shares[4:-3:2, 4:-3:2]
    for _ in range(3 if pilot is None else 1):
        gains *= gains
    gains += 1
    np.subtract(1, np.reciprocal(gains, out=gains), out=gains)
    gains[0, 0] = 1
    # A patch that keeps few coefficients keeps little noise, and so counts more.
    weights = 1 / np.einsum("uvyx,uvyx->yx", gains, gains)
    spectra *= gains
    spectra *= weights
    sums = _synthesised(_synthesised(spectra, -2), -1)[6:-6, 6:-6]
    totals = cv2.boxFilter(weights, -1, (4, 4), anchor=(0, 0), normalize=False)[:-3, :-3]
    return np.asarray(sums / totals.repeat(2, axis=0).repeat(2, axis=1))


def _every_other(values: Array, axis: int, start: int, count: int) -> Array:
    return np.moveaxis(np.moveaxis(values, axis, 0)[start : start + 2 * count : 2], 0, axis)


def _product(matrix: Array, values: Array) -> Array:
    """Along the first axis, a row at a time, since for more BLAS would start threads of its own."""
    result = np.empty_like(values)
    np.matmul(matrix, np.moveaxis(values, 0, -2), out=np.moveaxis(result, 0, -2))
    return result


def _analysed(values: Array, axis: int) -> Array:
    """The DCT along one axis, whose frequencies become a new first axis."""
    count = values.shape[axis] // 2 - 3
    samples = np.stack([_every_other(values, axis, start, count) for start in range(8)])
    return _product(BASIS, samples)


def _synthesised(spectra: Array, axis: int) -> Array:
    """Undoes `_analysed`, and sums the patches where they overlap."""
    samples = _product(BASIS.T, spectra)
    shape, count = list(spectra.shape[1:]), spectra.shape[axis]
    shape[axis] = 2 * count + 6
    sums = np.zeros(shape, np.float32)
    for start in range(8):
        _every_other(sums, axis, start, count)[...] += samples[start]
    return sums
