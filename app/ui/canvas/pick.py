"""Picks the colour that enters a step."""

import math

import numpy as np
from PySide6.QtCore import QPointF

from culens.document.jobs import Reading, Region
from culens.image import range_of
from culens.samples import to_unit
from culens.stack import Stack
from culens.ui.canvas.tool import Tool

_READER = "pick"
_REACH = 2


class PickTool(Tool):
    hint = "Click something that should be grey · Esc cancels"

    def open(self, stack: Stack) -> None:
        super().open(stack)
        self.canvas.pipeline.read.connect(self._on_read)
        self.canvas.watch(_READER, None)

    def close(self) -> None:
        self.canvas.pipeline.read.disconnect(self._on_read)
        self.canvas.unwatch(_READER)

    def press(self, position: QPointF) -> None:
        x, y = map(math.floor, self.image_point(position))
        if Region(x, y, 1, 1).within(self.canvas.view.size):
            side = 2 * _REACH + 1
            self.canvas.watch(_READER, Region(x - _REACH, y - _REACH, side, side))

    def _on_read(self, reader: str, reading: Reading | None) -> None:
        image = self.canvas.pipeline.image
        if reader == _READER and reading and image:
            colour = reading.result[..., : 1 if reading.result.shape[2] < 3 else 3]
            mean = np.nan_to_num(to_unit(colour, range_of(image)), posinf=1, neginf=0).mean((0, 1))
            self.canvas.picked.emit(self.index, tuple(np.broadcast_to(mean, 3).tolist()))
            self.canvas.end_tool()
