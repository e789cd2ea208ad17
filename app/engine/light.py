"""Filters on pictures that have light where alpha is 0, as an EXR's flames and glows do.

Weighting by alpha would put that light out. So a filter gets the premultiplied values, which the
file holds, and its result is divided again wherever it has any alpha.
"""

import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.area import AveragingFilter, CompositeFilter
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import placement_of
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.samples import Array

_PREMULTIPLY = kernel(__file__, "premultiply")
_DIVIDE = kernel(__file__, "divide_by_alpha")


def filter_on_cpu(filter: Filter, pixels: Array, traits: Traits, rounded: bool) -> Array:
    if not _would_put_out(filter, traits):
        return filter.on_cpu(pixels, traits, rounded)
    assert isinstance(filter, AveragingFilter | CompositeFilter)
    values = channels.finite(pixels)
    alpha = values[..., -1:]
    light = values[..., :-1] * np.where(alpha == 0, 1, alpha)
    if isinstance(filter, AveragingFilter):
        result = filter.cpu(np.concatenate([light, alpha], axis=2), traits)
        light, alpha = result[..., :-1], result[..., -1:]
    else:
        light = channels.with_channel_axis(filter.cpu(light, traits._replace(alpha=False)))
    is_seen = np.abs(alpha) > channels.LEAST_ALPHA
    return np.concatenate([light / np.where(is_seen, alpha, 1), alpha * is_seen], axis=2)


def filter_on_cuda(
    filter: Filter, gpu: Gpu, source: Surface, target: Picture, traits: Traits
) -> None:
    if not _would_put_out(filter, traits):
        filter.on_cuda(gpu, source, target, traits)
        return
    # Raw surfaces are not weighted on their way in and out.
    averages = isinstance(filter, AveragingFilter)
    light, result = (gpu.scratch(each.size, 3 + averages) for each in (source, target))
    gpu.launch(_PREMULTIPLY, source.size, source=source, target=light)
    filter.on_cuda(gpu, light, result, traits._replace(alpha=averages))
    gpu.launch(
        _DIVIDE,
        target.size,
        light=result,
        source=source,
        target=target,
        averages=constant(averages),
    )


def _would_put_out(filter: Filter, traits: Traits) -> bool:
    weights = isinstance(filter, AveragingFilter | CompositeFilter)
    if not (traits.emits_light and weights):
        return False
    return not ((placement := placement_of(filter, traits)) and placement.is_one_to_one)
