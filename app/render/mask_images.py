"""The files and arrays that masks name, as grey images, and custom filters' second pictures."""

import collections
import functools
from collections.abc import Hashable
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from culens.edit.masks import ArrayPart, FilePart
from culens.engine import native
from culens.engine.cuda.arrays import borrowed_image, device_of, is_device_array, view_of
from culens.engine.cuda.engine import shared_queue
from culens.engine.masks.graph import WholeFile
from culens.files.reading import read
from culens.files.stamps import stamp_of
from culens.filters.framework import channels
from culens.filters.framework.strips import in_strips
from culens.model.errors import CulensError, FileError, UsageError
from culens.model.image import Image
from culens.model.samples import UINT16, Array, DType, from_unit, full_range
from culens.render.arrays import as_images

# A plan holds the images that it uses. The last few stay longer, for the next image of a batch.
_files: WeakValueDictionary[Hashable, Image] = WeakValueDictionary()
_recent: collections.deque[Image] = collections.deque(maxlen=4)


class MaskImages:
    """A renderer's own, because an array may change between two calls of `culens.apply`."""

    def __init__(self) -> None:
        self._arrays: WeakValueDictionary[ArrayPart, Image] = WeakValueDictionary()

    def read(self, part: FilePart | ArrayPart, frame: Image, on_card: bool) -> Image:
        if isinstance(part, WholeFile):
            return _second_picture(part.file, stamp_of(Path(part.file)))
        if isinstance(part, FilePart):
            return file_image(part.file)
        if is_device_array(part.array) and not on_card:
            raise UsageError("the mask is a device array, which the CPU engine cannot read")
        if not (image := self._arrays.get(part)):
            image = self._arrays[part] = _array_image(part.array, frame)
        _check(image.pixels.shape, image.pixels.dtype, frame)
        return image


def file_image(name: str) -> Image:
    """Luminance times alpha. Raises FileError."""
    key = name, stamp_of(Path(name))
    if not (image := _files.get(key)):
        try:
            given = read(name)
        except CulensError as error:
            raise FileError(f"mask: {error}") from None
        traits = native.traits_of(given)

        def strip(rows: Array) -> Array:
            values = channels.finite(rows).clip(0, 1)
            luminance = traits.encoding.luma(values[..., : traits.colours])
            return from_unit(luminance * values[..., -1:] if traits.alpha else luminance, UINT16)

        _files[key] = image = Image(in_strips(strip, native.native_pixels(given)))
        _recent.append(image)
    return image


@functools.lru_cache(maxsize=4)
def _second_picture(name: str, stamp: Hashable) -> Image:
    pixels = channels.as_rgb(native.native_pixels(read(name)))
    if pixels.shape[2] == 3:
        pixels = np.dstack([pixels, np.full_like(pixels[..., 0], full_range(pixels.dtype)[1])])
    pixels = np.ascontiguousarray(pixels)
    pixels.flags.writeable = False  # so it stays on the card
    return Image(pixels)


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
