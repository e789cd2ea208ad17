"""NumPy's .npy files."""

from typing import BinaryIO

import numpy as np

from culens.errors import FileError
from culens.files.decoders.decoded import Decoded, check_frame, check_size


def decode(file: BinaryIO, frame: int) -> Decoded:
    # Mapped, so that only the wanted frame is read, and only after its size has passed.
    array = np.load(file.name, mmap_mode="r", allow_pickle=False)
    if array.dtype.kind not in "buif":
        raise FileError(f"pixels must be real numbers, not {array.dtype}")
    shape = array.shape
    if array.ndim == 2 or (array.ndim == 3 and (shape[2] <= 4 or shape[0] == 3)):
        array = array[np.newaxis]
    if array.ndim == 4 and array.shape[3] > 4:
        array = np.moveaxis(array, 1, 3)  # channels first
    if array.ndim not in (3, 4) or array.size == 0 or np.atleast_3d(array[0]).shape[2] > 4:
        raise FileError(f"an array of the shape {shape} is no image")
    check_size(array.shape[2], array.shape[1])
    check_frame(frame, len(array))
    return Decoded(np.array(array[frame], order="C"), "NumPy", frame_count=len(array))
