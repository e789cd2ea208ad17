"""A blur that takes nothing from outside its mask.

Each pixel counts by its mask value, and the sum is divided by the same blur of the mask. This is
what missing.py does with valid values, for weights between 0 and 1.
"""

from pathlib import Path
from typing import Any, cast

import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.area import BlurFilter
from culens.filters.framework.arguments import Adapter, Picture, Surface, constant
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.filters.framework.traits import Traits
from culens.model.samples import Array, to_unit

_FILE = Path(__file__).with_suffix(".cu")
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
    """The blur weights the pixels as it reads them, and divides as it writes."""
    members: dict[str, Any] = {"source": source, "light": constant(traits.emits_light)}
    shares = gpu.scratch(source.size, 1)
    blur.on_cuda(gpu, mask, shares, traits)
    weighted = _Weighted("WeightedByMask", _FILE, source.size, mask=mask, **members)
    members |= {"shares": shares, "least_share": _LEAST_SHARE, "target": target}
    divided = Adapter("DividedByShare", _FILE, source.size, **members)
    blur.on_cuda(gpu, cast(Surface, weighted), divided, traits)


class _Weighted(Adapter):
    """With all that a blur asks of its source."""

    @property
    def channels(self) -> int:
        return int(self.members["source"].channels)
