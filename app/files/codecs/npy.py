"""NumPy's .npy files."""

import math
import os
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from culens.files.codecs.decoding import CUT_OFF, Decoded, check_frame, check_size
from culens.model.errors import FileError
from culens.model.samples import Array

_USUAL_BANDS = 16


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.kind not in "buif":
        raise FileError(f"pixels must be real numbers, not {dtype}")
    *sizes, height, width, _ = _as_frames(np.broadcast_to(False, shape)).shape
    count = math.prod(sizes)
    axes = tuple(pair for pair in zip("TC", sizes, strict=True) if pair[1] > 1 < sizes[1])
    check_size(width, height)
    check_frame(first, count)
    if file.tell() + math.prod(shape) * dtype.itemsize > file.seek(0, os.SEEK_END):
        raise FileError(CUT_OFF)
    # Mapped, so that only the wanted frame is read.
    frames = _as_frames(np.load(file.name, mmap_mode="r"))
    for frame in range(first, count):
        pixels = np.array(frames[divmod(frame, sizes[1])], order="C")
        yield Decoded(pixels, file_format="NumPy", frame_count=count, axes=axes)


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
