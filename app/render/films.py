"""Sources whose frames lie in time: videos, and numbered files."""

import contextlib
import contextvars
import re
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from culens.edit.step import Stack, Step
from culens.engine.cuda import driver
from culens.engine.cuda.device import Device
from culens.engine.cuda.video import resident_frame, restored
from culens.engine.native import traits_of
from culens.engine.plan import result_coordinates, result_traits
from culens.files.display_range import common_range
from culens.files.formats import EXR, Format
from culens.files.reading import may_be_measurement, read_frames, reading
from culens.files.stamps import stamp_of
from culens.files.video.record import Superwhites, VideoMetadata, bytes_held, fitted, superwhites_of
from culens.filters.geometry.resize import Resize
from culens.model.errors import CudaError, NotEnoughMemoryError
from culens.model.image import Image, believable_aspect
from culens.model.placement import Size
from culens.model.samples import ValueRange
from culens.render.sources import Source

SEQUENCE_RATE = 24
_NUMBERED = re.compile(r"(.*?)([0-9]+)(\.[^.]+)", re.DOTALL)
_LONGEST_STRIDE, _SPARSEST = 4, 100  # in frames to a file
# Of the frames that decoding passes on its way to an earlier one, for the next steps back.
_PASSED_BYTES = 512 * 2**20
Item = TypeVar("Item")
_DEPTH = 3
_END: Any = object()


class VideoSource(Source):
    """With a card its frames are decoded there if NVDEC can, and lie there as RGB in any case.

    All have the size of the first, so that a crop or a mask stays in its place.
    """

    _size: Size | None = None
    is_resized = False  # whether a frame that was read had another size

    def __init__(self, path: Path, engine: str = "cpu") -> None:
        """Raises FileError. Its first frame is at hand without reading the whole file."""
        self.path, self._device = path, _device_for(engine)
        with reading(path):
            from culens.files.video.clip import Clip

            self.stamp = stamp_of(path)
            self.clip = Clip(path, self._device.current if self._device else None)
            super().__init__((path, self.stamp, "video"))
            self._held[0] = first = self._image(None, self.clip.first)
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
        """Decoding runs ahead on a thread of its own."""
        with reading(self.path), contextlib.closing(ahead(self.clip.frames(indices[0]))) as frames:
            number, frame, image = -1, None, None
            for index in indices:
                while number < index:
                    (number, frame), image = next(frames), None
                yield (image := image or self._image(number, frame))

    def close(self) -> None:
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
                    self._passed.append(self._held.setdefault(number, image))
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
    def __init__(self, paths: Sequence[Path], rate: float = SEQUENCE_RATE) -> None:
        super().__init__((tuple(paths), rate))
        self.paths, self._rate = paths, rate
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
        return replace(image, _metadata=metadata)

    def _file(self, index: int) -> Image:
        return next(read_frames(self.frame_paths[index]))


def squaring(frame: Image, stack: Stack, file_format: Format) -> Stack:
    """The step that gives a video's frame square pixels, since viewers ignore a still's aspect."""
    metadata = frame._metadata
    if metadata.pixel_aspect == 1 or not isinstance(metadata, VideoMetadata) or file_format is EXR:
        return ()
    traits = traits_of(frame)
    across, down = result_coordinates(stack, traits).pixel_sides(metadata.pixel_aspect, 1)
    (width, height), aspect = result_traits(stack, traits).size, believable_aspect(across / down)
    size = round(width * max(aspect, 1)), round(height / min(aspect, 1))
    return (Step(Resize(width=size[0], height=size[1])),) * (aspect != 1)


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
