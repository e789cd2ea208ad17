"""The frames of a merge: read ahead, checked against each other, and held a few at a time."""

import math
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.engine import native
from culens.engine.base import Engine
from culens.engine.cpu import CpuEngine
from culens.engine.cuda import layout
from culens.engine.cuda.arrays import ResidentPixels, on_card
from culens.engine.cuda.engine import shared_queue
from culens.engine.cuda.queue import Queue
from culens.files import ahead
from culens.files.metadata.record import DAMAGE, FileMetadata
from culens.files.metadata.shot import exposure_of
from culens.files.reading import is_named_merge, read_as, read_frames, sensor_of, warn_of
from culens.files.video_kinds import is_video
from culens.filters.framework import channels
from culens.filters.framework.arguments import Surface, samples_for
from culens.filters.framework.strips import in_strips, stop_if_cancelled
from culens.filters.framework.traits import Traits
from culens.filters.merges.alignment import AT_ONCE
from culens.filters.merges.mode import MOST_HELD, Frames, Value
from culens.filters.merges.warping import reduce_on_cuda, reduced_on_cpu
from culens.model.colour import converted
from culens.model.errors import FileError, UsageError
from culens.model.image import Image, encoding_of
from culens.model.samples import FLOAT32, Array, to_unit
from culens.render.developing import developed

_AHEAD = 4  # with the frames that are being aligned, these must be fewer than are held
_CHANNELS = "", "grey", "grey with alpha", "RGB", "RGBA"


class Inputs:
    """Pictures as they are read. Any thread may ask for one."""

    def __init__(
        self, names: Sequence[str], read: Callable[[int], Image], in_order: bool = False
    ) -> None:
        if len(names) < 2:
            raise UsageError(f"a merge needs at least two frames, not {len(names)}")
        self.names, self._read, self._lock = names, read, threading.Lock()
        self._held: dict[int, Future[Image]] = {}
        self._order: Sequence[int] = range(len(names))
        self._readers = ThreadPoolExecutor(1 if in_order else cv2.getNumberOfCPUs(), "culens-merge")

    def expect(self, order: Sequence[int]) -> None:
        self._order = order

    def image(self, index: int, kept: int) -> Image:
        """That of `kept` is never dropped."""
        stop_if_cancelled()
        with self._lock:
            order = [*self._order]
            coming = order[order.index(index) :] if index in order else [index]
            for each in coming if len(self.names) <= MOST_HELD else coming[: _AHEAD + 1]:
                if each not in self._held:
                    self._held[each] = self._readers.submit(self._read, each)
            for each in [each for each in self._held if each not in (index, kept)]:
                if len(self._held) > MOST_HELD:
                    del self._held[each]
            wanted = self._held[index]
        return wanted.result()


def inputs_from(
    paths: Sequence[Path], enough_side: int | None = None, span: range | None = None
) -> Inputs:
    """One file alone stands for its frames."""
    if missing := [str(path) for path in paths if not os.path.exists(path)]:  # noqa: PTH110, never raises
        raise FileError(f"{', '.join(missing)} {'are' if missing[1:] else 'is'} missing")
    if merge := next(filter(is_named_merge, paths), None):
        raise UsageError(f"{merge} is a merge itself; export it, and merge that")
    if len(paths) == 1:
        return _frames_in(paths[0], span)
    if video := next(filter(is_video, paths), None):
        raise UsageError(f"{video} is a video, which stands for its frames, so give it alone")

    def read(index: int) -> Image:
        coming = ahead.taken(path := paths[index])
        image = coming.result() if coming else next(read_frames(path, 0, enough_side))
        if (own := FileMetadata.of(image._metadata)).warning and DAMAGE in own.unread_parts:
            raise FileError(f"cannot merge {path}: {own.warning}")
        warn_of(path, image)
        return image

    is_unique = len({path.name for path in paths}) == len({*paths})
    return Inputs([path.name if is_unique else str(path) for path in paths], read)


