"""What every decoder returns, and the steps that they share."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from culens.errors import FileError
from culens.image import MOST_PIXELS
from culens.samples import Array, from_unit, to_unit

CUT_OFF = "the file is cut off"
NO_IMAGE = "it is not an image in a format that culens reads"
TOO_LARGE = f"past the limit of {MOST_PIXELS // 10**6} MP"

# Told how many pixels are about to be decoded. A batch waits in it until they fit in memory.
before_decoding: ContextVar[Callable[[int], None]] = ContextVar(
    "before_decoding", default=lambda pixels: None
)


@dataclass
class Decoded:
    """Grey or RGB pixels with straight alpha, as the file stores them: not yet upright."""

    pixels: Array
    file_format: str
    orientation: int = 1  # as in EXIF
    linear: bool = False
    profile: bytes | None = None
    exif: bytes | None = None
    resolution: tuple[float, float] | None = None
    chromaticities: tuple[float, ...] | None = None
    frame_count: int = 1
    frame_seconds: float | None = None


def check_size(width: int, height: int) -> None:
    """To be called on the header's figures, before any pixel is decoded."""
    if int(width) * int(height) > MOST_PIXELS:
        raise FileError(f"{width}×{height} is {TOO_LARGE}")
    before_decoding.get()(int(width) * int(height))


def check_frame(frame: int, count: int) -> None:
    if not 0 <= frame < count:
        raise FileError(f"it has no frame {frame}; its frames are numbered 0 to {count - 1}")


def codecs() -> Any:
    """imagecodecs, which is slow to load and which the common formats do without."""
    import imagecodecs

    module: ModuleType = imagecodecs
    return module


def fill_range(pixels: Array, bits: int) -> Array:
    """Scales unsigned samples of fewer bits than their type has to the type's whole range."""
    if pixels.dtype.kind != "u" or bits >= 8 * pixels.itemsize:
        return pixels
    return stretch(pixels, 2**bits - 1)


def stretch(pixels: Array, white: int) -> Array:
    return from_unit(to_unit(pixels, (0, white)), pixels.dtype)


def unpremultiply(pixels: Array) -> Array:
    """Divides colour by alpha. Where alpha is 0 the colour stays: in EXR it is emitted light."""
    values = np.array(to_unit(pixels))
    colour, alpha = values[..., :-1], values[..., -1:]
    with np.errstate(over="ignore", invalid="ignore"):
        np.divide(colour, alpha, out=colour, where=alpha > 0)
    return from_unit(values, pixels.dtype)
