"""A blur that takes nothing from outside its mask.

Each pixel counts by its mask value, and the sum is divided by the same blur of the mask. This is
what missing.py does with valid values, for weights between 0 and 1.
"""

import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.area import BlurFilter
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.samples import Array, to_unit

_WEIGH = kernel(__file__, "weigh_by_mask")
_DIVIDE = kernel(__file__, "divide_by_share")
_LEAST_SHARE = 1e-7  # below it a quotient is rounding noise, so the pixel stays as it is


def confined_on_cpu(blur: BlurFilter, mask: Array, pixels: Array, traits: Traits) -> Array:
    values, weights = channels.finite(pixels, traits.is_searched), to_unit(mask)
    if traits.emits_light:
        values = np.dstack([channels.light_of(values), values[..., -1:]])
    else:
        values = channels.weighted(values, traits)
    means = channels.with_channel_axis(blur.cpu(values * weights, traits))
    shares = channels.with_channel_axis(blur.cpu(weights, traits))
    means /= np.maximum(shares, np.float32(_LEAST_SHARE))
    np.copyto(means, values, where=shares < _LEAST_SHARE)
    if traits.emits_light:
        return channels.of_light(means[..., :-1], means[..., -1:])
    return channels.unweighted(means, traits)


def confined_on_cuda(
    blur: BlurFilter, mask: Surface, gpu: Gpu, source: Surface, target: Picture, traits: Traits
) -> None:
    weighted, sums = (gpu.scratch(source.size, traits.device_channels) for _ in range(2))
    weights, shares = (gpu.scratch(source.size, 1) for _ in range(2))
    light = constant(traits.emits_light)
    gpu.launch(
        _WEIGH, source.size, source=source, mask=mask, target=weighted, weights=weights, light=light
    )
    blur.on_cuda(gpu, weighted, sums, traits)
    blur.on_cuda(gpu, weights, shares, traits)
    gpu.launch(
        _DIVIDE,
        source.size,
        source=source,
        sums=sums,
        shares=shares,
        least_share=_LEAST_SHARE,
        target=target,
        light=light,
    )
