"""An image: its pixels, and what they mean."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from culens.encoding import Encoding
from culens.errors import UsageError
from culens.metadata import Metadata
from culens.samples import Array, DType, ValueRange, full_range

MOST_PIXELS = 500_000_000


class Elsewhere(ABC):
    """Stands in for (height, width, channels) that are not on the host, until they are read."""

    ndim = 3
    shape: tuple[int, int, int]
    dtype: DType

    @abstractmethod
    def __getitem__(self, window: tuple[slice, slice]) -> Array: ...

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self[:, :]


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels shaped (height, width) or (height, width, 1 to 4), with straight alpha last.

    Values count as sRGB over their type's range, floats as 0 to 1. `linear` says that they are
    proportional to light, and `value_range` names the values that mean black and white.
    """

    pixels: Array = field(repr=False)
    _: KW_ONLY
    linear: bool = False
    value_range: ValueRange | None = None
    _metadata: Metadata = field(default=Metadata(), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.pixels, np.ndarray | Elsewhere):
            raise UsageError(f"an Image holds a NumPy array, not {type(self.pixels).__name__}")
        check_pixels(self.pixels.shape, self.pixels.dtype)
        if self.value_range is not None:
            object.__setattr__(self, "value_range", _checked_range(self.value_range))


def check_pixels(shape: tuple[int, ...], dtype: DType) -> None:
    """Refuses an array that is no image."""
    if len(shape) not in (2, 3) or 0 in shape or (len(shape) == 3 and shape[2] > 4):
        fits_turned = len(shape) == 3 and all(shape) and shape[0] <= 4
        hint = '; for channels first pass layout="chw"' if fits_turned else ""
        raise UsageError(
            f"an image has the shape (height, width) or (height, width, 1 to 4), not {shape}{hint}"
        )
    if dtype.kind not in "buif":
        raise UsageError(f"pixels must be real numbers, not {dtype}")
    if shape[0] * shape[1] > MOST_PIXELS:
        raise UsageError(f"{shape[1]}×{shape[0]} is past the limit of {MOST_PIXELS // 10**6} MP")


def encoding_of(image: Image) -> Encoding:
    encoding = image._metadata.encoding
    return encoding.linearised() if image.linear else encoding


def range_of(image: Image) -> ValueRange:
    """The range of the colour channels. Alpha always spans its type's range."""
    return image.value_range or full_range(image.pixels.dtype)


def _checked_range(value_range: Any) -> ValueRange:
    try:
        low, high = (float(value) for value in value_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise UsageError(f"value_range must be two rising finite numbers, not {value_range!r}")
    return low, high
