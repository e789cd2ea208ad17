"""Refines a model's coarse selection into alpha at full resolution.

Each pixel compares its colour with samples from a spiral around it, which count as inside or
outside by how sure they are. The most alike of each side give two colours, and alpha is the pixel's
place on the line between them. Where that line is short or misses the pixel, the likelier side
wins. Three rounds each start from the one before, and a guided filter gives the full size.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from culens.engine.masks import guiding
from culens.engine.masks.stage import Stage
from culens.filters.algorithms import blocks
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import in_parallel
from culens.model.placement import Region, grid_of
from culens.model.samples import FLOAT32, Array, from_unit, to_unit

_WEIGH = kernel(__file__, "weigh_cells")
_DOUBT = kernel(__file__, "find_doubt")
_ESTIMATE = kernel(__file__, "estimate_alpha")
_SOLVED_EDGE, _CELLS = 1536, 384  # along the long edge
_DOUBT_RADIUS = 5  # in cells
_FIT_RADIUS, _EPSILON, _CONTRAST = 1, 1e-4, 1.06
_PIXELS_AT_ONCE = 4096


class _Round(NamedTuple):
    samples: int
    reach: float  # in cells
    crowding: float  # of the samples towards the middle
    model_share: float  # of the coarse selection in a sample's alpha
    purity: float  # the power of that alpha which is the sample's weight
    full_doubt: float  # so much of the other side around a cell lets it change freely
    least_share: float  # with less of the samples' weight on one side, the prior stays
    likeness: float  # a squared difference of colours that counts as none
    openness: float  # keeps the prior's odds finite
    prior_power: float
    colour_power: float
    least_pull: float  # towards the likelier side, against the line's squared length
    pull: float  # the same, for each squared distance from the line
    contrast: float


# Tuned on composites. The first works on whole cells.
_ROUNDS = (
    _Round(48, 100, 2, 1.0, 10.0, 0.003, 1e-3, 1e-3, 0.005, 1.2, 8.0, 2e-3, 1.3, 1.04),
    _Round(48, 56, 2, 0.5, 8.0, 0.01, 1e-3, 9e-3, 0.02, 1.4, 2.0, 2e-3, 12.0, 1.04),
    _Round(24, 10, 1, 0.0, 10.0, 0.01, 1e-3, 9e-3, 0.02, 1.0, 4.8, 0.05, 4.0, 1.04),
)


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

    def on_cpu(self, inputs: Sequence[Array]) -> Array:
        (coarse, picture), factor, side = inputs, self._factor, self._side
        pixels = blocks.reduced_in_strips(
            lambda rows: guiding.colours(picture[rows], self.is_linear), self.size, factor
        )
        cells, coarse = blocks.reduced(pixels, side), to_unit(coarse[..., 0])
        for axis, length in enumerate(self.size[::-1]):
            step = factor * side * coarse.shape[axis] / length
            coarse = _stretched(coarse, axis, cells.shape[axis], step)

        first, second, third = _ROUNDS
        alpha = _estimated(first, cells, coarse, cells, coarse, coarse)
        whole = slice(0, pixels.shape[0]), slice(0, pixels.shape[1])
        prior = blocks.enlarged(alpha, side, *whole)[..., 0]
        alpha = _estimated(second, pixels, prior, cells, alpha, coarse)
        alpha = _estimated(third, pixels, alpha, cells, blocks.reduced(alpha, side)[..., 0], coarse)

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
        grid, doubt = (grid := blocks.reduced_size(size, side)), gpu.scratch(grid, 1)
        pixels, second, third = (gpu.scratch(size, 4) for _ in range(3))
        cells, weights, first = (gpu.scratch(grid, 4) for _ in range(3))
        gpu.launch(guiding.REDUCE, size, guide=guide, plane=picture, target=pixels, factor=factor)
        across, down = (factor * side * a / b for a, b in zip(coarse.size, self.size, strict=True))
        steps = (
            (pixels, side, cells, first),
            (first, 1, pixels, second),
            (second, side, second, third),
        )
        for own, (last, last_side, given, made) in zip(_ROUNDS, steps, strict=True):
            shared: dict[str, Any] = own._asdict() | {"cells": cells, "weights": weights}
            shared |= {"coarse": coarse, "across": across, "down": down, "is_first": made is first}
            gpu.launch(_WEIGH, grid, pixels=last, side=last_side, **shared)
            gpu.launch(_DOUBT, grid, target=doubt, radius=_DOUBT_RADIUS, **shared)
            gpu.launch(
                _ESTIMATE,
                made.size,
                pixels=given,
                side=1 if made is first else side,
                priors=second if made is third else cells,
                prior_side=side if made is second else 1,
                doubt=doubt,
                spiral=gpu.table("int2", _spiral(own)),
                target=made,
                **shared,
            )
        guiding.fit_on_cuda(gpu, third, _FIT_RADIUS, _EPSILON)
        guiding.apply_on_cuda(gpu, third, guide, target, factor, _CONTRAST)


@functools.cache
def _spiral(own: _Round) -> Array:
    """Steps across and down, each turned from the last by the golden angle."""
    index = np.arange(own.samples)
    places = own.reach * ((index + 0.5) / own.samples) ** own.crowding * np.exp(2.399963j * index)
    steps = np.column_stack([places.real, places.imag]).round().astype(np.int32)
    steps.flags.writeable = False
    return steps


def _stretched(plane: Array, axis: int, length: int, step: float) -> Array:
    places = ((np.arange(length) + 0.5) * step - 0.5).clip(0)
    before, after = (plane.take(places.astype(int) + i, axis, mode="clip") for i in (0, 1))
    share = np.expand_dims(places % 1, 1 - axis).astype(FLOAT32)
    return np.asarray(before + (after - before) * share)


def _estimated(
    own: _Round, pixels: Array, prior: Array, cells: Array, labels: Array, coarse: Array
) -> Array:
    """A cell's pixels share its samples, so comparing them is a product of two matrices."""
    (rows, columns), (height, width) = labels.shape, prior.shape
    side = max(-(-height // rows), -(-width // columns))
    labels = labels + (coarse - labels) * own.model_share
    means = cv2.blur(labels, (2 * _DOUBT_RADIUS + 1,) * 2, borderType=cv2.BORDER_REPLICATE)
    doubt = (np.minimum(means, 1 - means) / own.full_doubt - 0.2).clip(0, 1)
    weights = [np.maximum(each, 0.05) ** own.purity for each in (labels, 1 - labels)]
    margin = int(own.reach) + 1
    planes = [
        cv2.copyMakeBorder(each, margin, margin, margin, margin, cv2.BORDER_REFLECT).ravel()
        for each in (*cv2.split(cells), *weights)
    ]
    pitch, flat = columns + 2 * margin, [each.ravel() for each in cv2.split(pixels)]
    steps = (_spiral(own) + margin) @ (1, pitch)
    result, (down, across) = (2 * prior - 0.5).clip(0, 1), np.divmod(np.arange(side**2), side)
    result = np.ascontiguousarray(result)
    hardened, prior = result.copy(), np.ascontiguousarray(prior)

    def estimate(some: Array) -> None:
        row, column = np.divmod(some[:, None], columns)
        at = np.minimum(row * side + down, height - 1) * width
        at += np.minimum(column * side + across, width - 1)
        # Measured from one of the cell's pixels, squares keep their digits.
        colours, places = (
            np.stack([each.take(at) for each in flat], 1),
            row * pitch + column + steps,
        )
        *samples, front, back = (each.take(places) for each in planes)
        samples = [each - colours[:, i, :1] for i, each in enumerate(samples)]
        colours = colours - colours[..., :1]
        squares = samples[0] ** 2 + samples[1] ** 2 + samples[2] ** 2 + own.likeness
        terms = np.stack([*samples, np.ones_like(front), squares], 1)
        factors = np.hstack(
            [-2 * colours, _dot(colours, colours)[:, None], np.ones_like(colours[:, :1])]
        )
        near = np.square(terms.transpose(0, 2, 1) @ factors)
        np.reciprocal(near, out=near)
        sums = np.hstack([terms[:, :4] * front[:, None], terms[:, :4] * back[:, None]]) @ near

        fronts, backs = front.sum(axis=1)[:, None], back.sum(axis=1)[:, None]
        behind = sums[:, 4:7] / sums[:, 7:]
        line, apart = sums[:, :3] / sums[:, 3:4] - behind, colours - behind
        length, along = _dot(line, line), _dot(line, apart)
        place = (along / (length + 1e-6)).clip(0, 1)
        aside = (_dot(apart, apart) - 2 * place * along + place * place * length).clip(0)
        known = prior.take(at).clip(0, 1)
        odds = own.prior_power * np.log2((known + own.openness) / (1 - known + own.openness))
        odds += own.colour_power * np.log2(sums[:, 3] / fronts / (sums[:, 7] / backs))
        chance, pull = 1 / (1 + np.exp2(-odds.clip(-40, 40))), own.least_pull + own.pull * aside
        found = (((along + pull * chance) / (length + pull) - 0.5) * own.contrast + 0.5).clip(0, 1)
        balance = np.minimum(fronts, backs) / (fronts + backs) / own.least_share
        trust, start = doubt.take(some[:, None]) * np.minimum(balance, 1), hardened.take(at)
        result.put(at, start + (found - start) * trust)

    doubted, count = np.flatnonzero(doubt), _PIXELS_AT_ONCE // side
    in_parallel(
        estimate, [doubted[first : first + count] for first in range(0, len(doubted), count)]
    )
    return result


def _dot(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ncp,ncp->np", first, second))
