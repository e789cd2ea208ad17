"""Gaussian averages whose cost does not grow with σ.

A wide one is a cubic B-spline reduction, a narrow Gaussian of the remaining variance and the
same B-spline enlargement. With σ at least twice the factor, the error stays near 3e-4.
"""

import functools
import math

import cv2
import numpy as np

from culens.filters.algorithms.separable import separable_on_cuda
from culens.filters.framework import Array, Floats, Gpu, Needs, Picture, Region, Traits
from culens.filters.framework.arguments import Surface, constant, floats_for
from culens.filters.framework.channels import converted, padded, with_channel_axis
from culens.filters.framework.gpu import kernel
from culens.model.samples import FLOAT32, UINT8

_REDUCE = kernel(__file__, "reduce", block=(256, 1), run=(1, 8))
_ENLARGE = kernel(__file__, "enlarge", block=(128, 1), run=(1, 32))
_ENLARGE_RUNS = kernel(__file__, "enlarge", block=(64, 1), run=(4, 16))
_WIDEST_DIRECT_ON_CUDA = 4
WIDEST_DIRECT_ON_CPU = 8
_LARGEST_FACTOR = 16


@functools.lru_cache(maxsize=64)
def gaussian_taps(sigma: float, for_bytes: bool = False) -> Floats:
    """Out to 4σ. For opaque 8-bit images 3.3σ is enough: the rest is under half a level."""
    radius = int(4 * sigma + 0.5)
    if for_bytes:
        radius = min(radius, math.ceil(3.32 * sigma - 0.5))
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    taps: Floats = (weights / weights.sum()).astype(np.float32)
    return taps


def taps_for(sigma: float, traits: Traits) -> Floats:
    return gaussian_taps(sigma, traits.depth == UINT8 and not traits.alpha)


def gaussian_on_cuda(
    gpu: Gpu, source: Picture, target: Picture, sigma: float, traits: Traits
) -> None:
    if sigma <= _WIDEST_DIRECT_ON_CUDA:
        separable_on_cuda(gpu, source, target, taps_for(sigma, traits))
        return
    factor = min(2 ** int(math.log2(sigma / 2)), _LARGEST_FACTOR)
    # Two samples beyond each border equal the edge, so that repeating them stays exact.
    width, height = (-(-(side - 1) // factor) + 5 for side in source.size)
    channels = 1 if isinstance(source, Surface) and source.channels == 1 else traits.device_channels
    small, blurred = (
        gpu.scratch((width, height), channels, floats_for(channels)) for _ in range(2)
    )
    tile = (_REDUCE.block[0] // factor - 3, _REDUCE.run[1])
    gpu.launch(_REDUCE, small.size, tile, source=source, target=small, factor=constant(factor))
    # Each of the two B-splines has a variance of a third of a reduced pixel.
    remaining = math.sqrt((sigma / factor) ** 2 - 2 / 3)
    gaussian_on_cuda(gpu, small, blurred, remaining, traits._replace(depth=FLOAT32))
    enlarge = _ENLARGE_RUNS if target.is_narrow else _ENLARGE
    gpu.launch(enlarge, target.size, source=blurred, target=target, factor=constant(factor))


def gaussian_needs(region: Region, sigma: float, traits: Traits) -> Needs:
    if sigma <= _WIDEST_DIRECT_ON_CUDA:
        return Needs(region.grown(len(taps_for(sigma, traits)) // 2))
    # Neither engine reduces by more. The B-splines read a few reduced pixels beyond the taps.
    factor = 2 ** int(math.log2(sigma / 2))
    return Needs(region.grown(math.ceil(4 * sigma) + 6 * factor), factor)


def gaussian_on_cpu(values: Array, sigma: float, traits: Traits) -> Array:
    """Takes floats, or bytes for a result that may be rounded."""
    if sigma <= WIDEST_DIRECT_ON_CPU:
        taps = taps_for(sigma, traits)
        # GaussianBlur rounds its taps for bytes, and is then up to 6 levels off.
        blurred = cv2.sepFilter2D(values, -1, taps, taps, borderType=cv2.BORDER_REPLICATE)
        return with_channel_axis(blurred)
    # OpenCV's pyramid kernel is that B-spline for a factor of 2, with a variance of one pixel.
    small = cv2.pyrDown(converted(padded(values, 4), FLOAT32), borderType=cv2.BORDER_REPLICATE)
    remaining = math.sqrt(sigma**2 - 2) / 2
    large = cv2.pyrUp(gaussian_on_cpu(small, remaining, traits._replace(depth=FLOAT32)))
    return with_channel_axis(large[4 : 4 + values.shape[0], 4 : 4 + values.shape[1]])
