"""Lays a plane or a mask's image over a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from culens.engine.masks.stage import Stage, grown, overlap
from culens.filters.algorithms.warping import REMAPPED_TILE, remapped
from culens.filters.framework import channels
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.filter import Needs
from culens.filters.framework.geometry import warps_on_cuda
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.model.image import Image
from culens.model.placement import Box, Placement, Region
from culens.model.samples import Array, from_unit

_RESAMPLE = kernel(__file__, "resample_plane", block=(64, 4))
_ALL = Region(0, 0, 2**31, 2**31)
_boxes: WeakKeyDictionary[Image, Box | None] = WeakKeyDictionary()


@dataclass(frozen=True)
class Resample(Stage):
    """Bilinear, and 0 in the corners that a rotation adds."""

    placement: Placement  # of the result in its input
    image: Image | None = field(default=None, compare=False)  # where the input is one

    def box(self, inputs: Sequence[Box | None]) -> Box | None:
        box = inputs[0]
        if self.image and isinstance(self.image.pixels, np.ndarray):
            if self.image not in _boxes:
                x, y, width, height = cv2.boundingRect((self.image.pixels > 0).view(np.uint8))
                _boxes[self.image] = (x, y, x + width, y + height) if width else None
            box = _boxes[self.image]
        if self.placement.warps:  # a large box may cross the horizon
            return self.whole
        box = grown(box, 1, 1)
        return overlap(box and self.placement.box_in_result(box), self.whole)

    def input_region(self, region: Region) -> Needs:
        if self.placement.is_one_to_one:
            return Needs(self.placement.region_in_source(region))
        return Needs(_ALL, math.lcm(*REMAPPED_TILE))  # positions round by where those start

    def in_tile(self, extent: Region, read: Region) -> Self:
        placement = self.placement.in_tile(extent)
        if self.placement.is_one_to_one:
            placement = Placement((-read.x, -read.y)).then(
                self.placement.then(Placement(extent[:2]))
            )
        return replace(self, size=extent[2:], placement=placement, image=None)

    def on_cpu(self, inputs: Sequence[Array]) -> Array:
        height, width, _ = inputs[0].shape
        if self.placement == Placement() and (width, height) == self.size:
            return channels.converted(inputs[0], self.depth)
        plane = channels.finite(inputs[0]).clip(0, 1)
        moved = remapped(plane, [self.placement], self.size, cv2.INTER_LINEAR)
        columns = np.arange(self.size[0]) + 0.5

        def strip(top: int, bottom: int) -> Array:
            rows = np.arange(top, bottom)[:, None] + 0.5
            values: Array = moved[top:bottom, :, 0]
            for position, side in zip(
                self.placement.in_source(columns, rows), (width, height), strict=True
            ):
                values = values * ((position >= 0) & (position <= side))
            return from_unit(values, self.depth)[..., None]

        return fill_rows(self.size[1], strip_rows(self.size[0]), strip)

    def on_cuda(self, gpu: Gpu, inputs: Sequence[Surface], target: Picture) -> None:
        map, warps = self.placement.vectors, warps_on_cuda(gpu, self.placement.warps)
        gpu.launch(_RESAMPLE, self.size, source=inputs[0], target=target, map=map, warps=warps)
