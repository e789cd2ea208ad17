"""NumPy's .npy files, and how any array's axes become frames."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, BinaryIO, Literal

import numpy as np
from numpy.lib import format as npy

from culens.files.codecs.decoding import CUT_OFF, Decoded, check_frame, check_size, size_of
from culens.files.codecs.raster import Raster
from culens.files.metadata.record import ARRAY_FORMATS
from culens.model.errors import FileError
from culens.model.samples import Array, DType

NUMPY, ARCHIVE, SAFETENSORS = ARRAY_FORMATS
_USUAL_BANDS = 16
_Order = Literal["C", "F"]


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    shape, order, dtype = read_header(file)
    load = partial(mapped_array, file, file.tell(), shape, dtype, order)
    return frames_in(shape, dtype, load, first)


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    pixels = raster.pixels
    shape = (raster.count, *pixels.shape) if raster.count > 1 else pixels.shape
    if pixels.ndim == 2 and sizes_of(shape, pixels.dtype)[0] != raster.count:
        shape += (1,)  # or three grey frames would be read as RGB
    header = {"descr": npy.dtype_to_descr(pixels.dtype), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)
    file.write(pixels.data)
    file.writelines(frame.pixels.data for frame in later)


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], _Order, DType]:
    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(file)
    return shape, "F" if is_fortran else "C", dtype


def mapped_array(
    file: BinaryIO, start: int, shape: tuple[int, ...], dtype: DType, order: _Order = "C"
) -> Array:
    """So that only the wanted frame is read."""
    if start + math.prod(shape) * dtype.itemsize > size_of(file):
        raise FileError(CUT_OFF)
    return np.memmap(file.name, dtype, "r", start, shape, order)


def sizes_of(shape: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
    """Along the axes of `_as_frames`. Raises FileError for an array that is no image."""
    if dtype.kind not in "buif":
        raise FileError(f"pixels must be real numbers, not {dtype}")
    return _as_frames(np.broadcast_to(False, shape)).shape


def frames_in(
    shape: tuple[int, ...], dtype: DType, load: Callable[[], Array], first: int
) -> Iterator[Decoded]:
    *sizes, height, width, _ = sizes_of(shape, dtype)
    count = math.prod(sizes)
    axes = tuple(pair for pair in zip("TC", sizes, strict=True) if pair[1] > 1 < sizes[1])
    check_size(width, height)
    check_frame(first, count)
    frames = _as_frames(load())
    for frame in range(first, count):
        pixels = np.array(frames[divmod(frame, sizes[1])], order="C")
        yield Decoded(pixels, file_format=NUMPY, frame_count=count, axes=axes)


def _as_frames(array: Array) -> Array:
    """The axes are frames, channels that are chosen one by one, height, width and samples."""
    shape, has_bands = array.shape, _has_bands(array.shape[-3:])
    if array.ndim == 2 or (array.ndim == 3 and (shape[2] <= 4 or shape[0] == 3 or has_bands)):
        array = array[np.newaxis]
    if array.ndim == 4 and has_bands:
        return np.moveaxis(array, 3, 1)[..., np.newaxis]
    if array.ndim == 4 and array.shape[3] > 4:
        array = np.moveaxis(array, 1, 3)  # channels first
    if array.ndim not in (3, 4) or array.size == 0 or np.atleast_3d(array[0]).shape[2] > 4:
        raise FileError(f"an array of the shape {shape} is no image")
    return array[:, np.newaxis] if array.ndim == 4 else array[:, np.newaxis, ..., np.newaxis]


def _has_bands(shape: tuple[int, ...]) -> bool:
    """Whether the last axis is too long for colours, and too short for the width of a stack."""
    if len(shape) < 3 or not 4 < shape[2] < (side := min(shape[:2])):
        return False
    return shape[2] <= _USUAL_BANDS or 4 * shape[2] <= side
