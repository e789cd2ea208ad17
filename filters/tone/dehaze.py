import math
from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms.box import box_on_cpu, box_on_cuda
from culens.filters.framework import Array, CompositeFilter, Needs, Region, Traits, channels
from culens.filters.framework.analysis import analysed
from culens.filters.framework.arguments import Adapter, Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import number
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.model.colour import DISPLAY

_REDUCE = kernel(__file__, "reduce_scene", block=(32, 4))
_ERODE = kernel(__file__, "erode_scene")
_FIND = kernel(__file__, "find_airlight", block=(512, 1))
_MEASURE = kernel(__file__, "measure_haze")
_LIFT = kernel(__file__, "lift_haze", block=(64, 4), run=(1, 4))
_SOLVED_EDGE = 400
_GUIDE_RADIUS = 10
_MOST_REMOVED = 0.9
# These follow dehaze.cu.
_PATCH = np.ones((9, 9), np.uint8)
_LARGEST, _EPSILON, _LEAST_TRANSMISSION = 1e4, 1e-3, 0.2


class Dehaze(CompositeFilter):
    """Lifts the veil of haze from what is far away, by He, Sun and Tang's dark channel.

    The veil is measured at a long edge of about 400 pixels, and follows the picture's edges.
    """

    amount: float = number(0, -1, 1, "How much of the haze goes. Below 0 it thickens.")

    cpu_images = 3
    example = {"amount": 0.6}
    _sweep_positions = 3
    _neutral = {"amount": 0}
    _space = DISPLAY
    _has_analysis = True

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region, analysis=None if self._is_neutral else ())

    def cpu(self, values: Array, traits: Traits) -> Array:
        colour, factor = values[..., : traits.colours], _factor(traits)
        if self._is_neutral:
            return colour
        air, fits = analysed(lambda: _veil(values, traits))
        left, first_row = traits.whole[:2]
        fits = _enlarged(fits.swapaxes(0, 1), factor, left, left + traits.width).swapaxes(0, 1)
        fits = np.ascontiguousarray(fits)

        def lifted(top: int, bottom: int) -> Array:
            own = _enlarged(fits, factor, first_row + top, first_row + bottom)
            guide = _guide(_visible(values[top:bottom], traits), air)
            haze = (own[..., 0] * guide + own[..., 1]).clip(0, 1)
            passed = np.maximum(1 - _MOST_REMOVED * self.amount * haze, _LEAST_TRANSMISSION)
            return np.asarray((colour[top:bottom] - air) / passed[..., None] + air)

        return fill_rows(traits.height, strip_rows(traits.width), lifted)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        if self._is_neutral:
            copy_on_cuda(gpu, source, target)
            return
        factor, (left, top, width, height) = _factor(traits), traits.whole
        size = math.ceil(width / factor), math.ceil(height / factor)
        air, fits = analysed(lambda: (gpu.buffer("float4", 1), gpu.scratch(size, 4)), gpu)
        if not traits.window:
            small, lows, moments, means = (gpu.scratch(size, 4) for _ in range(4))
            gpu.launch(_REDUCE, size, source=source, target=small, factor=factor)
            gpu.launch(_ERODE, size, source=small, target=lows)
            gpu.launch(_FIND, (1, 1), small=small, lows=lows, air=air)
            gpu.launch(_MEASURE, size, small=small, lows=lows, air=air, target=moments)
            box_on_cuda(gpu, moments, means, _GUIDE_RADIUS, traits)
            fitted = Adapter("Fitted", self.cuda_file, size, means=means)
            box_on_cuda(gpu, fitted, fits, _GUIDE_RADIUS, traits)
        scene: dict[str, Any] = {
            "air": air,
            "fits": fits,
            "scale": 1 / factor,
            "share": _MOST_REMOVED * self.amount,
        }
        gpu.launch(_LIFT, source.size, source=source, target=target, left=left, top=top, **scene)


def _factor(traits: Traits) -> int:
    return math.ceil(max(traits.whole[2:]) / _SOLVED_EDGE)


def _visible(rows: Array, traits: Traits) -> Array:
    return channels.weighted(rows, traits)[..., : traits.colours].clip(0, _LARGEST)


def _guide(seen: Array, air: Array) -> Array:
    return np.minimum(cv2.transform(seen, 1 / (air[None] * len(air))), 2)


def _veil(values: Array, traits: Traits) -> tuple[Array, Array]:
    """The colour of the air, and a small grid of the haze's slope and offset in the guide."""
    factor = _factor(traits)

    def reduced(row: int, _: int) -> Array:
        sums = _visible(values[row * factor : (row + 1) * factor], traits).mean(axis=0)
        starts = np.arange(0, traits.width, factor)
        widths = np.diff(starts, append=traits.width).astype(np.float32)
        return np.asarray(np.add.reduceat(sums, starts) / widths[:, None])[None]

    small = fill_rows(math.ceil(traits.height / factor), 1, reduced)
    lows = channels.with_channel_axis(cv2.erode(small, _PATCH))
    # The haziest patches count by far the most. A choice of them would jump during a drag.
    dark = np.maximum(lows.min(axis=2, keepdims=True), 0.05).astype(float)
    weights = (dark / (1 + dark)) ** 24
    air = np.maximum((small * weights).sum((0, 1)) / weights.sum(), 0.01).astype(np.float32)
    # Dilating undoes the erosion's spread, which would leave a halo around dark things.
    haze, guide = cv2.dilate(np.minimum((lows / air).min(axis=2), 1), _PATCH), _guide(small, air)
    moments = np.dstack([guide, haze, guide * guide, guide * haze])
    guide, haze, square, product = box_on_cpu(moments, _GUIDE_RADIUS).transpose(2, 0, 1)
    slope = (product - guide * haze) / (square - guide * guide + _EPSILON)
    return air, box_on_cpu(np.dstack([slope, haze - slope * guide]), _GUIDE_RADIUS)


def _enlarged(grid: Array, factor: int, start: int, stop: int) -> Array:
    """These rows of it. Not by OpenCV, whose rounding depends on where a part starts."""
    places = ((np.arange(start, stop) + 0.5) / factor - 0.5).clip(0, len(grid) - 1)
    first, share = places.astype(int), (places % 1).astype(np.float32)[:, None, None]
    return np.asarray(grid[first] * (1 - share) + grid.take(first + 1, 0, mode="clip") * share)
