"""The arrays that a running program wants shown, and its handle on them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from culens.edit.edit import AnyStep, Edit, FlatEdit, as_edit
from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.engine.choice import open_engine
from culens.engine.cuda.arrays import ResidentPixels, on_card, resident_images
from culens.engine.cuda.layout import CardPixels
from culens.files.channels import has_alpha
from culens.files.display_range import find_display_range
from culens.files.metadata.record import FileMetadata
from culens.model.image import Image, Layout
from culens.model.missing import last_is_data
from culens.model.samples import LEAST_FILL, NATIVE_TYPES, Array, ValueRange, is_no_data
from culens.render.arrays import Given, Order, as_images, check_layout, in_layout, stacked, take
from culens.render.reading import with_pixels
from culens.render.renderer import render_image
from culens.render.sources import Source, Still

# Sharpening overshoots, and that is still a picture in 0…1.
_OVERSHOOT = 0.25
_DARKEST_WHITE = 1 / 16


class LiveSource(Source):
    """Holds a copy of the newest array.

    Its range spans all the arrays so far, so that a running simulation does not flicker.
    """

    is_live = True

    def __init__(self, layout: Layout, order: Order, raw: SourceSettings = NO_SETTINGS) -> None:
        check_layout(layout, order)
        super().__init__(object())
        # Called on the pushing thread, for the first push after each `take`.
        self.arrived: Callable[[], object] = lambda: None
        self._layout, self._order, self._raw = layout, order, raw
        self._low = self._high = np.nan
        self._shown = np.inf, -np.inf
        # The index of the newest array's first frame, its frames, and what kind it was.
        self._newest: tuple[int, list[Image], Given] = 0, [], Given(None)
        self._start, self._is_announced = time.monotonic(), False

    def __len__(self) -> int:
        return self._newest[0] + len(self._newest[1])

    def push(self, array: Any) -> None:
        """From any thread. The array may change once this returns. A batch is so many frames."""
        given = take(array, self._raw)
        if isinstance(given.pixels, Image):  # as the first frame of numbered raw files is
            given = given._replace(pixels=with_pixels(given.pixels))
        images, count = self._copies_of(given), len(self)
        seconds = time.monotonic() - self._start if count else 0.0
        for index, image in enumerate(images):
            metadata = replace(
                image._metadata,
                library=given.library,
                time=image._metadata.time or seconds,
                display_range=image._metadata.display_range or self._range_to_show(image),
            )
            if len(images) > 1:
                axes = (("N", len(images)),)
                metadata = replace(
                    FileMetadata.of(metadata), frame=index, frame_count=len(images), axes=axes
                )
            vars(image)["_metadata"] = metadata  # the copy is still private
        self._newest = count, images, given._replace(pixels=isinstance(given.pixels, Image))
        if not self._is_announced:
            self._is_announced = True
            self.arrived()

    def put(self, image: Image) -> None:
        """For the thread that takes. Nothing is copied or fitted, so the pixels must not change."""
        seconds = time.monotonic() - self._start
        timed = replace(image, _metadata=replace(image._metadata, time=seconds))
        self._newest = len(self), [timed], Given(True)

    def take(self, item: int = 0) -> int:
        """The index of the newest frame, or of that item of the newest batch."""
        self._is_announced = False
        first, images, _ = self._newest
        return first + min(item, len(images) - 1)

    def as_given(self, render: Callable[[Image], Image]) -> Any:
        """The results of the newest frames, as the kind of thing that they came in."""
        _, images, given = self._newest
        results = [render(image) for image in images]
        if given.pixels:
            return given.restored(results[0])
        items = [in_layout(result.pixels, self._layout, self._order) for result in results]
        pixels = np.require(stacked(items) if self._layout.startswith("n") else items[0], None, "C")
        own: object = images[0].pixels
        result = on_card(own.device, pixels) if isinstance(own, CardPixels) else pixels
        return given.restored(result)

    def _read(self, index: int) -> Image:
        first, images, _ = self._newest
        return images[min(max(index - first, 0), len(images) - 1)]

    def _copies_of(self, given: Given) -> list[Image]:
        if given.is_on_device:
            return resident_images(given.pixels, self._layout, self._order == "bgr", self._fit)
        images = as_images(given.pixels, self._layout, self._order)
        if any(last_is_data(each.pixels) for each in images if not each._metadata.origin):
            images = [replace(each, alpha=False) for each in images]
        value_range = images[0].value_range
        if images[0].pixels.dtype.kind == "f" and not isinstance(given.pixels, Image):
            value_range = [self._fit(*_ends_of(image)) for image in images][-1]
        return [
            replace(each, pixels=each.pixels.copy(), value_range=value_range) for each in images
        ]

    def _range_to_show(self, image: Image) -> ValueRange | None:
        """For signed and wide integers, which seldom fill their range."""
        pixels: Array | ResidentPixels = image.pixels
        if pixels.dtype.kind not in "iu" or pixels.dtype in NATIVE_TYPES or image.value_range:
            return None
        sample = pixels.ends() if isinstance(pixels, ResidentPixels) else pixels
        if not (found := find_display_range(sample, linear=image.linear)):
            return None
        self._shown = min(self._shown[0], found[0]), max(self._shown[1], found[1])
        return self._shown

    def _fit(self, low: float, high: float) -> ValueRange | None:
        low, high = float(np.fmin(self._low, low)), float(np.fmax(self._high, high))
        self._low, self._high = low, high
        is_picture = low >= -_OVERSHOOT and _DARKEST_WHITE <= high <= 1 + _OVERSHOOT
        return (low, high) if high - low > 1e-30 and not is_picture else None


def _ends_of(image: Image) -> ValueRange:
    pixels = np.ma.filled(image.pixels, np.nan)
    colour = pixels[..., :-1] if image.alpha and has_alpha(pixels) else pixels
    finite = np.isfinite(colour)
    if (np.abs(colour) >= np.float32(LEAST_FILL)).any():
        finite &= ~is_no_data(colour)
    low, high = (
        pick.reduce(colour, None, initial=np.nan, where=finite) for pick in (np.fmin, np.fmax)
    )
    return float(low), float(high)


class Showing(ABC):
    """What `culens.show` returns. Only `update` and `is_open` are for other threads."""

    def __init__(self, source: LiveSource, engine: str) -> None:
        self._source, self._engine, self._is_open = source, engine, True

    @property
    def is_open(self) -> bool:
        return self._is_open

    @property
    def steps(self) -> FlatEdit:
        """The stack as it is now, or as it was when the window closed."""
        return self._edit().flat()

    @steps.setter
    def steps(self, steps: AnyStep | Sequence[AnyStep]) -> None:
        self._set_edit(as_edit([steps]))

    def result(self) -> Any:
        """The newest image through `steps`, of the kind, type and layout that it was given in."""
        engine, stack = open_engine(self._engine), self._edit().steps
        return self._source.as_given(lambda image: render_image(engine, Still(image), stack))

    @abstractmethod
    def update(self, array: Any) -> None:
        """Shows a copy of the array, which may change once this returns. Keeps the window alive.

        It does nothing after the window has closed.
        """

    @abstractmethod
    def wait(self) -> None:
        """Returns when the window has closed."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _edit(self) -> Edit: ...

    @abstractmethod
    def _set_edit(self, edit: Edit) -> None: ...
