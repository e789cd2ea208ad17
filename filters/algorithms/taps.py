"""Weighted sums over any pattern of neighbours."""

import cv2
import numpy as np

from culens.filters.algorithms.magnitudes import in_bands
from culens.filters.framework import Array, Gpu, Needs, Picture, Region, Traits
from culens.filters.framework.arguments import constant
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.gpu import kernel
from culens.model.placement import Size

_CORRELATE = kernel(__file__, "correlate", run=(1, 4), heavy=True)
_DENSE = kernel(__file__, "correlate_square", block=(32, 4), run=(1, 8))
_LEAST_LOOPED_RADIUS, _LARGEST_DENSE_RADIUS = 4, 7  # the first as in taps.cu
_DENSE_GAIN = 6  # how many weights it takes in the time that `correlate` needs for one
# From so many weights on, OpenCV uses a Fourier transform. 3 stands for SSE3.
_LEAST_TRANSFORMED = 130 if cv2.checkHardwareSupport(3) else 50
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


def convolve_on_cuda(gpu: Gpu, source: Picture, target: Picture, weights: Array) -> None:
    """The same, and quicker for a small full matrix, at the price of a kernel for each size."""
    radius = max(max(weights.shape) // 2, 1)
    if (
        radius > _LARGEST_DENSE_RADIUS
        or _DENSE_GAIN * np.count_nonzero(weights) < (2 * radius + 1) ** 2
    ):
        correlate_on_cuda(gpu, source, target, weights)
        return
    columns = np.ascontiguousarray(square_of(weights, radius).T, np.float32)
    # A loop over an array among the arguments would make each thread of a batch copy them.
    own = columns if radius < _LEAST_LOOPED_RADIUS else gpu.table("float", columns)
    gpu.launch(
        _DENSE, source.size, source=source, target=target, weights=own, radius=constant(radius)
    )


def square_of(weights: Array, radius: int) -> Array:
    """Padded with zeros, so that the pixel's own weight lies in the middle."""
    return np.pad(weights, [(radius - n // 2, radius - (n - 1) // 2) for n in weights.shape])


def correlation_needs(region: Region, weights: Array) -> Needs:
    if weights.size >= _LEAST_TRANSFORMED:
        region = region.aligned(*_block(weights))
    return Needs(region.grown(max(weights.shape) // 2))


def correlate_on_cpu(values: Array, weights: Array, traits: Traits, offset: float = 0) -> Array:
    def correlated(part: Array, taps: Array = weights, delta: float = 0) -> Array:
        result = cv2.filter2D(part, -1, taps, delta=delta, borderType=cv2.BORDER_REPLICATE)
        return with_channel_axis(result)

    if weights.size < _LEAST_TRANSFORMED:
        return correlated(values, weights, offset)
    # A transform rounds by all that its block holds, so a tile's blocks must be the whole's.
    left, top = np.mod(traits.whole[:2], _block(weights)).tolist()
    if left or top:
        values = cv2.copyMakeBorder(values, top, 0, left, 0, cv2.BORDER_REPLICATE)
    if values.dtype.kind != "f":
        return correlated(values, weights, offset)[top:, left:]
    pattern = (weights != 0).astype(np.float32)
    values = with_channel_axis(values)
    result = in_bands(correlated, lambda marks: correlated(marks, pattern), values, _BAND)
    return (result + np.float32(offset) if offset else result)[top:, left:]


def _block(weights: Array) -> Size:
    """What OpenCV fills by one transform."""
    height, width = (
        cv2.getOptimalDFTSize(max(round(4.5 * side) + side - 1, 256)) - side + 1
        for side in weights.shape
    )
    return width, height
