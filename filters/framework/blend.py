"""A step's opacity, for filters that do not fuse."""

import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.filters.framework.traits import Traits
from culens.samples import Array

_BLEND = kernel(__file__, "blend")


def blend_on_cpu(below: Array, above: Array, opacity: float, traits: Traits) -> Array:
    if above.shape[2] > below.shape[2]:
        below = channels.as_rgb(below)

    def strip(top: int, bottom: int) -> Array:
        start, end = channels.finite(below[top:bottom]), channels.finite(above[top:bottom])
        result: Array = start + (end - start) * np.float32(opacity)
        if traits.alpha:
            alpha = result[..., -1:]
            share = np.where(alpha > 0, end[..., -1:] * np.float32(opacity) / alpha, opacity)
            result[..., :-1] = (start + (end - start) * share)[..., :-1]
        return result

    return fill_rows(traits.height, strip_rows(traits.width), strip)


def blend_on_cuda(
    gpu: Gpu, below: Surface, above: Surface, target: Picture, opacity: float
) -> None:
    gpu.launch(_BLEND, target.size, below=below, above=above, target=target, opacity=opacity)
