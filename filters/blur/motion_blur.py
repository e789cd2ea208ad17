import math

import numpy as np

from culens.filters.algorithms.taps import correlate_on_cpu, correlate_on_cuda, correlation_needs
from culens.filters.framework import Array, BlurFilter, Gpu, Needs, Picture, Region, Surface, Traits
from culens.filters.framework.parameters import PIXELS, number


class MotionBlur(BlurFilter):
    """Averages along a line through each pixel, as a moving camera does."""

    length: float = number(25, 0, 250, "The line's whole length.", unit=PIXELS, curve=2)
    angle: float = number(
        0, -360, 360, "Anticlockwise from the horizontal.", unit="°", slider=(-90, 90)
    )

    def cpu(self, values: Array, traits: Traits) -> Array:
        return correlate_on_cpu(values, self._line(), traits)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return correlation_needs(region, self._line())

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        correlate_on_cuda(gpu, source, target, self._line())

    def _line(self) -> Array:
        """One step for each pixel along the longer axis, shared between the two pixels nearest."""
        right, down = math.cos(math.radians(self.angle)), -math.sin(math.radians(self.angle))
        steep = abs(down) > abs(right)
        along, aside = (down, right) if steep else (right, down)
        half = max(self.length * abs(along), 1) / 2
        steps = np.arange(-math.ceil(half - 0.5), math.ceil(half - 0.5) + 1)
        covered = np.minimum(half + 0.5 - np.abs(steps), 1)
        drift = np.round(steps * aside / along, 9)
        offsets = np.arange(-math.ceil(abs(drift[0])), math.ceil(abs(drift[0])) + 1)
        weights = np.maximum(1 - np.abs(offsets[:, None] - drift), 0) * (covered / covered.sum())
        return np.asarray(weights.T if steep else weights)
