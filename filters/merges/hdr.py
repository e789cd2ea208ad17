from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from culens.filters.framework import Array, Region, Surface, Traits
from culens.filters.framework.arguments import Buffer
from culens.filters.framework.blend import eased
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import number, switch
from culens.filters.merges import warping
from culens.filters.merges.bracket import (
    NOISE,
    Bracket,
    Exposure,
    brightnesses,
    by_brightness,
    light_by,
    measured,
)
from culens.filters.merges.mode import ALIGN_HELP, DEGHOST_HELP, Card, Frames, Mode
from culens.model.samples import FLOAT32

_ADD = kernel(__file__, "add_exposure")


class _Terms(NamedTuple):
    """The numbers with which one frame is added."""

    per_white: float
    per_gain: float
    weight: float  # the less noise, the more
    despite_motion: (
        float  # its share of that. A brighter frame has nothing that the reference lacks.
    )
    last_resort: float  # where all frames are clipped, the darkest counts
    clip: float  # from this value on it has no weight
    per_fade: float
    strictness: float  # against the motion of a cell, per stop
    pixel_strictness: float  # against things that are smaller than a cell
    trusted: float  # with this much weight so far, a pixel is judged against the mean
    noise: float


class Hdr(Mode):
    """Linear light from a bracket of exposures."""

    deghost: float = number(0.5, 0, 1, DEGHOST_HELP)
    align: bool = switch(True, ALIGN_HELP)

    label = "HDR"
    needs_light = True

    def reference_of(self, frames: Frames) -> int:
        """The middle exposure, and of two the one that is nearer to middle grey."""
        order, levels = by_brightness(frames), brightnesses(frames)
        middle = order[(len(order) - 1) // 2], order[len(order) // 2]
        return min(middle, key=lambda index: abs(levels[index] - 0.46))

    def result_of(self, frames: Frames) -> Traits:
        own = frames.traits(frames.reference)
        return own._replace(depth=FLOAT32, encoding=own.encoding.linearised())

    def cpu(self, frames: Frames) -> Array:
        bracket, traits = self._bracket(frames), frames.traits(frames.reference)
        sums = warping.Sums(traits.size, traits.colours)
        for each in bracket.exposures:
            add = partial(self._add, sums, frames.pixels(each.frame), bracket, each)
            warping.for_tiles(traits.size, add)
        return sums.divided(frames.pixels(frames.reference))

    def cuda(self, gpu: Card, frames: Frames, target: Surface) -> None:
        bracket, sums = self._bracket(frames), gpu.scratch(target.size, 4)
        is_linear = bracket.curve is None
        curve = (
            Buffer("const float", 0) if bracket.curve is None else gpu.table("float", bracket.curve)
        )
        for each in bracket.exposures:
            with gpu.scope():
                gpu.launch(
                    _ADD,
                    target.size,
                    frame=warping.warped_frame(
                        frames.surface(each.frame), each.matrix, floored=is_linear
                    ),
                    sums=sums,
                    is_first=int(each.frame == frames.reference),
                    curve=curve,
                    has_curve=int(not is_linear),
                    motion=warping.cells_on_cuda(gpu, each.motion),
                    side=bracket.side,
                    **self._terms(bracket, each)._asdict(),
                )
        warping.divide_on_cuda(gpu, sums, frames.surface(frames.reference), target)

    def _bracket(self, frames: Frames) -> Bracket:
        bracket = frames.remembered(("bracket", self.align), lambda: measured(frames, self.align))
        frames.expect([each.frame for each in bracket.exposures])
        return bracket

    def _terms(self, bracket: Bracket, exposure: Exposure) -> _Terms:
        gain, own = exposure.gain, bracket.exposures[0].gain
        darkest = min(each.gain for each in bracket.exposures)
        clip, fade = (0.92, 0.25) if bracket.curve is None else (0.96, 0.16)
        return _Terms(
            per_white=1 / exposure.white,
            per_gain=1 / gain,
            weight=(gain / darkest) ** 1.5,
            despite_motion=1e-4 if gain <= own else 0.0,
            last_resort=1e-5 * (darkest / gain) ** 4,
            clip=clip,
            per_fade=1 / fade,
            strictness=32 * self.deghost**2,
            pixel_strictness=3 * self.deghost,
            trusted=0.5 * (gain / darkest) ** 1.5 if gain <= own else 0.0,
            noise=3 * NOISE / min(gain, own),
        )

    def _add(
        self, sums: warping.Sums, pixels: Array, bracket: Bracket, exposure: Exposure, tile: Region
    ) -> None:
        terms, curve = self._terms(bracket, exposure), bracket.curve
        values, cover = warping.warped_region(pixels, exposure.matrix, tile, floored=curve is None)
        values = values if exposure.white == 1 else values * terms.per_white
        light = light_by(curve, values) * terms.per_gain
        motion = warping.between_cells(exposure.motion, bracket.side, tile)
        still, so_far = eased(2 - motion * terms.strictness), sums.weights[tile.slices]
        own = _largest(light).clip(0) + terms.noise
        ratio = own / ((_largest(sums.colours[tile.slices]) / so_far).clip(0) + terms.noise)
        apart = np.where(so_far > terms.trusted, np.abs(np.log2(ratio)), 0)
        still *= eased(2 - apart * terms.pixel_strictness)
        exposed = eased((terms.clip - _largest(values)) * terms.per_fade) * cover
        # Past a darker frame's end, its repeated edge is nearer the truth than a clipped value.
        reach = np.maximum(cover, (ratio > 1) * np.float32(0.01))
        weights = exposed * terms.weight * (still + terms.despite_motion)
        sums.add(tile, light, weights + reach * terms.last_resort * (still + 1e-3))


def _largest(colours: Array) -> Array:
    planes = cv2.split(colours)
    return planes[0] if len(planes) == 1 else cv2.max(cv2.max(planes[0], planes[1]), planes[2])
