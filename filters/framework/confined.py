"""A blur that takes nothing from outside its mask.

Each pixel counts by its mask value, and the sum is divided by the same blur of the mask. This is
what missing.py does with valid values, for weights between 0 and 1.
"""

import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.area import BlurFilter
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import fill_rows, strip_rows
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

    weighted = channels.widened(weights, count := values.shape[2])
    weighted *= values
    sums, shares = (blur.cpu(each, traits) for each in (weighted, weights))

    def quotient(top: int, bottom: int) -> Array:
        share, own = channels.widened(shares[top:bottom], count), values[top:bottom].copy()
        np.divide(sums[top:bottom], share, out=own, where=share >= _LEAST_SHARE)
        return own

    means = fill_rows(len(values), strip_rows(values.shape[1]), quotient)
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
