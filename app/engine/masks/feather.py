"""A Gaussian blur of a plane.

The filters' Gaussian has one σ for both axes and many kernels. This one follows a picture that
was stretched, and its one kernel serves every σ. A wide blur is two of half the variance, with
only every so many samples kept between them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from culens.engine.masks.stage import Stage, grown
from culens.filters.framework import channels
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.filter import Needs
from culens.filters.framework.gpu import Gpu, kernel
from culens.model.placement import Box, Region
from culens.model.samples import FLOAT32, Array

_BLUR = kernel(__file__, "blur_plane", block=(64, 4))
_WIDEST_DIRECT = 4
_LEAST_SIGMA = 0.01
_VISIBLE_SIGMAS = 5  # farther out, 16 bits round the blur to 0


class _Pass(NamedTuple):
    """Along one axis, sample i of the result lies at `start + i * stride` of the input."""

    is_vertical: bool
    length: int
    start: float
    stride: float
    sigma: float
    # In a tile the result and the input start at these samples of the whole.
    first: int = 0
    skipped: int = 0

    @property
    def radius(self) -> int:
        return math.ceil(4 * self.sigma)

    def on_cpu(self, plane: Array) -> Array:
        offsets = np.arange(-self.radius, self.radius + 1)
        if self.stride == 1:
            taps = [cv2.getGaussianKernel(len(offsets), self.sigma), np.ones(1)]
            across, down = taps[:: -1 if self.is_vertical else 1]
            return cv2.sepFilter2D(plane, -1, across, down, borderType=cv2.BORDER_REPLICATE)
        from scipy.sparse import csr_array  # slow to load

        plane = plane if self.is_vertical else plane.T
        centres = self.start + (self.first + np.arange(self.length)[:, None]) * self.stride
        places = np.rint(centres).astype(int) + offsets
        weights = np.exp(-0.5 * ((places - centres) / self.sigma) ** 2)
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(FLOAT32)
        starts = np.arange(self.length + 1) * len(offsets)
        entries = weights.ravel(), (places - self.skipped).clip(0, len(plane) - 1).ravel(), starts
        result = csr_array(entries, (self.length, len(plane))) @ plane
        return np.ascontiguousarray(result if self.is_vertical else result.T)


@dataclass(frozen=True)
class Feather(Stage):
    sigmas: tuple[float, float]  # in pixels, across and down
    origin: tuple[int, int] = (0, 0)  # of a tile

    def box(self, inputs: Sequence[Box | None]) -> Box | None:
        return grown(inputs[0], *(_VISIBLE_SIGMAS * sigma + 1 for sigma in self.sigmas))

    def input_region(self, region: Region) -> Needs:
        """Each of a wide blur's two passes reads 4σ/√2 and a little more."""
        return Needs(region.grown(math.ceil(7 * max(self.sigmas)) + 2))

    def in_tile(self, extent: Region, read: Region) -> Self:
        return replace(self, size=extent[2:], origin=extent[:2])

    def on_cpu(self, inputs: Sequence[Array]) -> Array:
        plane = channels.converted(inputs[0], FLOAT32)[..., 0]
        for each in self._passes():
            plane = each.on_cpu(plane)
        return channels.converted(plane[..., None], self.depth)

    def on_cuda(self, gpu: Gpu, inputs: Sequence[Surface], target: Picture) -> None:
        source: Picture = inputs[0]
        for each in (passes := self._passes()):
            size = (source.width, each.length) if each.is_vertical else (each.length, source.height)
            result = target if each is passes[-1] else gpu.scratch(size, 1)
            gpu.launch(
                _BLUR,
                size,
                cost=20 * each.radius,
                source=source,
                target=result,
                is_vertical=each.is_vertical,
                start=each.start,
                stride=each.stride,
                first=each.first,
                skipped=each.skipped,
                radius=each.radius,
                falloff=-0.5 * math.log2(math.e) / each.sigma**2,
            )
            source = result

    def _passes(self) -> list[_Pass]:
        """The horizontal ones run between the vertical ones, where the rows are few."""
        first, *last = self._along(True)
        return [first, *self._along(False), *last]

    def _along(self, is_vertical: bool) -> list[_Pass]:
        length = self.size[is_vertical]
        # The upper bound matters only in a tight crop, whose mask is nearly flat by then.
        sigma = min(max(self.sigmas[is_vertical], _LEAST_SIGMA), 4.0 * max(self.size))
        if sigma <= _WIDEST_DIRECT:
            return [_Pass(is_vertical, length, 0.0, 1.0, sigma)]
        sigma /= math.sqrt(2)
        stride = float(math.floor(sigma))
        margin = math.ceil(4 * sigma / stride) + 1
        origin = self.origin[is_vertical]
        first, rest = divmod(origin, int(stride))
        kept = math.ceil((rest + length) / stride) + 2 * margin
        return [
            _Pass(is_vertical, kept, -margin * stride, stride, sigma, first, origin),
            _Pass(is_vertical, length, float(margin), 1 / stride, sigma / stride, origin, first),
        ]
