"""The look that makes a raw file's light its finished picture."""

import functools

import cv2
import numpy as np

from culens.engine.spaces import Convert
from culens.filters.framework import Array, Gpu, Picture, Surface, Traits
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.filter import Filter
from culens.filters.framework.mix import Mix
from culens.filters.framework.parameters import Parameter, declared
from culens.filters.framework.point import PointStep, points_on_cpu, points_on_cuda
from culens.filters.framework.strips import in_strips
from culens.filters.tone.exposure import Exposure
from culens.filters.tone.tone_map import ToneMap
from culens.model.colour import SRGB, Encoding
from culens.model.samples import FLOAT32, UINT16

LINEAR = SRGB.linearised()
EXPOSURE = Exposure(stops=0.5)  # a camera puts middle grey 3 stops below its sensor's white
TONE_MAP = ToneMap(operator="camera", contrast=1.4)
_LOOK = EXPOSURE, TONE_MAP, Convert(source=LINEAR, target=SRGB)
_WHITE = 8  # more light looks the same


class Finish(Filter):
    """The CPU looks it up by the light's square root, which is right to 3 levels of 65,535."""

    source: Encoding = declared(Parameter("choice", LINEAR, ""))

    cpu_images = 2

    def __post_init__(self) -> None:
        """Nobody types this value, so it needs no check."""

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        points = Convert(source=self.source, target=LINEAR), *_LOOK
        points_on_cuda(gpu, source, target, [PointStep(each, Mix(1.0), traits) for each in points])

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        matrix, table = self.source.to_srgb(), _table()

        def strip(light: Array) -> Array:
            light = cv2.transform(light, matrix) if traits.colours == 3 else light
            roots = np.sqrt(np.maximum(light, 0)).reshape(len(light), -1)
            places = cv2.addWeighted(roots, 65535 / _WHITE**0.5, roots, 0, 0, dtype=cv2.CV_16U)
            return with_channel_axis(cv2.LUT(places, table).reshape(light.shape))

        return in_strips(strip, pixels)


@functools.cache
def _table() -> Array:
    light = _WHITE * np.linspace(0, 1, 65536, dtype=np.float32).reshape(1, -1, 1) ** 2
    traits = Traits(65536, 1, 1, False, FLOAT32, LINEAR, overshoots=True)
    steps = [PointStep(each, Mix(1.0), traits) for each in _LOOK]
    return points_on_cpu(light, steps, traits, UINT16)[..., 0]