def _frames_in(path: Path, span: range | None) -> Inputs:
    start = span.start if span else 0
    decoder = read_frames(path, start)
    first, coming = next(decoder), 1
    warn_of(path, first)

    def read(index: int) -> Image:
        nonlocal decoder, coming
        if not index:
            return first
        decoder = decoder if index == coming else read_frames(path, start + index)
        coming = index + 1
        return next(decoder)

    numbers = range(first._metadata.frame_count)[start : span.stop if span else None]
    return Inputs([f"frame {each} of {path.name}" for each in numbers], read, in_order=True)


class _OnCard(NamedTuple):
    surface: Surface
    owner: object


class MergeFrames(Frames):
    """The inputs as one mode sees them, with raw files under one set of settings."""

    def __init__(self, inputs: Inputs, raw: SourceSettings = NO_SETTINGS) -> None:
        self.inputs, self.names, self.reference, self.raw = inputs, inputs.names, 0, raw
        self._original: MergeFrames | None = None
        self._engine: Engine = CpuEngine()
        self._queue: Queue | None = None
        self._known: dict[Hashable, Any] = {}
        self._on_card: dict[int, _OnCard] = {}
        self._greys: dict[tuple[int, int], tuple[Array, int]] = {}
        self._keeps, self._running = False, threading.RLock()

    @property
    def original(self) -> Frames:
        return self._original or self

    @contextmanager
    def on(self, engine: Engine, queue: Queue | None, keeps: bool) -> Iterator[None]:
        """For one merge. If it `keeps` them, the next finds the frames on the card."""
        with self._running:
            self._engine, self._queue, self._keeps = engine, queue, keeps
            self.expect(range(len(self)))
            try:
                yield
            except BaseException:
                self._keeps = False
                raise
            finally:
                self._engine, self._queue = CpuEngine(), None
                if queue and not self._keeps:
                    held, self._on_card = self._on_card, {}
                    queue.stream.synchronize()
                    held.clear()

    def as_read(self, index: int) -> Image:
        image = self.inputs.image(index, self.reference)
        return read_as(image, self.raw) if sensor_of(image) else image

    def traits(self, index: int) -> Traits:
        return self.remembered(("traits", index), lambda: self._checked(index))

    def exposure(self, index: int) -> float | None:
        return exposure_of(FileMetadata.of(self.as_read(index)._metadata).exif)

    def white(self, index: int) -> float | None:
        sensor = sensor_of(self.as_read(index))
        return (
            2.0 ** (sensor.baseline_exposure * bool(self.raw.baseline_exposure)) if sensor else None
        )

    def pixels(self, index: int) -> Array:
        return self._alike(index, developed(self.as_read(index), self._engine))

    def surface(self, index: int) -> Surface:
        queue, traits = self._queue, self.traits(index)
        assert queue
        if index not in self._on_card:
            room = queue.device.free_and_total_bytes()[1] / 4 if self._keeps else 0
            older = [each for each in self._on_card if each != self.reference][:-1]
            used = sum(each.surface.byte_count for each in self._on_card.values())
            if older and (used > room or len(self._on_card) >= MOST_HELD):
                queue.stream.synchronize()
                del self._on_card[older[-1]]
            image = self.as_read(index)
            if self.is_converted(image):
                image = Image(self.pixels(index))
            image = developed(image, self._engine, stays=True)
            self._on_card[index] = _on_card(queue, image, traits)
        self._on_card[index] = found = self._on_card.pop(index)
        return found.surface

    def reduced(self, index: int, longest_side: int, grey: bool = False) -> tuple[Array, int]:
        if not grey:
            return self._reduced(index, longest_side, grey)
        # Alignment asks for each several times in a row.
        found = self._greys.pop(key := (index, longest_side), None) or self._reduced(*key, grey)
        self._greys = dict([*self._greys.items()][-AT_ONCE - 1 :]) | {key: found}
        return found

    def _reduced(self, index: int, longest_side: int, grey: bool) -> tuple[Array, int]:
        image, traits = self.as_read(index), self.traits(index)
        side = min(math.ceil(max(traits.size) / longest_side), *traits.size)
        size = traits.width // side, traits.height // side
        pixels: object = image.pixels
        if sensor_of(image):
            small = self._alike(index, developed(image, CpuEngine(), size))
            return reduced_on_cpu(small, 1, grey), side
        if not isinstance(pixels, layout.CardPixels):
            return reduced_on_cpu(self._alike(index, image), side, grey), side
        with shared_queue(pixels.device) as queue:
            queue.arena.start_step()
            frame, count = _on_card(queue, image, traits), 1 if grey else traits.channels
            address = queue.buffer("float", math.prod(size) * count).address
            target = Surface(address, size, samples_for(FLOAT32, count, False, False, False), 4)
            reduce_on_cuda(queue, frame.surface, side, target, grey)
            values = queue.read(address, (*size[::-1], count), FLOAT32)
        return values[..., 0] if grey else values, side

    def expect(self, indices: Sequence[int]) -> None:
        self.inputs.expect(indices)

    def remembered(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = make()
        known: Value = self._known[key]
        return known

    def smaller(self, longest_side: int) -> "MergeFrames":
        """Reduced copies, for a preview."""

        def read(index: int) -> Image:
            image, small = self.as_read(index), self.reduced(index, longest_side)[0]
            metadata = replace(image._metadata, encoding=self.traits(index).encoding, no_data=None)
            return Image(small, _metadata=metadata)

        def make() -> MergeFrames:
            frames = MergeFrames(Inputs(self.names, read, in_order=True))
            frames._original = self
            frames.reference, frames.white = self.reference, self.white  # type: ignore[method-assign]
            return frames

        return self.remembered(("smaller", longest_side), make)

    def _checked(self, index: int) -> Traits:
        first, name = self.traits(0) if index else None, self.names[index]
        own = native.traits_of(self.as_read(index), searches=False)._replace(missing="")
        if own.data_channel:
            raise UsageError(f"the last channel of {name} is data, which a merge cannot take")
        if not first:
            return own
        if own.size != first.size:
            raise UsageError(
                f"{name} is {own.width}×{own.height}, but {self.names[0]} is "
                f"{first.width}×{first.height}; all frames must have the same size"
            )
        if own.channels != first.channels:
            theirs = _CHANNELS[first.channels]
            raise UsageError(
                f"{name} is {_CHANNELS[own.channels]}, but {self.names[0]} is {theirs}"
            )
        return (
            own
            if own.encoding == first.encoding
            else own._replace(encoding=first.encoding, depth=FLOAT32)
        )

    def is_converted(self, image: Image) -> bool:
        return encoding_of(image) != self.traits(0).encoding

    def _alike(self, index: int, image: Image) -> Array:
        """Its native pixels, in the first frame's encoding."""
        traits, pixels = self.traits(index), native.native_pixels(image)

        def strip(rows: Array) -> Array:
            colour = to_unit(rows[..., : traits.colours])
            colour = converted(colour, encoding_of(image), traits.encoding)
            return channels.with_alpha_of(rows, colour, traits)

        return in_strips(strip, pixels) if self.is_converted(image) else pixels


def _on_card(queue: Queue, image: Image, traits: Traits) -> _OnCard:
    """Where it lies, if kernels can read it there."""
    pixels: Any = image.pixels
    if isinstance(pixels, ResidentPixels):
        return _OnCard(pixels.surface, pixels)
    if isinstance(pixels, layout.CardPixels):
        if surface := layout.as_surface(pixels.array):
            return _OnCard(surface, pixels)
        layout.gather(
            queue, pixels.array, (copy := ResidentPixels(queue, traits, traits.depth)).surface
        )
        return _OnCard(copy.surface, copy)
    sent = on_card(queue.device, native.native_pixels(image))
    surface = layout.as_surface(layout.contiguous(sent._address, traits, sent.dtype))
    assert surface
    return _OnCard(surface, sent)
