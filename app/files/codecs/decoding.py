"""What decoders share: their result, and the checks that each makes first."""

import mmap
import os
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, replace
from itertools import accumulate
from typing import BinaryIO

import numpy as np

from culens.files.metadata.record import DAMAGE, FileMetadata, names_where
from culens.files.threads import strips_of
from culens.model.errors import FileError
from culens.model.image import MOST_PIXELS, DevicePixels
from culens.model.samples import FLOAT32, UINT16, Array
from culens.model.sensor import Sensor

CUT_OFF = "the file is cut off"
NO_IMAGE = "it is not an image in a format that culens reads"
TOO_LARGE = f"past the limit of {MOST_PIXELS // 10**6} MP"

# Called with the number of pixels about to be decoded. A batch blocks there until they fit.
before_decoding: ContextVar[Callable[[int], None]] = ContextVar(
    "before_decoding", default=lambda pixels: None
)


class SensorPixels(DevicePixels):
    """Stands in for the picture of a raw file, until render/developing.py has made it."""

    def __init__(self, sensor: Sensor, is_linear: bool) -> None:
        self.sensor, self.dtype = sensor, FLOAT32 if is_linear else UINT16
        self.shape = sensor.size[1], sensor.size[0], sensor.colours

    def __getitem__(self, window: tuple[slice, slice]) -> Array:
        raise TypeError("a raw file has no pixels before it is developed")

    @property
    def nbytes(self) -> int:
        return self.sensor.samples.nbytes


@dataclass(frozen=True)
class Decoded(FileMetadata):
    """Grey or RGB pixels with straight alpha, as the file stores them: not yet upright."""

    pixels: Array
    _: KW_ONLY
    is_upright: bool = False  # its library has applied the orientation
    linear: bool = False
    alpha: bool = True  # as an Image's

    def timed(self, seconds: float | None, starts: tuple[float, ...], frame: int) -> "Decoded":
        """As a frame of an animation."""
        shown, time = _shown(seconds), starts[frame]
        return replace(self, frame_seconds=shown, stored_seconds=seconds, starts=starts, time=time)

    def warned(self, warning: str, *, is_whole: bool) -> "Decoded":
        """`warning` follows the file's name. `is_whole` says that no pixel can be missing."""
        unread = self.unread_parts + names_where({DAMAGE: not is_whole})
        warnings = "; ".join(filter(None, (self.warning, warning)))
        return replace(self, warning=warnings, unread_parts=unread)

    def cut_short(self, noun: str = "frame") -> "Decoded":
        count = self.frame_count
        whole = f"first {count} {noun}s are" if count > 1 else f"first {noun} is"
        return self.warned(f"{CUT_OFF}, and only its {whole} whole", is_whole=False)


def starts_of(durations: Iterable[float | None]) -> tuple[float, ...]:
    return tuple(accumulate(map(_shown, durations), initial=0.0))


def _shown(seconds: float | None) -> float:
    """Browsers show a frame of 10 ms or less for 100 ms."""
    return seconds if seconds and seconds > 0.01 else 0.1


def check_size(width: int, height: int) -> None:
    """To be called on the header's figures, before any pixel is decoded."""
    if int(width) * int(height) > MOST_PIXELS:
        raise FileError(f"{width}×{height} is {TOO_LARGE}")
    before_decoding.get()(int(width) * int(height))


def check_frame(frame: int, count: int) -> None:
    if not 0 <= frame < count:
        others = f"its frames are numbered 0 to {count - 1}" if count > 1 else "it has only frame 0"
        raise FileError(f"it has no frame {frame}; {others}")


def size_of(file: BinaryIO) -> int:
    position, size = file.tell(), file.seek(0, os.SEEK_END)
    file.seek(position)
    return size


def read_into(file: BinaryIO, values: Array) -> Array:
    """Fills a contiguous array with the file's next bytes."""
    if file.readinto(values.data) < values.nbytes:  # type: ignore[attr-defined]
        raise FileError(CUT_OFF)
    return values


def read_rows(
    file: BinaryIO,
    pixels: Array,
    convert: Callable[[Array], Array],
    row_bytes: int,
    is_upward: bool = False,
) -> Array:
    """Fills `pixels` with what `convert` makes of the bytes of the file's next rows."""
    ordered = pixels[::-1] if is_upward else pixels
    for rows in strips_of(pixels):
        stored = read_into(file, np.empty((rows.stop - rows.start, row_bytes), np.uint8))
        ordered[rows] = convert(stored).reshape(ordered[rows].shape)
    return pixels


def mapped(file: BinaryIO) -> mmap.mmap:
    """Its bytes, unread. On Windows this rewinds the descriptor, unknown to the file's buffer."""
    position = os.lseek(file.fileno(), 0, os.SEEK_CUR)
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    os.lseek(file.fileno(), position, os.SEEK_SET)
    return data
