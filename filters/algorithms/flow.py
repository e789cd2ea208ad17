"""Dense optical flow: where each pixel of one picture lies in another. flow.cu is the same.

It works from coarse to fine. At each level Lucas and Kanade's method refines the flow, and each
pixel adopts a neighbour's flow where that matches better, which keeps the edges of things that
move. Every choice is a weighted mean, so that the engines' rounding cannot tip one.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.arguments import Adapter, Picture, Record, constant
from culens.filters.framework.gpu import Gpu, Kernel, Pair, kernel
from culens.filters.framework.strips import fill_rows, in_strips, strip_rows
from culens.model.samples import Array

_BRIGHTNESS, _HALVE, _DETAIL, _REFINE, _ADOPT, _SMOOTH = (
    kernel(__file__, name)
    for name in (
        *("take_brightness", "halve_layers", "take_detail"),
        *("refine_flow", "adopt_flow", "smooth_flow"),
    )
)
_LIKENESS = kernel(__file__, "find_likeness", block=(256, 1))
# How far away a neighbour lies and the radius in which it is compared. None refines.
_STEPS = None, (12, 2), None, (5, 2), (2, 1)
_LEAST_SIDE, _LIKENED_SIDE, _FILM_SIDE = 4, 128, 1024
# These are as in flow.cu.
_DETAIL_RADIUS, _CONTRAST, _BRIGHTNESS_SHARE = 3, 0.05, 0.05
_WINDOW, _FAINT, _DAMPING, _LEAST_DAMPING = 4, 2e-4, 0.1, 0.01
_SPREAD, _EDGE = 4, 20.0
_ALIKE, _UNLIKE, _FEATURELESS = 0.3, 0.44, 1e-5


class Level(NamedTuple):
    brightness: Any
    detail: Any  # what is matched. It hardly changes with the exposure.


class Pyramid(NamedTuple):
    size: Pair  # of the picture
    level: int  # how often that was halved for the first of the levels
    levels: list[Level]  # arrays, or on the card `Layers` with one for each picture
    pictures: int = 1


class Field(NamedTuple):
    """The flow at a pyramid's first level."""

    values: Array
    size: Pair
    level: int
    likeness: float  # 1 where the pictures show one scene, and 0 across a cut

    def rows(self, top: int, bottom: int) -> Array:
        """At the picture's size: how many pixels to the right and down each one has moved."""
        first = max((top >> self.level) - 1, 0)
        whole = _enlarged(self.values[first : (bottom >> self.level) + 2], 2**self.level)
        return whole[top - (first << self.level) :][
            : min(bottom, self.size[1]) - top, : self.size[0]
        ]

    def at(self, positions: Array) -> Array:
        """As `rows`, anywhere."""
        scale = 2**self.level
        moved = remapped(self.values, (positions + 0.5) * (1 / scale) - 0.5)
        return np.asarray(moved * scale)


