"""Images whose pixels are a private copy on the card, for showing device arrays."""

import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from culens.engine import native
from culens.engine.cuda import layout
from culens.engine.cuda.arrays import borrowed_image, device_of, view_of
from culens.engine.cuda.engine import shared_queue
from culens.engine.cuda.queue import Queue
from culens.filters.framework.arguments import BYTES_OF, PIXEL_TYPES, Surface
from culens.filters.framework.gpu import kernel
from culens.filters.framework.traits import Traits
from culens.model.image import Image, Layout, Metadata
from culens.model.missing import ALPHA_ROUNDING
from culens.model.samples import Array, ValueRange, from_unit

_FIND_RANGE = kernel(__file__, "find_range", run=(1, 32))
_STRETCH = kernel(__file__, "stretch")

# From the least and greatest finite value to the range that means black and white.
Fit = Callable[[float, float], ValueRange | None]


class _Survey(NamedTuple):
    """The ranges are NaN where no value is finite."""

    colour: ValueRange
    last: ValueRange
    has_missing: bool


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
        self.has_alpha = True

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
        like = Image(
            np.empty((1, 1), self.dtype), value_range=self.value_range, alpha=self.has_alpha
        )
        return native.in_own_values(pixels, like)

    def ends(self) -> Array:
        """The least and the greatest value, as a picture of two pixels."""
        with shared_queue(self.device) as queue:
            ends = _survey(queue, self.surface).colour
        return from_unit(np.array([ends], np.float32), self.dtype)


def resident_images(array: Any, order: Layout, bgr: bool, fit: Fit) -> list[Image]:
    """The array may change once this returns."""
    with shared_queue(device_of(array)) as queue:
        given, copies = view_of(array, queue), []
        for item in given.items(order, bgr):
            traits = native.traits_of(borrowed_image(queue.device, item))
            copies.append(ResidentPixels(queue, traits, given.dtype))
            layout.gather(queue, item, copies[-1].surface)
        surveys = [_survey(queue, each.surface) for each in copies if given.dtype.kind == "f"]
        alpha = not any(max(-each.last[0], each.last[1] - 1) > ALPHA_ROUNDING for each in surveys)
        ranges = [each.colour for each in surveys] + [each.last for each in surveys if not alpha]
        fitted = [None, *(fit(*each) for each in ranges)][-1]
        for each in copies if fitted else ():
            assert fitted
            each.value_range, each.has_alpha, (low, high) = fitted, alpha, fitted
            surface, scale = each.surface, 1 / (high - low)
            queue.launch(
                _STRETCH, surface.size, pixels=surface, low=low, scale=scale, has_alpha=int(alpha)
            )
        queue.stream.synchronize()
    metadata = Metadata(no_data=math.nan if any(each.has_missing for each in surveys) else None)
    return [Image(each, value_range=fitted, alpha=alpha, _metadata=metadata) for each in copies]  # type: ignore[arg-type]


def _survey(queue: Queue, surface: Surface) -> _Survey:
    queue.arena.start_step()
    ends, bits = queue.buffer("unsigned", 5, zeroed=True), np.empty(5, np.uint32)
    queue.launch(_FIND_RANGE, surface.size, source=surface, ends=ends)
    queue.device.download(bits, ends.address, queue.stream)
    found = np.where(bits >> 31, bits & 0x7FFFFFFF, ~bits).view(np.float32).tolist()
    return _Survey((-found[0], found[1]), (-found[2], found[3]), bool(bits[4]))
