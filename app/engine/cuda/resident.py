"""Images whose pixels are a private copy on the card, for showing device arrays."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from culens.engine import native
from culens.engine.cuda import layout
from culens.engine.cuda.arrays import borrowed_image, device_of, view_of
from culens.engine.cuda.engine import shared_queue
from culens.engine.cuda.queue import Queue
from culens.filters.framework.arguments import BYTES_OF, PIXEL_TYPES, Surface
from culens.filters.framework.gpu import kernel
from culens.filters.framework.traits import Traits
from culens.model.image import Image, Layout
from culens.model.samples import Array, ValueRange, from_unit

_FIND_RANGE = kernel(__file__, "find_range", run=(1, 32))
_STRETCH = kernel(__file__, "stretch")

# From the least and greatest finite value to the range that means black and white.
Fit = Callable[[float, float], ValueRange | None]


class ResidentPixels(layout.CardPixels):
    def __init__(self, queue: Queue, traits: Traits, dtype: np.dtype[Any]) -> None:
        stored = PIXEL_TYPES[traits.depth]
        byte_count = traits.width * traits.height * BYTES_OF[stored]
        address = queue.results.take(byte_count)
        weakref.finalize(self, queue.results.give_back, address, byte_count, True)
        self.device, self._traits = queue.device, traits
        self.surface = Surface(address, traits.size, stored, traits.device_channels)
        self.array = layout.contiguous(
            address, traits._replace(colours=3, alpha=True), traits.depth
        )
        self.shape, self.dtype = (traits.height, traits.width, traits.channels), dtype
        self.value_range: ValueRange | None = None

    def __getitem__(self, window: tuple[slice, slice]) -> Array:
        rows, columns = (
            range(*part.indices(side)) for part, side in zip(window, self.shape, strict=False)
        )
        region = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        with shared_queue(self.device) as queue:
            if region == (0, 0, *self.surface.size):
                pixels = layout.download(queue, self.surface, self._traits, self._traits.depth)
            else:
                pixels = layout.read_region(queue, self.surface, self._traits, *region)
        pixels = pixels[:: rows.step, :: columns.step]
        like = Image(np.empty((1, 1), self.dtype), value_range=self.value_range)
        return native.in_own_values(pixels, like)

    def ends(self) -> Array:
        """The least and the greatest value, as a picture of two pixels."""
        with shared_queue(self.device) as queue:
            return from_unit(np.array([_range_of(queue, self.surface)], np.float32), self.dtype)


def resident_images(array: Any, order: Layout, bgr: bool, fit: Fit) -> list[Image]:
    """The array may change once this returns."""
    with shared_queue(device_of(array)) as queue:
        given, copies = view_of(array, queue), []
        for item in given.items(order, bgr):
            traits = native.traits_of(borrowed_image(queue.device, item))
            copies.append(ResidentPixels(queue, traits, given.dtype))
            layout.gather(queue, item, copies[-1].surface)
        is_float = given.dtype.kind == "f"
        fitted = [fit(*_range_of(queue, each.surface)) for each in copies][-1] if is_float else None
        for each in copies if fitted else ():
            assert fitted
            each.value_range, (low, high) = fitted, fitted
            queue.launch(
                _STRETCH, each.surface.size, pixels=each.surface, low=low, scale=1 / (high - low)
            )
        queue.stream.synchronize()
    return [Image(each, value_range=fitted) for each in copies]  # type: ignore[arg-type]


def _range_of(queue: Queue, surface: Surface) -> ValueRange:
    """NaN where no value is finite."""
    queue.arena.start_step()
    ends, bits = queue.buffer("unsigned", 2, zeroed=True), np.empty(2, np.uint32)
    queue.launch(_FIND_RANGE, surface.size, source=surface, ends=ends)
    queue.device.download(bits, ends.address, queue.stream)
    negated, greatest = np.where(bits >> 31, bits & 0x7FFFFFFF, ~bits).view(np.float32).tolist()
    return -negated, greatest
