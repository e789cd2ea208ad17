"""Where frames come from: a still, a file's pages, a video, or numbered files."""

import contextlib
import contextvars
import copy
import re
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any, TypeVar
from weakref import ReferenceType, WeakKeyDictionary, WeakValueDictionary, ref

import cv2
import numpy as np

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.edit.step import Stack
from culens.engine import native
from culens.engine.cuda import driver
from culens.engine.cuda.device import Device
from culens.engine.cuda.video import download_plane, resident_frame, restored
from culens.files.channels import upright
from culens.files.display_range import common_range
from culens.files.metadata.record import FileMetadata, Raw
from culens.files.reading import may_be_measurement, read_as, reading, sensor_of
from culens.files.stamps import stamp_of
from culens.files.video.record import Superwhites, bytes_held, fitted, superwhites_of
from culens.filters.framework.channels import brightness_of
from culens.filters.framework.strips import streamed
from culens.model.errors import CudaError, FileError, NotEnoughMemoryError
from culens.model.image import Image
from culens.model.placement import Size
from culens.model.samples import Array, ValueRange, to_unit
from culens.render.developing import USUAL_SETTINGS, opening_steps
from culens.render.reading import frames_of

SEQUENCE_RATE = 24
_NUMBERED = re.compile(r"(.*?)([0-9]+)(\.[^.]+)", re.DOTALL)
_LONGEST_STRIDE, _SPARSEST = 4, 100  # in frames to a file
# Of the frames that decoding passes on its way to an earlier one, for the next steps back.
_PASSED_BYTES = 512 * 2**20
Item = TypeVar("Item")
_DEPTH = 3
_END: Any = object()
_films: WeakKeyDictionary[Image, ReferenceType["Source"]] = WeakKeyDictionary()


class Source(ABC):
    """Frames that are counted from 0. Each is an Image, with its own size and duration.

    Any thread may ask for one. Sources with equal keys are equal, and have the same frames.
    """

    is_live = False  # frames keep coming, so the newest never cancels the one being drawn

    def __init__(self, key: Hashable) -> None:
        self.key = key
        self._held: WeakValueDictionary[int, Image] = WeakValueDictionary()
        self._reading = threading.Lock()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __bool__(self) -> bool:
        return True  # Python would ask for the length, which can mean reading the file

    @abstractmethod
    def __len__(self) -> int: ...

    def frame(self, index: int) -> Image:
        """While anyone holds that frame it is the same object, and comes without waiting."""
        if image := self._held.get(index):
            return image
        with self._reading:
            image = self._held.get(index) or self._held.setdefault(index, self._read(index))
            return self._own(image)

    def as_opened(self) -> tuple["Source", Stack]:
        """The source and the steps that give the picture before any edit."""
        return self, ()

    def times(self) -> Sequence[float]:
        """When each frame starts, in seconds, and then the end. Empty where frames have no time."""
        return ()

    def at_hand(self) -> list[int]:
        """The frames that would come without waiting."""
        return [getattr(each, "key", 0) for each in self._held.valuerefs()]

    def in_order(self, indices: Sequence[int]) -> Iterator[Image]:
        """For an export, which is this source's only reader."""
        for index, repeats in groupby(indices):
            image = self.frame(index)
            yield from (image for _ in repeats)

    def in_grey(self, indices: Sequence[int], side: int) -> Generator[Array, None, None]:
        """As `Film.in_grey`. Playing goes on undisturbed."""
        own, size = self.reopened(), None
        with contextlib.closing(ahead(own.in_order(indices))) as frames:
            for frame in frames:
                traits, pixels = native.traits_of(frame), native.native_pixels(frame)
                size = size or _square_size(traits.size, frame._metadata.pixel_aspect, side)
                if traits.is_data and (shown := frame._metadata.display_range):
                    pixels = (to_unit(pixels) - shown[0]) / (shown[1] - shown[0])
                yield _grey(brightness_of(pixels, traits.encoding.is_linear), size, 1)

    def reopened(self) -> "Source":
        """With a decoder of its own, if it has one."""
        return self

    def close(self) -> None:  # noqa: B027
        """Lets go of any file. It may still be read afterwards."""

    def _own(self, image: Image) -> Image:
        """Lets `film_of` find this source."""
        if image._metadata.is_in_film and not film_of(image):
            _films[image] = ref(self)
        return image

    @abstractmethod
    def _read(self, index: int) -> Image: ...


