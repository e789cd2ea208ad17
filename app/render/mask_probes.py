"""The questions that the mask tools ask."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from culens.encoding import Floats
from culens.engine import native
from culens.engine.base import FullResult
from culens.engine.cpu import reduced
from culens.engine.masks.oklch import CHANNELS, SPANS, oklch
from culens.image import Image, encoding_of
from culens.placement import Region
from culens.render.probes import sampled
from culens.render.renderer import scaled_traits
from culens.render.request import Pane, Probe
from culens.samples import Array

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

    def answer(self, results: Sequence[FullResult], *_: object) -> Array:
        traits = results[0].traits
        stride = max(traits.size) // _MOST_SAMPLED_SIDE + 1
        pixels = results[0].read_native(Region(0, 0, *traits.size))[::stride, ::stride]
        levels = oklch(np.ascontiguousarray(pixels), traits.encoding)
        levels, span = levels[..., CHANNELS.index(self.channel)], SPANS[self.channel]
        return np.histogram(levels[~np.isnan(levels)].clip(0, span), _BINS, (0, span))[0]


@dataclass(frozen=True)
class RangeLevels(Probe):
    """As `oklch_of`, of what enters a step, in a region of the result. None outside that."""

    index: int
    region: Region

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return (panes[0].original(self.index)._replace(scale=1.0),)

    def answer(self, results: Sequence[FullResult], *_: object) -> Floats | None:
        traits = results[0].traits
        region = self.region.within(traits.size)
        return region and oklch(results[0].read_native(region), traits.encoding)


def oklch_of(values: Array, image: Image) -> Floats:
    """Lightness, chroma and hue as a range sees them, of what `Values` has read from this image.

    The shape is (height, width, 3). A grey's hue is NaN.
    """
    pixels = native.native_pixels(dataclasses.replace(image, pixels=values))
    return oklch(pixels, encoding_of(image))
