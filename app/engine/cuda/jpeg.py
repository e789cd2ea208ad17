"""Decodes JPEGs on the card by nvImageCodec, a few levels off what the host's decoder gives."""

import threading
from importlib import import_module

import cv2
import numpy as np

from culens.engine.cuda import driver, layout
from culens.engine.cuda.arrays import view_of
from culens.engine.cuda.engine import shared_queue
from culens.engine.cuda.resident import ResidentPixels
from culens.engine.sinks import Strided
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB
from culens.model.samples import UINT8


class JpegDecoder:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        """Takes seconds. Raises ImportError without the extra, and CudaError without a card."""
        self._device, self._lock = driver.open_device(), threading.Lock()
        codec = import_module("nvidia.nvimgcodec")
        kinds = codec.HW_GPU_ONLY, codec.GPU_ONLY, codec.HYBRID_CPU_GPU
        self._settings = codec.DecodeParams(apply_exif_orientation=False)
        with self._device.current():
            backends = [codec.Backend(kind) for kind in kinds]
            self._decoder = codec.Decoder(self._device.ordinal, 1, backends, ":fancy_upsampling=1")
        # Its first picture takes a second, which no file should wait for.
        self(cv2.imencode(".jpg", np.zeros((256, 256, 3), UINT8))[1].tobytes(), 1)

    def __call__(self, stream: bytes, orientation: int) -> ResidentPixels | None:
        """Upright RGB, or None for a file that it cannot decode."""
        with self._lock, self._device.current():
            decoded = self._decoder.decode(stream, params=self._settings)
        if decoded is None:
            return None
        with shared_queue(self._device) as queue:
            array = _upright(view_of(decoded, queue).items("hwc", False)[0], orientation)
            height, width, _ = array.shape
            pixels = ResidentPixels(queue, Traits(width, height, 3, False, UINT8, SRGB), UINT8)
            layout.gather(queue, array, pixels.surface)
            queue.stream.synchronize()
        return pixels


def _upright(array: Strided, orientation: int) -> Strided:
    """From an orientation as EXIF numbers it."""
    address, (height, width, count), (down, across, deep) = array[:3]
    if orientation in (5, 6, 7, 8):
        height, width, down, across = width, height, across, down
    if orientation in (3, 4, 7, 8):
        address, down = address + (height - 1) * down, -down
    if orientation in (2, 3, 6, 7):
        address, across = address + (width - 1) * across, -across
    return Strided(address, (height, width, count), (down, across, deep), array.dtype)