def film_of(frame: Image) -> Source | None:
    """The source that it was read from, for as long as that is in use."""
    return found() if (found := _films.get(frame)) else None


class Still(Source):
    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self._image = image

    def __len__(self) -> int:
        return 1

    def _own(self, image: Image) -> Image:
        return image

    def _read(self, index: int) -> Image:
        return self._image


class FileSource(Source):
    """A file's picture, pages or animation. Reading them in order costs one frame each."""

    _kept: Image | None = None

    def __init__(
        self,
        path: Path,
        known: Image | None = None,
        stays_open: bool = False,
        raw: Raw = NO_SETTINGS,
        layer: str | None = None,
    ) -> None:
        """`known` is a frame that has been read. Pages are quicker if the file `stays_open`."""
        self.path, self.stamp, self._stays_open = path, stamp_of(path), stays_open
        self.raw, self.layer = raw, layer
        super().__init__((path, self.stamp, raw, layer))
        self._metadata = known._metadata if known else None
        self._decoder: tuple[int, Iterator[Image]] | None = None  # with its next frame's index
        self._opened: FileSource | None = None  # copies inherit it, so it is developed once
        if known:
            self._held[known._metadata.frame] = self._own(known)

    def __len__(self) -> int:
        return (self._metadata or self.frame(0)._metadata).frame_count

    def times(self) -> Sequence[float]:
        return FileMetadata.of(self._metadata or self.frame(0)._metadata).starts

    def close(self) -> None:
        self._decoder = None

    def reopened(self) -> Source:
        return FileSource(self.path, raw=self.raw, layer=self.layer)

    def as_opened(self) -> tuple[Source, Stack]:
        """A raw file keeps its lens correction, so that it lines up with the result."""
        if self.raw == "preview" or not sensor_of(self._held.get(0)):
            return self, ()
        usual = replace(USUAL_SETTINGS if self.raw.raw else NO_SETTINGS, lens=self.raw.lens)
        if usual != self.raw and not (self._opened and self._opened.raw == usual):
            self._opened = self.with_settings(usual)
            self._opened._opened = None
        return self._opened if self._opened and usual != self.raw else self, opening_steps(usual)

    def with_settings(self, settings: SourceSettings) -> "FileSource":
        """Of a raw file whose samples are at hand, which the two then share."""
        other = copy.copy(self)
        Source.__init__(other, (self.path, self.stamp, settings, self.layer))
        other.raw = settings
        other._kept = other._held[0] = read_as(self.frame(0), settings)
        return other

    def _read(self, index: int) -> Image:
        decoder, self._decoder = self._decoder, None
        if decoder and decoder[0] <= index and (decoder[0] == index or self.times()):
            skipped, frames = index - decoder[0], decoder[1]
        else:
            skipped, frames = 0, frames_of(self.path, index, raw=self.raw, layer=self.layer)
        metadata = (image := next(islice(frames, skipped, None)))._metadata
        self._metadata = self._metadata or metadata
        if metadata.origin != self._metadata.origin:
            raise FileError(f"{self.path} has changed since it was read")
        # An animation's decoder has closed its file. Windows would lock one that is left open.
        if (self._stays_open or metadata.frame_seconds) and index + 1 < metadata.frame_count:
            self._decoder = index + 1, frames
        return image


