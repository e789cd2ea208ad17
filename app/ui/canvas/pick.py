"""Picks the colour that enters a step."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF

from culens.model.image import range_of
from culens.model.placement import Region
from culens.model.samples import to_unit
from culens.render.probes import Reading, Values
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.viewport import Viewport

_REACH = 2


class PickTool(Tool):
    hint = "Click something that should be grey · Esc cancels"

    def __init__(
        self, canvas: Viewport, index: int, picked: Callable[[tuple[float, ...]], None]
    ) -> None:
        super().__init__(canvas, index)
        self._picked = picked

    def close(self) -> None:
        self.canvas.pipeline.watch(self._on_read, None)

    def press(self, position: QPointF) -> None:
        x, y = map(math.floor, self.image_point(position))
        if Region(x, y, 1, 1).within(self.canvas.view.size):
            side = 2 * _REACH + 1
            region = Region(x - _REACH, y - _REACH, side, side)
            self.canvas.pipeline.watch(self._on_read, Values(region))

    def _on_read(self, reading: Reading | None) -> None:
        image = self.canvas.pipeline.image
        if reading and image:
            colour = reading.result[..., : 1 if reading.result.shape[2] < 3 else 3]
            mean = np.nan_to_num(to_unit(colour, range_of(image)), posinf=1, neginf=0).mean((0, 1))
            self._picked(tuple(np.broadcast_to(mean, 3).tolist()))
