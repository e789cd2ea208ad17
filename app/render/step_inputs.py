"""Reads what steps name besides their picture: masks, other files, and other frames."""

import bisect
import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from culens.edit.masks import ArrayPart, FilePart, ObjectPart
from culens.edit.sharing import lack_of_mask, name_hint
from culens.edit.step import Stack, mask_files
from culens.engine import native
from culens.engine.cuda.arrays import borrowed_image, device_of, is_device_array, view_of
from culens.engine.cuda.engine import shared_queue
from culens.engine.plan import Analyser, stack_at
from culens.files.folders import sequence_named
from culens.files.sequences import is_pattern, pattern_of
from culens.files.stamps import stamp_of
from culens.filters.framework import channels
from culens.filters.framework.film import FilmAnalysis
from culens.filters.framework.inputs import Input, MultiInputFilter
from culens.filters.framework.strips import in_strips
from culens.model.errors import CulensError, FileError, UsageError
from culens.model.image import Image, Metadata
from culens.model.samples import UINT16, Array, DType, from_unit
from culens.render.arrays import as_images
from culens.render.reading import read
from culens.render.sources import (
    SEQUENCE_RATE,
    FileSource,
    SequenceSource,
    Source,
    VideoSource,
    film_of,
    with_gaps_held,
)

if TYPE_CHECKING:
    from culens.render.film_analyses import Job

# A plan holds the images that it uses. The last few stay longer, for the next image of a batch.
_images: WeakValueDictionary[Hashable, Image] = WeakValueDictionary()
_recent: collections.deque[Image] = collections.deque(maxlen=4)
_MOST_OPEN_FILMS, _NEAR = 16, 10


class _Open(threading.local):
    """Each thread has its own decoders, or an export and the player would seek by turns."""

    def __init__(self) -> None:
        self.films: dict[Hashable, Source] = {}
        self.near: dict[tuple[Source, int], Image] = {}


_open = _Open()


class StepInputs:
    """A renderer's own, because an array may change between two calls of `culens.apply`."""

    def __init__(self) -> None:
        self._arrays: WeakValueDictionary[ArrayPart, Image] = WeakValueDictionary()

    def read(
        self,
        part: FilePart | ArrayPart | ObjectPart | Input,
        at: Metadata,
        frame: Image,
        on_card: bool,
    ) -> Image:
        """`at` describes the frame that it is for, which is `frame` or a neighbour of that."""
        if isinstance(part, ObjectPart):  # a renderer has asked `plane_of`
            raise UsageError(
                "an object needs the whole picture at once, so it cannot run in chunks"
            )
        if isinstance(part, Input) and part.file:
            return _picture(part, at)
        if isinstance(part, Input):
            if not at.is_in_film:
                return frame
            film = own_film(frame)
            own = bisect.bisect_right(film.times(), at.time + 1e-6) - 1
            index = min(max(own + part.offset, 0), len(film) - 1)
            is_given = abs(film.times()[index] - frame._metadata.time) < 1e-6
            return frame if is_given else _frame_of(film, index)
        if isinstance(part, FilePart):
            return _mask(part.file, at)
        if is_device_array(part.array) and not on_card:
            raise UsageError("the mask is a device array, which the CPU engine cannot read")
        if not (image := self._arrays.get(part)):
            image = self._arrays[part] = _array_image(part.array, frame)
        _check(image.pixels.shape, image.pixels.dtype, frame)
        return image


def analysis_job(analysis: FilmAnalysis, frame: Image) -> "Job":
    """Of the film that the frame is in."""
    from culens.render.film_analyses import job_for

    return job_for(analysis, own_film(frame))


def stack_on_screen(stack: Stack, frame: Image) -> Stack:
    """The steps that run on that frame in a window, which waits for no analysis."""
    return stack_at(stack, native.traits_of(frame), frame, analyser_on_screen(frame))


def analyser_on_screen(frame: Image) -> Analyser:
    return lambda wanted: analysis_job(wanted, frame).result(waits=False)


def own_film(frame: Image) -> Source:
    """A frame that a program has read finds its film by its file."""
    if film := film_of(frame):
        return film
    origin, is_numbered = frame._metadata.origin, frame._metadata.is_numbered
    assert origin
    if stamp_of(origin.path) != origin.stamp:
        raise FileError(f"{origin.path} has changed since it was read")
    if is_numbered and (pattern := pattern_of(origin.path)):
        key = pattern, stamp_of(pattern.parent)
        return _opened(key, lambda: SequenceSource(sequence_named(pattern)))
    kind = VideoSource if frame._metadata.is_video else FileSource
    return _opened(origin, lambda: kind(origin.path))


def _opened(key: Hashable, make: Callable[[], Source]) -> Source:
    films = _open.films
    films[key] = film = films.pop(key, None) or make()
    if len(films) > _MOST_OPEN_FILMS:
        del films[next(iter(films))]
    return film


def _frame_of(film: Source, index: int) -> Image:
    """Of a film that is read here, the last few stay for the next call."""
    if not any(film is each for each in _open.films.values()):
        return film.frame(index)
    first, last = max(index - _NEAR, 0), index + _NEAR
    _open.near = {
        key: own for key, own in _open.near.items() if key[0] is film and first <= key[1] <= last
    }
    return _open.near.setdefault((film, index), film.frame(index))


