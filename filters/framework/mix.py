"""Joins a step's input and its filter's result. mix.cu is the same on the card."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from culens.encoding import Floats
from culens.filters.framework import channels
from culens.filters.framework.arguments import Adapter, Picture, Record, Surface
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.filters.framework.traits import Traits
from culens.samples import Array

_FILE = Path(__file__).with_suffix(".cu")


class Mix(NamedTuple):
    opacity: float

    def colours(self, below: Floats, above: Floats, weight: Array | int = 1) -> Floats:
        return below + (above - below) * (np.float32(self.opacity) * weight)

    def on_cpu(self, below: Array, above: Array, traits: Traits) -> Array:
        if above.shape[2] > below.shape[2]:
            below = channels.as_rgb(below)

        def strip(top: int, bottom: int) -> Array:
            start, end = channels.finite(below[top:bottom]), channels.finite(above[top:bottom])
            if not traits.alpha:
                return self.colours(start, end)
            # Each colour counts by its alpha, so that a hidden one stays hidden.
            alpha = self.colours(start[..., -1:], end[..., -1:])
            weight = np.where(alpha > 0, end[..., -1:] / alpha, 1)
            return np.dstack([self.colours(start[..., :-1], end[..., :-1], weight), alpha])

        return fill_rows(traits.height, strip_rows(traits.width), strip)

    def record(self) -> Record:
        return Record("Mix", _FILE, opacity=self.opacity)

    def on_cuda(self, below: Surface, target: Picture) -> Picture:
        """A target that mixes whatever a kernel stores in it with the pixel below."""
        return Adapter("Mixed", _FILE, target.size, below=below, target=target, mix=self.record())
