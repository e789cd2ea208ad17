"""Gradient-based threshold-free interpolation (Pekkucuksen and Altunbasak, 2010).

Green less the other colour is estimated along rows and along columns. The four sides of a sample
then count by how evenly that difference runs there. Red and blue follow from the differences.
They take only a `share` of green's fine detail, since in a noisy picture much of that is noise.
"""

import cv2
import numpy as np

from culens.filters.framework import Array, Gpu, Picture, Surface
from culens.filters.framework.gpu import kernel
from culens.filters.framework.strips import in_parallel
from culens.filters.raw.samples import PLACES
from culens.model.placement import Region, grid_of
from culens.model.sensor import BLUE, RED

_DEMOSAIC = kernel(__file__, "demosaic", block=(32, 8), run=(1, 4))
TILE = 1024, 256
_MARGIN = 8
_DIFFERENCE = np.array([[-0.25, 0.5, -0.5, 0.5, -0.25]], np.float32)
# The signs alternate, since at a green sample `_DIFFERENCE` gives the other colour less green.
_ONE_SIDE = np.array([[0, 0, 0.45, -0.42, 0.13]], np.float32)
_BILINEAR = np.array([0.5, 1, 0.5], np.float32)
_FLATTEST = 1.5e-3


def demosaic_on_cuda(
    gpu: Gpu, roots: Surface, target: Picture, pattern: tuple[int, ...], share: float, matrix: Array
) -> None:
    row, column = PLACES[pattern.index(RED)]
    gpu.launch(
        _DEMOSAIC,
        roots.size,
        roots=roots,
        target=target,
        red_row=row,
        red_column=column,
        share=share,
        matrix=matrix,
    )


def demosaic_on_cpu(roots: Array, pattern: tuple[int, ...], share: float, matrix: Array) -> Array:
    """From a mosaic's square roots to its colours, times a matrix whose last column is added."""
    result = np.empty((*roots.shape, 3), np.float32)

    def fill(tile: Region) -> None:
        planes = _interpolated(mirrored(roots, tile, _MARGIN), pattern, share)
        colours = cv2.merge(
            [np.square(each[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]) for each in planes]
        )
        result[tile.slices] = cv2.transform(colours, matrix)

    in_parallel(fill, grid_of(roots.shape[::-1], TILE))
    return result


def mirrored(mosaic: Array, tile: Region, margin: int) -> Array:
    """A tile with its margin. Mirroring at the picture's edge continues the pattern."""
    wanted = tile.grown(margin)
    held = wanted.within(mosaic.shape[::-1]) or tile
    left, top = held.x - wanted.x, held.y - wanted.y
    right, bottom = wanted.width - held.width - left, wanted.height - held.height - top
    return cv2.copyMakeBorder(mosaic[held.slices], top, bottom, left, right, cv2.BORDER_REFLECT_101)


def _interpolated(
    roots: Array, pattern: tuple[int, ...], share: float
) -> tuple[Array, Array, Array]:
    sums, weights = np.zeros_like(roots), np.zeros_like(roots)
    for is_upright in False, True:
        turned = np.transpose if is_upright else np.asarray
        difference = cv2.filter2D(roots, -1, turned(_DIFFERENCE))
        change = np.abs(cv2.filter2D(difference, -1, turned(np.array([[-1.0, 0, 1]]))))
        along, across = np.ones(5, np.float32), np.ones(3, np.float32)
        taps = (across, along) if is_upright else (along, across)
        unevenness = cv2.sepFilter2D(change, -1, *taps, delta=_FLATTEST)
        weight = np.reciprocal(unevenness * unevenness * unevenness).ravel()
        # A side's window has its centre two samples away.
        shift = 2 * roots.shape[1] if is_upright else 2
        before, after = slice(None, -shift), slice(shift, None)
        for side, own, window in (_ONE_SIDE, before, after), (_ONE_SIDE[:, ::-1], after, before):
            estimate = cv2.filter2D(difference, -1, turned(side)).ravel()[own]
            estimate *= weight[window]
            sums.ravel()[own] += estimate
            weights.ravel()[own] += weight[window]
    sums /= weights
    green, spread = roots.copy(), []
    for colour in RED, BLUE:
        row, column = PLACES[pattern.index(colour)]
        places, sparse = np.s_[row::2, column::2], np.zeros_like(roots)
        green[places] += sums[places]
        sparse[places] = roots[places] - share * green[places]
        spread.append(cv2.sepFilter2D(sparse, -1, _BILINEAR, _BILINEAR))
    red, blue = (np.maximum(cv2.scaleAdd(green, share, each), 0) for each in spread)
    return red, np.maximum(green, 0), blue
