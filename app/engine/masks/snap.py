"""A mask's `refine`: the fast guided filter of He and Sun (2015), with a guide in colour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from culens.edit.masks import Refine
from culens.engine.masks.stage import Stage, grown
from culens.filters.framework import channels
from culens.filters.framework.arguments import Picture, Record, Surface
from culens.filters.framework.filter import Needs
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.site import canvas
from culens.filters.framework.strips import fill_rows, in_strips, strip_rows
from culens.model.colour import SRGB
from culens.model.placement import Box, Region
from culens.model.samples import FLOAT32, Array, from_unit

_REDUCE = kernel(__file__, "reduce_guide")
_FIT = kernel(__file__, "fit_guide")
_AVERAGE = kernel(__file__, "average_fits")
_APPLY = kernel(__file__, "apply_fits", block=(64, 4))
_SOLVED_EDGE = 1024
_WIDEST_RADIUS = 8  # in reduced pixels; a wider window is solved at a smaller size


@dataclass(frozen=True)
class Snap(Stage):
    """Its inputs are the plane and the picture."""

    refine: Refine
    long_edge: float  # the source's, in this picture's pixels
    is_linear: bool  # such a picture guides as the screen shows it
    origin: tuple[int, int] = (0, 0)  # of a tile

    @property
    def factor(self) -> int:
        needed = math.ceil(self.refine.radius * self.long_edge / _WIDEST_RADIUS)
        return min(max(1, round(self.long_edge / _SOLVED_EDGE), needed), max(self.size))

    @property
    def _radius(self) -> int:
        radius = round(self.refine.radius * self.long_edge / self.factor)
        return min(max(1, radius), _WIDEST_RADIUS)

    @property
    def reach(self) -> int:
        return (2 * self._radius + 2) * self.factor

    @property
    def _reduced_size(self) -> tuple[int, int]:
        return -(-self.size[0] // self.factor), -(-self.size[1] // self.factor)

    def box(self, inputs: Sequence[Box | None]) -> Box | None:
        return self.whole if self.refine.contrast < 1 else grown(inputs[0], self.reach, self.reach)

    def input_region(self, region: Region) -> Needs:
        return Needs(region.grown(self.reach), self.factor)

    def in_tile(self, extent: Region, read: Region) -> Self:
        return replace(self, size=extent[2:], origin=extent[:2])

    def on_cpu(self, inputs: Sequence[Array]) -> Array:
        factor, (width, height) = self.factor, self.size
        guide = in_strips(self._guide, inputs[1])
        colour, plane = self._reduced(guide), self._reduced(channels.converted(inputs[0], FLOAT32))
        mean_colour, mean_plane = self._mean(colour), self._mean(plane)
        covariance = self._mean(colour * plane) - mean_colour * mean_plane
        rows = [
            self._mean(colour * colour[..., i, None]) - mean_colour * mean_colour[..., i, None]
            for i in range(3)
        ]
        spread = np.stack(rows, axis=2) + self.refine.epsilon * np.eye(3)
        slope = np.linalg.solve(spread, covariance[..., None])[..., 0]
        fits = np.dstack([slope, mean_plane - (slope * mean_colour).sum(axis=2, keepdims=True)])
        fits = self._mean(fits).astype(FLOAT32)
        fits = cv2.resize(fits, None, None, factor, factor, cv2.INTER_LINEAR)[:height, :width]

        def strip(top: int, bottom: int) -> Array:
            own, colours = fits[top:bottom], guide[top:bottom]
            value: Array = own[..., 3] + sum(own[..., i] * colours[..., i] for i in range(3))
            spread: Array = (value - 0.5) * self.refine.contrast + 0.5
            return from_unit(spread, self.depth)[..., None]

        return fill_rows(height, strip_rows(width), strip)

    def on_cuda(self, gpu: Gpu, inputs: Sequence[Surface], target: Picture) -> None:
        size, factor, radius = self._reduced_size, self.factor, self._radius
        shown = canvas(self.traits._replace(encoding=SRGB if self.is_linear else SRGB.linearised()))
        guide = Record("Guide", _FIT.file, picture=inputs[1], canvas=shown)
        small, fits = gpu.scratch(size, 4), gpu.scratch(size, 4)
        gpu.launch(_REDUCE, size, guide=guide, plane=inputs[0], target=small, factor=factor)
        epsilon, contrast = self.refine.epsilon, self.refine.contrast
        gpu.launch(_FIT, size, source=small, target=fits, radius=radius, epsilon=epsilon)
        gpu.launch(_AVERAGE, size, source=fits, target=small, radius=radius)
        scale, (left, top) = 1 / factor, self.origin
        gpu.launch(
            _APPLY,
            self.size,
            guide=guide,
            fits=small,
            target=target,
            scale=scale,
            left=left,
            top=top,
            skipped_columns=left // factor,
            skipped_rows=top // factor,
            contrast=contrast,
        )

    def _guide(self, pixels: Array) -> Array:
        colour = channels.finite(channels.as_rgb(pixels))[..., :3].clip(0, 1)
        return SRGB.encode(colour) if self.is_linear else colour

    def _reduced(self, values: Array) -> Array:
        """Means over squares, as doubles, since variances are differences of such means."""
        size = self._reduced_size
        right, bottom = (-side % self.factor for side in self.size)
        whole = cv2.copyMakeBorder(values, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        small = cv2.resize(whole, size, interpolation=cv2.INTER_AREA)
        return channels.with_channel_axis(small).astype(float)

    def _mean(self, values: Array) -> Array:
        window = (2 * self._radius + 1,) * 2
        return channels.with_channel_axis(cv2.blur(values, window, borderType=cv2.BORDER_REPLICATE))
