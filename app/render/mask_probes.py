"""The questions that the mask tools ask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from culens.engine.base import FullResult
from culens.engine.cpu import reduced
from culens.engine.masks.oklch import CHANNELS, SPANS, oklch
from culens.engine.spaces import encoding_seen
from culens.model.placement import Region
from culens.model.samples import Array
from culens.render.probes import sampled
from culens.render.renderer import scaled_traits
from culens.render.request import Pane, Probe

_BINS = 256
_MOST_SAMPLED_SIDE = 1024


@dataclass(frozen=True)
class MaskThumbnail(Probe):
    """Bytes shaped (height, width), lined up with the result, and at most `side` each way."""

    index: int
    side: int = 64

    is_lazy = True

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (sampled(panes[0].mask_of(self.index), time),)

    def answer(self, results: Sequence[FullResult], *_: object) -> Array:
        traits = results[0].traits
        size = scaled_traits(traits, min(1, self.side / max(traits.size))).size
        return reduced(results[0].read_native(Region(0, 0, *traits.size)), traits, size)[..., 0]


@dataclass(frozen=True)
class RangeHistogram(Probe):
    """256 counts from 0 to `SPANS[channel]`, of a sample of the pixels that enter a step."""

    index: int
    channel: str

    is_lazy = True

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (sampled(Pane(panes[0].source, panes[0].stack[: self.index]), time),)

    def answer(self, results: Sequence[FullResult], pane: Pane, *_: object) -> Array:
        traits = results[0].traits
        stride = max(traits.size) // _MOST_SAMPLED_SIDE + 1
        pixels = results[0].read_native(Region(0, 0, *traits.size))[::stride, ::stride]
        levels = oklch(np.ascontiguousarray(pixels), encoding_seen(pane.stack, self.index, traits))
        levels, span = levels[..., CHANNELS.index(self.channel)], SPANS[self.channel]
        return np.histogram(levels[~np.isnan(levels)].clip(0, span), _BINS, (0, span))[0]