class VideoSource(Source):
    """With a card its frames are decoded there if NVDEC can, and lie there as RGB in any case.

    All have the size of the first, so that a crop or a mask stays in its place.
    """

    _size: Size | None = None
    _in_order: Generator[Any, None, None] | None = None
    is_resized = False  # whether a frame that was read had another size

    def __init__(self, path: Path, engine: str = "cpu", stays_open: bool = False) -> None:
        """Raises FileError. Its first frame is at hand without reading the whole file."""
        self.path, self._device = path, _device_for(engine)
        with reading(path):
            from culens.files.video.clip import Clip

            self.stamp = stamp_of(path)
            self.clip = Clip(path, self._device.current if self._device else None, stays_open)
            super().__init__((path, self.stamp, "video"))
            self._held[0] = first = self._own(self._image(None, self.clip.first))
        self._passed = [first]
        self._decoder: tuple[int, Iterator[tuple[int, Any]]] | None = None  # with its next number

    def __len__(self) -> int:
        return len(self.times()) - 1

    def times(self) -> Sequence[float]:
        with reading(self.path):
            return self.clip.index.times

    def counted_first(self) -> Image:
        """The first frame, now described by the index in place of the header."""
        first = self.frame(0)
        with reading(self.path):
            # It stays the same object, since it is the same picture on the screen.
            superwhites = superwhites_of(first)
            vars(first)["_metadata"] = replace(self.clip.metadata_of(0), superwhites=superwhites)
        return first

    def in_order(self, indices: Sequence[int]) -> Iterator[Image]:
        """Decoding runs ahead on a thread of its own, and ends while the encoder still works."""
        self._in_order = frames = ahead(self.clip.frames(indices[0]))
        with reading(self.path), contextlib.closing(self), contextlib.closing(frames):
            number, frame, image = -1, None, None
            for index in indices:
                while number < index:
                    (number, frame), image = next(frames), None
                yield (image := image or self._image(number, frame))

    def in_grey(self, indices: Sequence[int], side: int) -> Generator[Array, None, None]:
        """From the luma alone, which both decoders give with the same bits."""
        from culens.files.video.clip import Clip
        from culens.files.video.pictures import as_yuv

        device, wanted = self._device, {*indices}
        with reading(self.path):
            clip = Clip(self.path, device.current if device else None, stays_open=True)
        first = self.frame(0)
        size = _square_size(native.traits_of(first).size, first._metadata.pixel_aspect, side)

        def grey(stored: Any) -> Array:
            if not (planes := as_yuv(stored.frame, clip.orientation, clip.crop)):
                return _grey(brightness_of(native.native_pixels(clip.image(None, stored))), size, 1)
            luma = planes.planes[0]
            rows = (
                download_plane(device, luma, planes.dtype)
                if device and luma.array is None
                else luma.array
            )
            assert rows is not None
            turned = size[::-1] if clip.orientation > 4 else size
            small = _grey(clip.crop.of(rows[:, : luma.width]), turned, planes.white << planes.shift)
            return np.ascontiguousarray(upright(small[..., None], clip.orientation)[..., 0])

        frames = ahead(clip.frames(indices[0]))
        with reading(self.path), contextlib.closing(clip), contextlib.closing(frames):
            chosen = islice((frame for at, frame in frames if at in wanted), len(wanted))
            yield from streamed(grey, chosen, _DEPTH)

    def reopened(self) -> Source:
        return VideoSource(self.path)

    def close(self) -> None:
        # An error's traceback keeps its readers open, and their thread must not outlive the file.
        if self._in_order:
            self._in_order.close()
        with self._reading:
            self._decoder, self._passed = None, []
            self.clip.close()

    def _read(self, index: int) -> Image:
        index, decoder, self._decoder = min(index, len(self) - 1), self._decoder, None
        if image := self._held.get(index):
            self._decoder = decoder
            return image
        with reading(self.path):
            is_back = bool(decoder and decoder[0] > index)
            if not (decoder and self.clip.key_before(index) <= decoder[0] <= index):
                decoder = 0, self.clip.frames(index)
            self._passed = [] if is_back else self._passed[-1:]
            for number, frame in decoder[1]:
                fitting = _PASSED_BYTES // self._frame_bytes
                if number == index or (is_back and number > index - fitting):
                    image = self._held.get(number) or self._image(number, frame)
                    self._passed.append(self._own(self._held.setdefault(number, image)))
                if number == index:
                    break
        self._decoder = index + 1, decoder[1]
        return self._passed[-1]

    def _image(self, number: int | None, frame: Any) -> Image:
        from culens.files.video.pictures import for_card

        on_card = None
        if self._device and (planes := for_card(frame, self.clip.orientation, self.clip.crop)):
            try:
                pixels, has_superwhites = resident_frame(self._device, planes)
                on_card = pixels, Superwhites(pixels, planes, restored) if has_superwhites else None
            except (CudaError, NotEnoughMemoryError):
                if planes.planes[0].array is None:
                    raise
        image = self.clip.image(number, frame, on_card)
        height, width = image.pixels.shape[:2]
        self._size = self._size or (width, height)
        self.is_resized |= self._size != (width, height)
        image = fitted(image, self._size)
        self._frame_bytes = bytes_held(image)
        return image