def level_for_film(size: Pair) -> int:
    """Finer ones would cost much, and gain little."""
    return max(((max(size) - 1) // _FILM_SIDE).bit_length(), 1)


def pyramid_on_cpu(pixels: Array, level: int = 1, is_linear: bool = False) -> Pyramid:
    """White should be about 1."""
    plane, levels = in_strips(partial(channels.brightness_of, is_linear=is_linear), pixels), []
    for index in range(len(_sizes(size := (pixels.shape[1], len(pixels)), level))):
        plane = _halved(plane) if index else plane
        if index >= level:
            levels.append(Level(plane, in_strips(_detail, plane, _DETAIL_RADIUS)))
    return Pyramid(size, level, levels)


def on_cpu(first: Pyramid, second: Pyramid) -> Field:
    flow: Array = np.zeros((*first.levels[-1].detail.shape, 2), np.float32)
    for index, (own, other) in reversed(
        [*enumerate(zip(first.levels, second.levels, strict=True))]
    ):
        flow = _enlarged(flow, 2)[: len(own.detail), : own.detail.shape[1]]
        for step in _STEPS:
            improve = partial(_adopted, *step) if step else _refined
            flow = _improved(improve, flow, own.detail, other.detail, sum(step or (_WINDOW, 1)))
        flow = _improved(_smoothed, flow, own.brightness, other.brightness, _SPREAD)
        if index == _likened_level(first):
            likeness = _likeness(own.detail, remapped(other.detail, places(flow)))
    return Field(flow, first.size, first.level, likeness)


def places(flow: Array, top: int = 0) -> Array:
    """Where the pixels of rows from `top` on have moved to, as `cv2.remap` takes it."""
    columns, rows = np.arange(flow.shape[1]), np.arange(top, top + len(flow))
    grid = cv2.merge(np.meshgrid(columns.astype(np.float32), rows.astype(np.float32)))
    return np.asarray(flow + grid)


def within(at: Array, size: Pair) -> Array:
    """1 for places in a picture of that size, and 0 a pixel beyond its edge."""
    x, y = cv2.split(at)
    inside = np.minimum(np.minimum(x + 1, size[0] - x), np.minimum(y + 1, size[1] - y))
    return np.asarray(inside.clip(0, 1))


def remapped(values: Array, at: Array, method: int = cv2.INTER_LINEAR) -> Array:
    none: Any = None  # a second map
    return cv2.remap(values, at, none, method, borderMode=cv2.BORDER_REPLICATE)


def tent(values: Array, radius: int) -> Array:
    """A weighted mean around each pixel, as in tents.cuh."""
    return _filtered(values, radius + 1 - np.abs(np.arange(-radius, radius + 1)))


def pyramid_on_cuda(
    gpu: Gpu, pictures: Picture | Sequence[Picture], level: int = 1, is_linear: bool = False
) -> Pyramid:
    """Several pictures of one size share their launches."""
    pictures = [pictures] if isinstance(pictures, Picture) else pictures
    count, sizes, levels = len(pictures), _sizes(pictures[0].size, level), []
    start = min(level, 1)
    plane = _layers(gpu, "float", sizes[start], count)
    for layer, picture in enumerate(pictures):
        way: dict[str, Any] = {"layer": layer, "halves": constant(start), "is_linear": is_linear}
        gpu.launch(_BRIGHTNESS, sizes[start], source=picture, target=plane, **way)
    for index in range(start, len(sizes)):
        if index > start:
            plane = _filled(gpu, _HALVE, "float", sizes[index], count, source=plane)
        if index >= level:
            detail = _filled(gpu, _DETAIL, "float", sizes[index], count, source=plane)
            levels.append(Level(plane, detail))
    return Pyramid(pictures[0].size, level, levels, count)


def on_cuda(gpu: Gpu, first: Pyramid, second: Pyramid) -> Picture:
    """A picture whose first two channels are as `Field.rows`. See Field in flow.cu."""
    return each_on_cuda(gpu, first, second)[0]


def each_on_cuda(gpu: Gpu, first: Pyramid, second: Pyramid) -> list[Picture]:
    """To each picture of the second pyramid, from the same or the only one of the first."""
    count, sizes = second.pictures, _sizes(first.size, first.level)[first.level :]
    flow, likenesses = (
        _layers(gpu, "float2", (1, 1), count, zeroed=True),
        gpu.buffer("float", count),
    )
    for index, (own, other) in reversed(
        [*enumerate(zip(first.levels, second.levels, strict=True))]
    ):
        pair: dict[str, Any] = {"first": own.detail, "second": other.detail}
        turns = [_layers(gpu, "float2", sizes[index], count) for _ in range(2)]
        for turn, step in enumerate(_STEPS):
            if step:
                _launch(
                    gpu,
                    _ADOPT,
                    turns[0],
                    flow=flow,
                    **pair,
                    apart=step[0],
                    radius=constant(step[1]),
                )
            else:
                _launch(gpu, _REFINE, turns[0], flow=flow, **pair, enlarges=not turn)
            flow, turns = turns[0], turns[::-1]
        _launch(gpu, _SMOOTH, turns[0], flow=flow, first=own.brightness)
        flow = turns[0]
        if index == _likened_level(first):
            gpu.launch(
                _LIKENESS, (count * _LIKENESS.block[0], 1), flow=flow, likenesses=likenesses, **pair
            )
    found: dict[str, Any] = {"flow": flow, "likenesses": likenesses, "scale": 2.0**first.level}
    return [
        Adapter("Field", _REFINE.file, first.size, layer=layer, **found) for layer in range(count)
    ]


def _layers(gpu: Gpu, cell: str, size: Pair, count: int, zeroed: bool = False) -> Record:
    cells = gpu.buffer(cell, size[0] * size[1] * count, zeroed)
    return Record("Layers", _REFINE.file, cells=cells, width=size[0], height=size[1], count=count)


def _launch(gpu: Gpu, step: Kernel, target: Record, **arguments: Any) -> None:
    width, height, count = (target.members[name] for name in ("width", "height", "count"))
    gpu.launch(
        step, (width, (height + -height % step.block[1]) * count), target=target, **arguments
    )


def _filled(gpu: Gpu, step: Kernel, cell: str, size: Pair, count: int, source: Record) -> Record:
    _launch(gpu, step, target := _layers(gpu, cell, size, count), source=source)
    return target


def _sizes(size: Pair, level: int) -> list[Pair]:
    sizes = [size]
    while len(sizes) <= level or min(sizes[-1]) >= 2 * _LEAST_SIDE:
        sizes.append(((sizes[-1][0] + 1) // 2, (sizes[-1][1] + 1) // 2))
    return sizes


def _likened_level(pyramid: Pyramid) -> int:
    """One so coarse that noise does not count."""
    sizes = _sizes(pyramid.size, pyramid.level)[pyramid.level : -1]
    return sum(max(size) > _LIKENED_SIDE for size in sizes)


def _likeness(own: Array, other: Array) -> float:
    mismatch = np.var(own - other) / (own.var() + other.var() + _FEATURELESS)
    return float(np.interp(mismatch, (_ALIKE, _UNLIKE), (1, 0)))


def _filtered(plane: Array, weights: Array, anchor: int = -1) -> Array:
    taps = (weights / weights.sum()).astype(np.float32)
    return cv2.sepFilter2D(plane, -1, taps, taps, None, (anchor, anchor), 0, cv2.BORDER_REPLICATE)


def _halved(plane: Array) -> Array:
    blurred = in_strips(lambda rows: _filtered(rows, np.array([1, 3, 3, 1]), 1), plane, 2)
    return blurred[::2, ::2].copy()


def _detail(plane: Array) -> Array:
    """Strong edges are softened, or they would take faint surroundings along."""
    detail = plane - tent(plane, _DETAIL_RADIUS)
    return np.asarray(detail / (1 + np.abs(detail) * (1 / _CONTRAST)) + _BRIGHTNESS_SHARE * plane)


def _enlarged(flow: Array, factor: int) -> Array:
    return cv2.resize(flow * factor, None, None, factor, factor)


def _improved(
    step: Callable[[Array, Array, Array, int], Array],
    flow: Array,
    first: Array,
    second: Array,
    reach: int,
) -> Array:
    def strip(top: int, bottom: int) -> Array:
        rows = slice(start := max(top - reach, 0), bottom + reach)
        return step(flow[rows], first[rows], second, start)[top - start : bottom - start]

    return fill_rows(len(flow), strip_rows(flow.shape[1], reach // 2), strip)


def _neighbours(values: Array, apart: int, directions: Sequence[Pair]) -> list[Array]:
    padded = cv2.copyMakeBorder(values, apart, apart, apart, apart, cv2.BORDER_REPLICATE)
    return [
        padded[apart * (1 + y) :, apart * (1 + x) :][: len(values), : values.shape[1]]
        for x, y in directions
    ]


def _mean(flows: Sequence[Array], weights: Sequence[Array]) -> Array:
    total = 1 / sum(weights)
    return np.asarray(
        sum(
            each * channels.widened(own * total, 2)
            for each, own in zip(flows, weights, strict=True)
        )
    )


def _refined(flow: Array, first: Array, second: Array, top: int) -> Array:
    warped = remapped(second, at := places(flow, top))
    u, v = cv2.split(flow)
    error, both = warped - first, warped + first
    across, down = (
        cv2.Sobel(both, -1, *order, ksize=1, scale=0.25, borderType=cv2.BORDER_REPLICATE)
        for order in ((1, 0), (0, 1))
    )
    squared, slope = error * error + _FAINT**2, across * across + down * down
    weight = within(at, (second.shape[1], len(second))) / np.sqrt(squared + slope)
    # Where the picture says little or matches badly, the flow tends to its mean around there.
    damping = (_DAMPING * squared + _LEAST_DAMPING * slope) * (weight + 1e-3)
    wanted, sideways, upright = across * u + down * v - error, weight * across, weight * down
    terms = sideways * across + damping, sideways * down, upright * down + damping
    sides = sideways * wanted + damping * u, upright * wanted + damping * v
    xx, xy, yy, bx, by = (tent(each, _WINDOW) for each in (*terms, *sides))
    scale = 1 / (xx * yy - xy * xy)
    return np.asarray(cv2.merge([(yy * bx - xy * by) * scale, (xx * by - xy * bx) * scale]))


def _adopted(apart: int, radius: int, flow: Array, first: Array, second: Array, top: int) -> Array:
    flows = _neighbours(flow, apart, [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    grid = places(np.zeros_like(flow), top)
    costs = [
        tent(cv2.absdiff(remapped(second, grid + each), first), radius) + _FAINT for each in flows
    ]
    least = np.min(costs, axis=0)
    # The floor keeps the powers from becoming denormal numbers, which are slow.
    return _mean(flows, [cv2.pow(np.maximum(least / cost, 0.1), 8 * radius) for cost in costs])


def _smoothed(flow: Array, first: Array, second: Array, top: int) -> Array:
    around = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    flows = _neighbours(flow, _SPREAD, around)
    weights = [
        1
        / (
            sum(cv2.split(np.square(each - flow)), np.float32(1))
            * (1 + _EDGE * np.abs(other - first))
        )
        for each, other in zip(flows, _neighbours(first, _SPREAD, around), strict=True)
    ]
    return _mean(flows, weights)
