"""The arrays that a running program wants shown."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from culens.engine.cuda.arrays import is_device_array
from culens.engine.cuda.resident import resident_image
from culens.image import Image
from culens.render.arrays import Layout, Order, as_image, check_layout
from culens.render.sources import Source
from culens.samples import LEAST_FILL, ValueRange, is_no_data

# Sharpening overshoots, and that is still a picture in 0…1.
_OVERSHOOT = 0.25
_DARKEST_WHITE = 1 / 16


class LiveSource(Source):
    """Holds a copy of the newest array.

    Floats are fitted by all the arrays so far, so that a running simulation does not flicker.
    """

    is_live = True

    def __init__(self, layout: Layout, order: Order) -> None:
        check_layout(layout, order)
        super().__init__(object())
        # Called on the pushing thread, for the first push after each `take`.
        self.arrived: Callable[[], object] = lambda: None
        self._layout, self._order = layout, order
        self._low = self._high = np.nan
        self._newest: Image | None = None
        self._count, self._is_announced = 0, False

    def __len__(self) -> int:
        return self._count

    def push(self, array: Any) -> None:
        """From any thread. The array may change once this returns."""
        self._newest = self._image_of(array)
        self._count += 1
        if not self._is_announced:
            self._is_announced = True
            self.arrived()

    def take(self) -> int:
        """The newest frame's index."""
        self._is_announced = False
        return self._count - 1

    def _read(self, index: int) -> Image:
        assert self._newest
        return self._newest

    def _image_of(self, array: Any) -> Image:
        if is_device_array(array):
            return resident_image(array, self._layout == "chw", self._order == "bgr", self._fit)
        image = as_image(array, self._layout, self._order)
        pixels, value_range = image.pixels.copy(), image.value_range
        if pixels.dtype.kind == "f" and not isinstance(array, Image):
            has_alpha = pixels.ndim == 3 and pixels.shape[2] % 2 == 0
            colour = pixels[..., :-1] if has_alpha else pixels
            finite = np.isfinite(colour)
            if (np.abs(colour) >= np.float32(LEAST_FILL)).any():
                finite &= ~is_no_data(colour)
            ends = (
                pick.reduce(colour, None, initial=np.nan, where=finite)
                for pick in (np.fmin, np.fmax)
            )
            value_range = self._fit(*map(float, ends))
        return dataclasses.replace(image, pixels=pixels, value_range=value_range)

    def _fit(self, low: float, high: float) -> ValueRange | None:
        low, high = float(np.fmin(self._low, low)), float(np.fmax(self._high, high))
        self._low, self._high = low, high
        is_picture = low >= -_OVERSHOOT and _DARKEST_WHITE <= high <= 1 + _OVERSHOOT
        return (low, high) if high - low > 1e-30 and not is_picture else None
