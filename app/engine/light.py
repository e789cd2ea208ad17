"""Runs a filter, around missing values and light where alpha is 0, as in an EXR's flames.

Weighting by alpha would put that light out. So a filter gets the premultiplied values, which the
file holds, and its result is divided again wherever it has any alpha.
"""

from functools import partial

import numpy as np

from culens.filters.custom.functions import ReshapingFilter
from culens.filters.framework import channels
from culens.filters.framework.area import AveragingFilter, BlurFilter, CompositeFilter
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.confined import confined_on_cpu, confined_on_cuda
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import placement_of
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.inputs import MaskFilter
from culens.filters.framework.missing import around_missing_on_cpu, around_missing_on_cuda
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.traits import Traits
from culens.model.placement import Placement
from culens.model.samples import Array

_PREMULTIPLY = kernel(__file__, "premultiply")
_DIVIDE = kernel(__file__, "divide_by_alpha")


def filter_on_cpu(
    filter: Filter, pixels: Array, traits: Traits, rounded: bool, within: Array | None = None
) -> Array:
    """`within` is the mask to which a blur is confined, or that a filter reads."""
    if isinstance(filter, ReshapingFilter):
        return filter.on_cpu(pixels, traits, rounded)
    if within is not None and isinstance(filter, MaskFilter):
        return around_missing_on_cpu(partial(filter._cpu, within), filter, pixels, traits)
    if within is not None:
        assert isinstance(filter, BlurFilter)
        return around_missing_on_cpu(
            partial(confined_on_cpu, filter, within), filter, pixels, traits
        )
    if traits.missing and _changes_nothing(filter, traits):
        return pixels
    if traits.missing and not _only_moves(filter, traits):
        return around_missing_on_cpu(partial(_on_cpu, filter), filter, pixels, traits)
    return _on_cpu(filter, pixels, traits, rounded)


def filter_on_cuda(
    filter: Filter,
    gpu: Gpu,
    source: Surface,
    target: Picture,
    traits: Traits,
    within: Surface | None = None,
) -> None:
    if within and isinstance(filter, MaskFilter):
        run = partial(filter._cuda, within, gpu)
        around_missing_on_cuda(run, filter, gpu, source, target, traits)
    elif within:
        assert isinstance(filter, BlurFilter)
        run = partial(confined_on_cuda, filter, within, gpu)
        around_missing_on_cuda(run, filter, gpu, source, target, traits)
    elif traits.missing and _changes_nothing(filter, traits):
        copy_on_cuda(gpu, source, target)
    elif traits.missing and not _only_moves(filter, traits):
        around_missing_on_cuda(partial(_on_cuda, filter, gpu), filter, gpu, source, target, traits)
    else:
        _on_cuda(filter, gpu, source, target, traits)


def _on_cpu(filter: Filter, pixels: Array, traits: Traits, rounded: bool = False) -> Array:
    if not _needs_premultiplying(filter, traits):
        return filter.on_cpu(pixels, traits, rounded)
    assert isinstance(filter, AveragingFilter | CompositeFilter)
    values = channels.finite(pixels)
    light, alpha = channels.light_of(values), values[..., -1:]
    if isinstance(filter, AveragingFilter):
        result = filter.cpu(np.concatenate([light, alpha], axis=2), traits)
        light, alpha = result[..., :-1], result[..., -1:]
    else:
        light = channels.with_channel_axis(filter.cpu(light, traits._replace(alpha=False)))
    return channels.of_light(light, alpha)


def _on_cuda(filter: Filter, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
    if not _needs_premultiplying(filter, traits):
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


def _needs_premultiplying(filter: Filter, traits: Traits) -> bool:
    weights = isinstance(filter, AveragingFilter | CompositeFilter)
    return traits.emits_light and weights and not _only_moves(filter, traits)


def _changes_nothing(filter: Filter, traits: Traits) -> bool:
    """As resizing to the same size, which would still read its input as finite."""
    is_unmoved = placement_of(filter, traits) == Placement()
    return is_unmoved and filter.result_traits(traits).size == traits.size


def _only_moves(filter: Filter, traits: Traits) -> bool:
    return bool((placement := placement_of(filter, traits)) and placement.is_one_to_one)
