import math
from typing import Any

import cv2
import numpy as np

from culens.filters.framework import (
    Array,
    CompositeFilter,
    Gpu,
    Needs,
    Picture,
    Region,
    Surface,
    Traits,
)
from culens.filters.framework.analysis import analysed
from culens.filters.framework.blend import eased
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import number
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.site import canvas
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.model.colour import LIGHT

_GATHER = kernel(__file__, "gather_tones", block=(32, 4))
_SPREAD = kernel(__file__, "spread_tones", block=(64, 1))
_RELIGHT = kernel(__file__, "relight", block=(64, 4), run=(1, 4))
# These follow tone.cu. Levels are half a stop apart.
_LEVELS, _DARKEST = 42, -14
_CELLS, _LEAST_CELL = 48, 8
_BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32)
# By how many stops a neighbour pulls a pixel's base, if it is 1 to 5 levels brighter. It falls so
# slowly that no pull can reverse a gradient.
_PULLS = np.array([0.5, 0.55, 0.42, 0.28, 0.14], np.float32)


class Tone(CompositeFilter):
    """Lightens or darkens the highlights and shadows, and keeps their texture and colour.

    Each pixel gets one gain in linear light. It follows a blur of the luminance that stops at
    edges of three stops or more, so they get no halo.
    """

    highlights: float = number(0, -1, 1, "Bright areas. Below 0 it also brings back light above 1.")
    shadows: float = number(0, -1, 1, "Dark areas, by up to 2 stops.")
    whites: float = number(0, -1, 1, "The brightest pixels, by up to 1 stop.")
    blacks: float = number(0, -1, 1, "The darkest pixels, by up to 1.5 stops.")

    label = "Highlights and Shadows"
    cpu_images = 3
    example = {"highlights": -0.5, "shadows": 0.8, "whites": 0.2, "blacks": -0.2}
    _sweep_positions = 3
    _neutral = {"highlights": 0, "shadows": 0, "whites": 0, "blacks": 0}
    _space = LIGHT
    _works_in_light = _ignores_primaries = _has_analysis = True

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region, analysis=None if self._is_neutral else ())

    def cpu(self, values: Array, traits: Traits) -> Array:
        colour, cell = values[..., : traits.colours], _cell(traits)
        if self._is_neutral:
            return colour
        columns, first_row = np.arange(traits.width) + traits.whole.left, traits.whole.top

        def stops_in(top: int, bottom: int) -> Array:
            luminance = traits.encoding.luma(traits.encoding.decode(colour[top:bottom]))[..., 0]
            stops = np.log2(np.fmax(luminance, 2.0**_DARKEST))
            return np.asarray(np.minimum(stops, _DARKEST + (_LEVELS - 2) / 2))

        stops = fill_rows(traits.height, strip_rows(traits.width), stops_in)

        def counted(row: int, _: int) -> Array:
            rows = np.s_[row * cell : (row + 1) * cell]
            share, level = np.modf(2 * (stops[rows] - _DARKEST))
            bins = (columns // cell * _LEVELS + level.astype(int)).ravel()
            alpha = values[rows, :, -1].clip(0, 1) if traits.alpha else 1
            length = math.ceil(traits.width / cell) * _LEVELS
            counts = np.bincount(bins, (alpha * (1 - share)).ravel(), length)
            counts += np.bincount(bins + 1, (alpha * share).ravel(), length)
            return counts.reshape(1, -1, _LEVELS)

        pulls = analysed(lambda: _pulls(fill_rows(math.ceil(traits.height / cell), 1, counted)))
        across = ((columns + 0.5) / cell - 0.5).clip(0, pulls.shape[1] - 1).astype(np.float32)
        left, right_share = across.astype(int), across % 1

        def relit(top: int, bottom: int) -> Array:
            down = ((np.arange(top, bottom) + first_row + 0.5) / cell - 0.5).clip(0, len(pulls) - 1)
            upper, lower_share = down.astype(int), (down % 1).astype(np.float32)[:, None, None]
            lines = pulls[upper] * (1 - lower_share)
            lines += pulls.take(upper + 1, axis=0, mode="clip") * lower_share
            own, starts = stops[top:bottom], np.arange(bottom - top)[:, None] * lines.shape[1]
            share, level = np.modf(2 * (own - _DARKEST))
            at, pull = (starts + left) * _LEVELS + level.astype(int), 0 * own
            for offset, weight in (0, 1 - right_share), (_LEVELS, right_share):
                low, high = (lines.take(at + offset + i, mode="clip") for i in (0, 1))
                pull += weight * (low + (high - low) * share)
            gain = np.exp2(self._gain(own, own + pull))[..., None]
            return traits.encoding.encode(traits.encoding.decode(colour[top:bottom]) * gain)

        return fill_rows(traits.height, strip_rows(traits.width), relit)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        if self._is_neutral:
            copy_on_cuda(gpu, source, target)
            return
        cell = _cell(traits)
        across, down = (math.ceil(side / cell) for side in traits.whole[2:])
        pulls = analysed(lambda: gpu.buffer("float", across * down * _LEVELS), gpu)
        picture: dict[str, Any] = {
            "source": source,
            "canvas": canvas(traits),
            "cell": cell,
            "across": across,
        }
        grid: dict[str, Any] = {"pulls": pulls, "down": down}
        if not traits.window:
            counts = gpu.buffer("float", across * down * _LEVELS)
            gpu.launch(_GATHER, source.size, (cell, cell), counts=counts, **picture)
            gpu.launch(
                _SPREAD, (across, down), (1, 1), counts=counts, taps=_PULLS, across=across, **grid
            )
        gpu.launch(_RELIGHT, source.size, target=target, **picture, **grid, **self.values())

    def _gain(self, own: Array, base: Array) -> Array:
        """In stops. Whites and blacks follow the others, so that together they reverse nothing."""
        above = np.maximum(base + 3.6, 0)
        gain = 0.6 * self.highlights * np.where(above < 3, above * above / 6, above - 1.5)
        gain += 2 * self.shadows * eased((-0.2 - base) / 6.8)
        own = own + gain
        ends = self.whites * eased((own + 3) / 4) + 1.5 * self.blacks * eased((-3.5 - own) / 6.5)
        return np.asarray(gain + ends)


def _cell(traits: Traits) -> int:
    return max(_LEAST_CELL, math.ceil(max(traits.whole[2:]) / _CELLS))


def _pulls(counts: Array) -> Array:
    """From a histogram in each cell, the mean pull around it on a pixel of each level."""
    counts = cv2.sepFilter2D(counts, -1, _BINOMIAL, _BINOMIAL, borderType=cv2.BORDER_REPLICATE)
    shares = counts / (counts.sum(axis=2, keepdims=True) + 1e-6)
    taps = np.concatenate([-_PULLS[::-1], [0], _PULLS])[None]
    pulls = cv2.filter2D(shares.reshape(-1, _LEVELS), -1, taps, borderType=cv2.BORDER_CONSTANT)
    return pulls.reshape(counts.shape).astype(np.float32)
