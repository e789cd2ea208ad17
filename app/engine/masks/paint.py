"""Paints strokes. A brush is two of these, so that only its last stroke is painted anew."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from culens.edit.masks import Stroke
from culens.engine.masks.stage import Stage, overlap, steepness
from culens.filters.framework.arguments import Buffer, Picture, Surface
from culens.filters.framework.blend import eased
from culens.filters.framework.geometry import warps_on_cuda
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import in_parallel
from culens.model.placement import Box, Placement, Region
from culens.model.samples import FLOAT32, Array

_PAINT = kernel(__file__, "paint_strokes", block=(32, 8), run=(1, 4))
_SLACK = 2e-7  # of a position as float32
_BAND_ROWS = 256


@dataclass(frozen=True)
class Paint(Stage):
    """Equal to any other with the same strokes, however many of them its input already holds."""

    coordinates: Placement
    strokes: tuple[Stroke, ...]
    painted: int = field(default=0, compare=False)  # so many are in its input, if it has one

    depth = FLOAT32  # faint strokes would not build up in 16 bits

    def __hash__(self) -> int:
        return hash((self.size, len(self.strokes), self.strokes[-1:]))

    def in_tile(self, extent: Region, read: Region) -> Self:
        return replace(self, size=extent[2:], coordinates=self.coordinates.in_tile(extent))

    def on_cpu(self, inputs: Sequence[Array]) -> Array:
        width, height = self.size
        plane = inputs[0].copy() if inputs else np.zeros((height, width, 1), FLOAT32)
        strokes = [
            (stroke, self.coordinates.box_in_result(stroke.box))
            for stroke in self.strokes[self.painted :]
        ]

        def paint_band(top: int) -> None:
            for stroke, box in strokes:
                if part := overlap(box, (0, top, width, min(top + _BAND_ROWS, height))):
                    self._paint(plane[..., 0], stroke, part)

        in_parallel(paint_band, range(0, height, _BAND_ROWS))
        return plane

    def on_cuda(self, gpu: Gpu, inputs: Sequence[Surface], target: Picture) -> None:
        strokes = self.strokes[self.painted :]
        counts = [len(stroke.points) for stroke in strokes]
        # One more entry ends the last stroke.
        points = bytearray().join([*(stroke.packed for stroke in strokes), bytes(8)])
        owners = np.repeat(np.arange(len(strokes) + 1, dtype=np.int32), [*counts, 1])
        pens = np.array([*map(_pen, strokes), (0,) * 4], np.float32)
        gpu.launch(
            _PAINT,
            self.size,
            cost=10 + sum(counts),
            target=target,
            before=Buffer("const float", inputs[0].address if inputs else 0),
            points=gpu.table("float2", np.frombuffer(points, np.float32)),
            owners=gpu.table("int", owners),
            pens=gpu.table("float4", pens),
            count=sum(counts),
            map=self.coordinates.vectors,
            warps=warps_on_cuda(gpu, self.coordinates.warps),
        )

    def _paint(self, plane: Array, stroke: Stroke, box: Box) -> None:
        """Each segment visits only the pixels within its own reach."""
        left, top, right, bottom = (*map(math.floor, box[:2]), *map(math.ceil, box[2:]))
        columns, rows = np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5
        x, y = (each.astype(np.float32) for each in self.coordinates.in_source(columns, rows))
        edge, scale, flow, _ = _pen(stroke)
        points = np.frombuffer(stroke.packed, np.float32).reshape(-1, 2)
        ends = np.stack([points[:-1], points[1:]] if len(points) > 1 else [points, points])
        boxes = np.hstack([ends.min(axis=0) - edge, ends.max(axis=0) + edge]).astype(float)
        boxes = self.coordinates.boxes_in_result(boxes) - (left, top, left, top)
        lows = np.floor(boxes[:, :2]).clip(0, x.shape[::-1]).astype(int)
        highs = np.ceil(boxes[:, 2:]).clip(0, x.shape[::-1]).astype(int)
        nearest = np.full(x.shape, np.inf, np.float32)
        for index in np.flatnonzero((lows < highs).all(axis=1)):
            window = tuple(map(slice, lows[index, ::-1], highs[index, ::-1]))
            first, chord = ends[0, index], ends[1, index] - ends[0, index]
            aside, below = x[window] - first[0], y[window] - first[1]
            toward = chord / max(float(chord[0] ** 2 + chord[1] ** 2), 1e-30)
            along = (aside * toward[0] + below * toward[1]).clip(0, 1)
            aside -= along * chord[0]
            below -= along * chord[1]
            own, square = nearest[window], aside * aside + below * below
            np.minimum(own, square, out=own)
        values = plane[top:bottom, left:right]
        amount = flow * eased((edge - np.sqrt(nearest)) * scale)
        values += amount * ((not stroke.erase) - values)


def _pen(stroke: Stroke) -> tuple[float, float, float, float]:
    """Where the stroke ends, how steeply it rises from there, its flow, and what it tends to."""
    edge = stroke.radius if stroke.softness else stroke.radius + _SLACK
    return edge, steepness(stroke.radius * stroke.softness), stroke.flow, not stroke.erase
