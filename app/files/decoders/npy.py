"""NumPy's .npy files."""

import math
import os
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from culens.errors import FileError
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, check_size
from culens.samples import Array


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.kind not in "buif":
        raise FileError(f"pixels must be real numbers, not {dtype}")
    count, height, width = _as_frames(np.broadcast_to(False, shape)).shape[:3]
    check_size(width, height)
    check_frame(first, count)
    if file.tell() + math.prod(shape) * dtype.itemsize > file.seek(0, os.SEEK_END):
        raise FileError(CUT_OFF)
    # Mapped, so that only the wanted frame is read.
    frames = _as_frames(np.load(file.name, mmap_mode="r"))
    for pixels in frames[first:]:
        yield Decoded(np.array(pixels, order="C"), file_format="NumPy", frame_count=count)


def _as_frames(array: Array) -> Array:
    shape = array.shape
    if array.ndim == 2 or (array.ndim == 3 and (shape[2] <= 4 or shape[0] == 3)):
        array = array[np.newaxis]
    if array.ndim == 4 and array.shape[3] > 4:
        array = np.moveaxis(array, 1, 3)  # channels first
    if array.ndim not in (3, 4) or array.size == 0 or np.atleast_3d(array[0]).shape[2] > 4:
        raise FileError(f"an array of the shape {shape} is no image")
    return array