class SequenceSource(Source):
    def __init__(
        self, paths: Sequence[Path], rate: float = SEQUENCE_RATE, raw: SourceSettings = NO_SETTINGS
    ) -> None:
        super().__init__((tuple(paths), rate, raw))
        self.paths, self._rate, self._raw = paths, rate, raw
        self.frame_paths = with_gaps_held(paths)
        self._ranges: list[ValueRange | None] = []

    def __len__(self) -> int:
        return len(self.frame_paths)

    def times(self) -> Sequence[float]:
        return [index / self._rate for index in range(len(self) + 1)]

    def _read(self, index: int) -> Image:
        image = self._file(index)
        # One display range for all frames, so that they do not flicker.
        if not self._ranges:
            shown = image._metadata.display_range
            if may_be_measurement(image):
                shown = common_range(
                    image, len(self), lambda at: image if at == index else self._file(at)
                )
            self._ranges = [shown]
        metadata = replace(image._metadata, time=index / self._rate, display_range=self._ranges[0])
        return replace(image, _metadata=replace(metadata, is_numbered=True))

    def _file(self, index: int) -> Image:
        return next(frames_of(self.frame_paths[index], raw=self._raw))


class Excerpt(Source):
    """For an export. It reads some of a source's frames in order, with those around each."""

    def __init__(self, source: Source, indices: Sequence[int], around: int) -> None:
        super().__init__(source.key)
        self.whole, self._indices, self._around = source, indices, around
        self._kept: dict[int, Image] = {}
        self._coming: Iterator[tuple[int, Image]] = iter(())

    def __len__(self) -> int:
        return len(self.whole)

    def times(self) -> Sequence[float]:
        return self.whole.times()

    def frames(self) -> Iterator[Image]:
        reach, count = range(-self._around, self._around + 1), len(self)
        needed = sorted({at + by for at in self._indices for by in reach if 0 <= at + by < count})
        self._coming = zip(needed, self.whole.in_order(needed), strict=True)
        try:
            for index in self._indices:
                self._kept = {at: own for at, own in self._kept.items() if at >= index + reach[0]}
                yield self._read(index)
        finally:
            self._kept, self._coming = {}, iter(())

    def _read(self, index: int) -> Image:
        while index not in self._kept:
            at, image = next(self._coming)
            self._kept[at], _films[image] = image, ref(self)
        return self._kept[index]


def _square_size(size: Size, pixel_aspect: float, side: int) -> Size:
    width, height = size[0] * pixel_aspect, size[1]
    scale = min(side / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _grey(plane: Array, size: Size, white: int) -> Array:
    small = cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
    return np.asarray((small * np.float32(255 / white)).clip(0, 255).round(), np.uint8)


def with_gaps_held(paths: Sequence[Path]) -> list[Path]:
    """The file to show in each frame. Where a number is missing, the one before stays."""
    names = [_NUMBERED.fullmatch(str(path)) for path in paths]
    if len({name and (name[1], name[3]) for name in names}) > 1:
        return [*paths]
    gaps = [int(b[2]) - int(a[2]) for a, b in pairwise(names) if a and b]
    # Dates, and the steps of a simulation, do not count frames.
    if not gaps or not 0 < min(gaps) <= _LONGEST_STRIDE or sum(gaps) > _SPARSEST * len(paths):
        return [*paths]
    return [path for path, gap in zip(paths, [*gaps, 1], strict=True) for _ in range(gap)]


def _device_for(engine: str) -> Device | None:
    with contextlib.suppress(CudaError):
        return None if engine == "cpu" else driver.open_device()
    return None


def ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, made a few in advance on another thread. Close it to end that thread."""
    context, pool = contextvars.copy_context(), ThreadPoolExecutor(1, "culens-ahead")

    def make() -> Item:
        return context.run(lambda: next(items, _END))

    try:
        coming = deque(pool.submit(make) for _ in range(_DEPTH))
        while (item := coming.popleft().result()) is not _END:
            coming.append(pool.submit(make))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        getattr(items, "close", lambda: None)()
