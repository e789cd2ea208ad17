"""Measures a picture's noise in the DCT of its quieter patches. noise.cu is the same on the card.

The result has a row for each scale and a column for each channel, of which the first is brightness.
An entry is the σ of the white noise that would be as strong there.

White noise is known best from the brightness at the finest scale. Demosaicing and JPEG leave noise
that is stronger at coarser scales, where detail is hard to tell from it. So those are believed only
up to a limit, and only where the channels differ in their highest frequencies, as white noise's
do not.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from culens.filters.algorithms.dct import BASIS
from culens.filters.framework.arguments import Buffer, Picture, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.model.samples import Array

SCALES = 3  # at coarser ones a sensor's noise is white again
_COUNT = kernel(__file__, "count_noise", block=(16, 8))
_LEVELS = kernel(__file__, "find_noise_levels", block=(256, 1))
_LIMIT = kernel(__file__, "limit_noise", block=(1, 1))
_MOST_PATCHES_A_SIDE = 256
_MIDDLE, _HIGHEST = range(3, 9), range(8, 15)  # the sums of a coefficient's two frequencies
_MEASURED = [*((scale, _MIDDLE) for scale in range(SCALES)), (0, _HIGHEST)]
_MOST_FACTORS = np.array([[1, 2, 2], [1.3, 3, 3], [1.3, 4, 4]])
# These follow noise.cu.
_BINS, _BINS_A_STOP, _FAINTEST = 256, 12, -18
# In pure noise, this share of the patches measures less than this share of σ.
_QUIET_SHARE, _QUIET_LEVEL = 0.08, 0.832
_LEAST_SIGMA, _MOST_SIGMA = 1e-6, 0.15
_BRIGHTNESS_SHARE = 0.8
_WHITE_RATIO, _COARSE_RATIO = 0.6, 0.4  # of the weakest channel to the strongest


def on_cpu(pyramids: Sequence[Sequence[Array]], coarse: bool = True) -> Array:
    """Takes each channel with its halvings. Without `coarse`, all noise counts as white."""
    *levels, highest = (
        [_level(pyramid[scale], band) * 2**scale for pyramid in pyramids]
        for scale, band in _MEASURED
    )
    coarseness = np.interp(min(highest) / max(highest), (_COARSE_RATIO, _WHITE_RATIO), (1, 0))
    white, most = levels[0][0], 1 + coarse * coarseness * (_MOST_FACTORS[:, : len(pyramids)] - 1)
    sigmas = np.array(levels).clip(white, white * most)
    # Colour has little detail, so its noise vouches for that of the brightness.
    vouched = _BRIGHTNESS_SHARE * sigmas[:, -2:].min(axis=1)
    sigmas[:, 0] = np.maximum(sigmas[:, 0], np.minimum(np.array(levels)[:, 0], vouched))
    return np.asarray(sigmas)


def _level(plane: Array, band: range) -> float:
    stride = _stride(plane.shape)
    rows, columns = (
        np.arange(0, max(side - 7, 1), stride)[:, None] + np.arange(8) for side in plane.shape
    )
    patches = plane[rows.clip(0, len(plane) - 1)][..., columns.clip(0, plane.shape[1] - 1)]
    spectra = BASIS @ patches.transpose(0, 2, 1, 3) @ BASIS.T
    measured = spectra[..., np.isin(np.add.outer(range(8), range(8)), band)]
    stops = 0.5 * np.log2(np.square(measured).mean(axis=2) + 1e-30)
    bins = ((stops - _FAINTEST) * _BINS_A_STOP).clip(0, _BINS - 1).astype(int)
    flat, *counts = np.bincount(bins.ravel(), minlength=_BINS)
    # Clipped areas are flat whatever the noise, but a picture that is mostly flat is a drawing.
    if flat >= sum(counts):
        return _LEAST_SIGMA
    sums = np.cumsum([0, *counts])
    above = np.searchsorted(sums, rank := _QUIET_SHARE * sums[-1])
    place = above + (rank - sums[above - 1]) / counts[above - 1]
    return float(min(2 ** (place / _BINS_A_STOP + _FAINTEST) / _QUIET_LEVEL, _MOST_SIGMA))


def on_cuda(gpu: Gpu, pyramid: Sequence[Picture], colours: int, coarse: bool = True) -> Buffer:
    count = len(_MEASURED) * colours
    counts, levels = gpu.buffer("unsigned", count * _BINS, zeroed=True), gpu.buffer("float", count)
    for row, (scale, band) in enumerate(_MEASURED):
        source = pyramid[scale]
        stride = _stride(source.size)
        across, down = (math.ceil(max(side - 7, 1) / stride) for side in source.size)
        grid: dict[str, Any] = {"stride": stride, "across": across, "down": down}
        grid |= {"lowest": constant(band[0]), "highest": constant(band[-1])}
        grid["colours"] = constant(colours)
        gpu.launch(_COUNT, (across, down * colours), source=source, counts=counts, row=row, **grid)
    gpu.launch(_LEVELS, (count * _BINS, 1), counts=counts, levels=levels)
    most = _MOST_FACTORS if coarse else np.ones_like(_MOST_FACTORS)
    gpu.launch(_LIMIT, (1, 1), levels=levels, colours=constant(colours), most=most)
    return levels


def _stride(sides: tuple[int, ...]) -> int:
    """Odd, so that the patches do not all lie on a JPEG's blocks."""
    return max(7, max(sides) // _MOST_PATCHES_A_SIDE) | 1
