"""Filters that read a pixel's neighbours. The families differ in how they treat alpha."""

from typing import ClassVar

import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.filter import Filter
from culens.filters.framework.traits import Traits
from culens.model.samples import FLOAT32, Array, full_range


class AreaFilter(Filter):
    """Works on colour and leaves alpha as it is. Defines `cpu` and `on_cuda`."""

    # `cpu` also takes opaque 8-bit pixels, and then returns any native type.
    takes_bytes: ClassVar[bool] = False

    def cpu(self, values: Array, traits: Traits) -> Array:
        """Filters finite float values, without changing them in place."""
        raise NotImplementedError

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        if rounded and self.takes_bytes:
            return self._filtered(pixels, traits)
        return self._with_alpha(pixels, traits)

    def _filtered(self, values: Array, traits: Traits) -> Array:
        return channels.with_channel_axis(self.cpu(values, traits))

    def _with_alpha(self, pixels: Array, traits: Traits) -> Array:
        colour = channels.finite(channels.colour_of(pixels, traits), traits.is_searched)
        return channels.with_alpha_of(pixels, self._filtered(colour, traits), traits)


class AveragingFilter(AreaFilter):
    """Averages colour weighted by alpha, and alpha too. `cpu` gets both, with alpha last."""

    def _with_alpha(self, pixels: Array, traits: Traits) -> Array:
        values = channels.weighted(channels.finite(pixels, traits.is_searched), traits)
        return channels.unweighted(self._filtered(values, traits), traits)


class BlurFilter(AveragingFilter):
    """A mean with fixed weights, none of which is negative."""

    takes_bytes = True
    _missing = "average"
    _keeps_range = True


class RankFilter(AreaFilter):
    """Picks among values. `cpu` gets colour rounded to the source's levels.

    That is in the source's type, or in floats where values have left 0…1.
    """

    _keeps_range = True

    def _with_alpha(self, pixels: Array, traits: Traits) -> Array:
        colour, white = channels.colour_of(pixels, traits), full_range(traits.depth)[1]
        has_levels = traits.overshoots and colour.dtype == FLOAT32 != traits.depth
        if has_levels and max(-colour.min(), colour.max() - 1) * white >= 0.5:
            colour = np.rint(channels.finite(colour) * np.float32(white)) * np.float32(1 / white)
        else:
            colour = channels.at_source_depth(colour, traits)
        return channels.with_alpha_of(pixels, self._filtered(colour, traits), traits)


class CompositeFilter(AreaFilter):
    """Combines colour with averages of itself, and leaves alpha as it is.

    `cpu` gets straight colour with alpha last, so that its averages can weight by it, and
    returns colour.
    """

    def _with_alpha(self, pixels: Array, traits: Traits) -> Array:
        colour = self._filtered(channels.finite(pixels, traits.is_searched), traits)
        return channels.with_alpha_of(pixels, colour, traits)