def check_inputs(stack: Stack, at: Metadata) -> None:
    """Raises UsageError unless each file that the steps name has a picture for that frame."""
    for number, step in enumerate(stack, 1):
        filter = step.filter
        if step.enabled and (lack := lack_of_mask(stack, number - 1)):
            raise UsageError(f"step {number}: {filter.name}: {lack}")
        try:
            for name in mask_files(step) if step.enabled else ():
                _mask(name, at)
            for each in filter.parameters if isinstance(filter, MultiInputFilter) else ():
                if step.enabled and each.kind == "path" and (name := filter.values()[each.name]):
                    _picture(Input(name), at)
        except FileError as error:
            hint = name_hint(stack, number - 1)
            raise UsageError(f"step {number}: {filter.name}: {error}{hint}") from None


def _mask(name: str, at: Metadata) -> Image:
    try:
        return _picture(Input(name), at, as_mask=True)
    except CulensError as error:
        raise FileError(f"mask: {error}") from None


def _picture(wanted: Input, at: Metadata, as_mask: bool = False) -> Image:
    """The same object for as long as it is in use, so that its node keeps its key."""

    def kept(key: Hashable, given: Image) -> Image:
        _images[key] = image = _grey(given) if as_mask else given
        _recent.append(image)
        return image

    path = Path(wanted.file)
    if is_pattern(path):
        # Numbered files have no rate of their own, so they go frame for frame.
        files, number = _files_of(path, stamp_of(path.parent)), _number_of(at)
        if number >= len(files):
            raise FileError(f"{path} ends after {len(files)} frames, before the film does")
        path = files[min(max(number + wanted.offset, 0), len(files) - 1)]
    file = path.absolute(), stamp_of(path)
    if image := _images.get((file, as_mask)):
        return image
    if file not in _open.films:
        metadata = (first := read(path))._metadata
        if not metadata.frame_seconds or metadata.frame_count == 1:
            return kept((file, as_mask), first)
    film = _opened(
        file, lambda: VideoSource(file[0]) if metadata.is_video else FileSource(file[0], first)
    )
    index = min(max(_index_in(film, path, at) + wanted.offset, 0), len(film) - 1)
    key = file, as_mask, index
    return _images.get(key) or kept(key, film.frame(index))


def _index_in(film: Source, path: Path, at: Metadata) -> int:
    """Of what shows when that frame starts. The last one may stay for one frame more."""
    times, start = film.times(), at.time or at.frame / SEQUENCE_RATE
    usual = times[-1] / len(film)
    # Files round their times, a GIF to hundredths, so a frame can seem to start a little late.
    moment = start + min(usual, at.frame_seconds or usual) / 4
    if moment > times[-1] + usual:
        raise FileError(f"{path} ends at {times[-1]:.3f} s, before the film does")
    return min(bisect.bisect_right(times, moment), len(film)) - 1


def _number_of(at: Metadata) -> int:
    """Of a frame in its film, or of a numbered file among its like."""
    if at.origin and at.frame_count == 1 and (pattern := pattern_of(path := at.origin.path)):
        with contextlib.suppress(FileError, ValueError):  # it is no longer there
            return _files_of(pattern, stamp_of(path.parent)).index(path)
    return at.frame


@functools.lru_cache(maxsize=_MOST_OPEN_FILMS)
def _files_of(pattern: Path, folder_stamp: Hashable) -> list[Path]:
    return with_gaps_held(sequence_named(pattern))


def _grey(given: Image) -> Image:
    """Luminance times alpha."""
    traits = native.traits_of(given)

    def strip(rows: Array) -> Array:
        values = channels.finite(rows).clip(0, 1)
        luminance = traits.encoding.luma(values[..., : traits.colours])
        return from_unit(luminance * values[..., -1:] if traits.alpha else luminance, UINT16)

    return Image(in_strips(strip, native.native_pixels(given)))


def _array_image(array: Any, frame: Image) -> Image:
    if not is_device_array(array):
        if isinstance(array, np.ndarray):
            _check(array.shape, array.dtype, frame)
        return as_images(array, "hwc", "rgb")[0]
    with shared_queue(device_of(array)) as queue:
        view = view_of(array, queue)
        queue.stream.synchronize()  # a window reads it on another stream
    _check(view.shape, view.dtype, frame)
    return borrowed_image(queue.device, view.items("hwc", False)[0], view)


def _check(shape: tuple[int, ...], dtype: DType, frame: Image) -> None:
    if shape not in (wanted := native.traits_of(frame).whole[:1:-1], (*wanted, 1)):
        raise UsageError(f"the mask must have the image's height and width, {wanted}, not {shape}")
    # Over the range of a signed or wide integer, 0 and 1 would be the same grey.
    if dtype.kind not in "bf" and (dtype.kind != "u" or dtype.itemsize > 2):
        raise UsageError(f"the mask must hold bool, uint8, uint16 or floats, not {dtype}")
