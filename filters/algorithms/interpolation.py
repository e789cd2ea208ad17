"""The step with which an export makes a frame between two. interpolation.cu is the same."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import flow
from culens.filters.framework import Array, Gpu, Picture, Surface, Traits, channels
from culens.filters.framework.gpu import kernel
from culens.filters.framework.inputs import Context, Input, MultiInputFilter
from culens.filters.framework.parameters import number
from culens.filters.framework.strips import fill_rows, strip_rows

_INTERPOLATE = kernel(__file__, "interpolate", block=(32, 16))
_RADIUS, _TURNS, _FAINT = 4, 2, 0.004  # as in interpolation.cu


class Interpolate(MultiInputFilter):
    """The flow and the flow back each give a picture. Each counts where its two frames agree.

    Before a cut the frame stays as it is.
    """

    share: float = number(0.5, 0, 1, "Of the way to the next frame.")

    cpu_images = 5

    def _inputs(self, traits: Traits) -> Mapping[str, Input]:
        return {"next": Input(offset=1)}

    def _cpu(
        self, pixels: Array, traits: Traits, inputs: Mapping[str, Array], context: Context
    ) -> Array:
        if not context.fitting(traits):
            return pixels
        frames, level = (pixels, inputs["next"]), flow.level_for_film(traits.size)
        pyramids = [flow.pyramid_on_cpu(each, level, traits.encoding.is_linear) for each in frames]
        fields = flow.on_cpu(*pyramids), flow.on_cpu(*pyramids[::-1])
        values = [channels.weighted(channels.finite(each), traits) for each in frames]
        shares, likeness = (self.share, 1 - self.share), min(each.likeness for each in fields)

        def candidate(way: int, grid: Array) -> tuple[Array, Array]:
            """With its weight."""
            moved = fields[way].at(grid)
            for _ in range(_TURNS):  # towards the pixel whose path leads through here
                moved = fields[way].at(grid - shares[way] * moved)
            places = grid - shares[way] * moved, grid + shares[1 - way] * moved
            own, other = (
                channels.with_channel_axis(flow.remapped(each, at, cv2.INTER_CUBIC))
                for each, at in zip((values[way], values[1 - way]), places, strict=True)
            )
            near, far = (flow.within(at, traits.size) + 1e-3 for at in places)
            near, far = near * shares[1 - way], far * shares[way]
            unlike = flow.tent(
                channels.brightness_of(np.abs(other - own)[..., : traits.colours]), _RADIUS
            )
            mixed = own + (other - own) * (far / (near + far))[..., None]
            return mixed, 1 / np.square(unlike + _FAINT)

        def strip(top: int, bottom: int) -> Array:
            start, end = max(top - _RADIUS, 0), min(bottom + _RADIUS, traits.height)
            grid = flow.places(np.zeros((end - start, traits.width, 2), np.float32), start)
            (first, weight), (second, other) = (candidate(way, grid) for way in (0, 1))
            made = first + (second - first) * (other / (weight + other))[..., None]
            made = values[0][start:end] + (made - values[0][start:end]) * likeness
            return channels.unweighted(made[top - start : bottom - start], traits)

        return fill_rows(traits.height, strip_rows(traits.width, _RADIUS), strip)

    def _cuda(
        self,
        gpu: Gpu,
        source: Surface,
        target: Picture,
        traits: Traits,
        inputs: Mapping[str, Surface],
        context: Context,
    ) -> None:
        frames = [source, inputs["next"] if context.fitting(traits) else source]
        level, is_linear = flow.level_for_film(traits.size), traits.encoding.is_linear
        pyramids = (flow.pyramid_on_cuda(gpu, frames[::way], level, is_linear) for way in (1, -1))
        forth, back = flow.each_on_cuda(gpu, *pyramids)
        both: dict[str, Any] = {"first": frames[0], "second": frames[1], "share": self.share}
        gpu.launch(_INTERPOLATE, source.size, target=target, forth=forth, back=back, **both)
