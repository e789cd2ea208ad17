"""Weighted sums over any pattern of neighbours. Weights of 0 cost nothing."""

import cv2
import numpy as np

from culens.filters.algorithms.magnitudes import in_bands
from culens.filters.framework.arguments import Picture
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.gpu import Gpu, kernel
from culens.model.samples import Array

_CORRELATE = kernel(__file__, "correlate", run=(1, 4), heavy=True)
_LEAST_TRANSFORMED = 50  # from so many weights on, OpenCV may use a Fourier transform
_BAND = 2**8


def correlate_on_cuda(gpu: Gpu, source: Picture, target: Picture, weights: Array) -> None:
    """Weighted by alpha. The weight at (rows // 2, columns // 2) is the pixel's own."""
    rows, columns = np.nonzero(weights)
    taps = np.zeros((len(rows) + 1, 4), np.float32)
    taps[:-1, 0] = columns - weights.shape[1] // 2
    taps[:-1, 1] = rows - weights.shape[0] // 2
    taps[:-1, 2] = weights[rows, columns]
    gpu.launch(
        _CORRELATE,
        source.size,
        cost=16 * len(taps),
        source=source,
        target=target,
        taps=gpu.table("float4", taps),
        count=len(rows),
    )


def correlate_on_cpu(values: Array, weights: Array, offset: float = 0) -> Array:
    def correlated(part: Array, taps: Array = weights, delta: float = 0) -> Array:
        result = cv2.filter2D(part, -1, taps, delta=delta, borderType=cv2.BORDER_REPLICATE)
        return with_channel_axis(result)

    if values.dtype.kind != "f" or weights.size < _LEAST_TRANSFORMED:
        return correlated(values, weights, offset)
    pattern = (weights != 0).astype(np.float32)
    result = in_bands(correlated, lambda marks: correlated(marks, pattern), values, _BAND)
    return result + np.float32(offset) if offset else result
