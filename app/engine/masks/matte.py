"""Refines a model's coarse selection into alpha at full resolution.

The rounds of matting.py work on a reduced picture, and a guided filter gives the full size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from culens.engine.masks import guiding, matting
from culens.engine.masks.stage import Stage
from culens.filters.algorithms import blocks
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import in_parallel
from culens.model.placement import Region, grid_of
from culens.model.samples import FLOAT32, Array, from_unit, to_unit

_WEIGH = kernel(__file__, "weigh_cells")
_AVERAGE = kernel(__file__, "average_labels")
_ESTIMATE = kernel(__file__, "estimate_alpha")
_SOLVED_EDGE, _CELLS = 1536, 384  # along the long edge
_FIT_RADIUS, _EPSILON, _CONTRAST = 2, 5e-5, 1.2


@dataclass(frozen=True)
class Matte(Stage):
    """Its inputs are the selection, of any size and with its edge at one half, and the picture."""

    is_linear: bool

    @property
    def _factor(self) -> int:
        return -(-max(self.size) // _SOLVED_EDGE)

    @property
    def _side(self) -> int:
        """Of a cell, in reduced pixels."""
        return max(1, round(max(self.size) / self._factor / _CELLS))

    def input_region(self, region: Region) -> None:
        return None

    def in_tile(self, extent: Region, read: Region) -> Self:
        return self

    def reduced(self, coarse: Array, picture: Array) -> tuple[Array, int, Array]:
        """The picture's colours, the side of a cell in those, and the selection of each cell."""
        factor, side, coarse = self._factor, self._side, to_unit(coarse[..., 0])
        pixels = blocks.reduced_in_strips(
            lambda rows: guiding.colours(picture[rows], self.is_linear), self.size, factor
        )
        for axis, length in enumerate(self.size[::-1]):
            step = factor * side * coarse.shape[axis] / length
            coarse = _stretched(coarse, axis, -(-length // (factor * side)), step)
        return pixels, side, coarse

    def on_cpu(self, inputs: Sequence[Array]) -> Array:
        picture, factor = inputs[1], self._factor
        pixels, side, coarse = self.reduced(*inputs)
        alpha = coarse
        for number, weights in enumerate(matting.weights()):
            alpha = matting.Round(number, pixels, side, coarse, alpha).run(weights)

        reach, plane = 2 * _FIT_RADIUS + 1, np.empty((*self.size[::-1], 1), self.depth)

        def finish(tile: Region) -> None:
            around = tile.grown(reach).within(pixels.shape[1::-1])
            full = Region(*(each * factor for each in tile)).within(self.size)
            assert around
            assert full
            own = alpha[around.slices]
            if own.max() == 0 or own.min() == 1:
                plane[full.slices] = from_unit(own[:1, :1], self.depth)
                return
            fits = guiding.fitted(pixels[around.slices], own[..., None], _FIT_RADIUS, _EPSILON)
            part = full._replace(x=full.x - around.x * factor, y=full.y - around.y * factor)
            fits = blocks.enlarged(fits, factor, *part.slices)
            colours = guiding.colours(picture[full.slices], self.is_linear)
            plane[full.slices] = guiding.applied(fits, colours, _CONTRAST)

        in_parallel(finish, grid_of(pixels.shape[1::-1], (128, 64)))
        return plane

    def on_cuda(self, gpu: Gpu, inputs: Sequence[Surface], target: Picture) -> None:
        (coarse, picture), factor, side = inputs, self._factor, self._side
        guide = guiding.guide_on_cuda(picture, self.traits, self.is_linear)
        size = blocks.reduced_size(self.size, factor)
        grid = blocks.reduced_size(size, side)
        pixels, second, third = (gpu.scratch(size, 4) for _ in range(3))
        cells, labels, fits, first = (gpu.scratch(grid, 4) for _ in range(4))
        gpu.launch(guiding.REDUCE, size, guide=guide, plane=picture, target=pixels, factor=factor)
        across, down = (factor * side * a / b for a, b in zip(coarse.size, self.size, strict=True))
        shared: dict[str, Any] = {"cells": cells, "labels": labels, "fits": fits}
        shared |= {"means": gpu.scratch(grid, 1), "coarse": coarse, "across": across, "down": down}
        for number, (last, made) in enumerate(pairwise([pixels, first, second, third])):
            step = 1 if last is first else side
            shared |= {"is_first": made is first, "model_share": matting.MODEL_SHARES[number]}
            gpu.launch(_WEIGH, grid, pixels=last, side=step, **shared)
            gpu.launch(_AVERAGE, grid, **shared)
            guiding.fit_on_cuda(gpu, fits, matting.FIT_RADIUS, matting.EPSILON)
            gpu.launch(
                _ESTIMATE,
                made.size,
                cost=8000,
                pixels=cells if made is first else pixels,
                side=1 if made is first else side,
                priors=second if made is third else cells,
                prior_side=side if made is second else 1,
                spirals=gpu.table("int2", matting.spirals()),
                weights=gpu.table("float", matting.weights()[number]),
                target=made,
                **shared,
            )
        guiding.fit_on_cuda(gpu, third, _FIT_RADIUS, _EPSILON)
        guiding.apply_on_cuda(gpu, third, guide, target, factor, _CONTRAST)


def _stretched(plane: Array, axis: int, length: int, step: float) -> Array:
    places = ((np.arange(length) + 0.5) * step - 0.5).clip(0)
    before, after = (plane.take(places.astype(int) + i, axis, mode="clip") for i in (0, 1))
    share = np.expand_dims(places % 1, 1 - axis).astype(FLOAT32)
    return np.asarray(before + (after - before) * share)
