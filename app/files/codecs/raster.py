"""What every encoder is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from culens.files.codecs import cicp
from culens.files.metadata.record import FileMetadata
from culens.model.colour import PQ_NITS, WHITE_NITS
from culens.model.samples import Array


class Gain(NamedTuple):
    """HDR light is (plain light + the first offset) × 2 ** stops − the second offset."""

    stops: Array  # with one channel or three, at any resolution
    offsets: tuple[float, float]
    # A screen's room above white, in stops, at which the map begins to apply and applies in full.
    capacity: tuple[float, float] | None = None


@dataclass(frozen=True)
class Raster:
    """Contiguous samples of a type that the format holds, and metadata that is true of them."""

    pixels: Array
    metadata: FileMetadata
    quality: int
    linear: bool
    codes: tuple[int, int] | None  # of H.273's primaries and curve, for an HDR signal
    count: int  # of the frames in the whole file
    seconds: float  # how long an animation shows it
    alpha: bool = True  # as an Image's
    gain: Gain | None = None  # for a JPEG
    is_half: bool = False  # for an EXR

    @property
    def peak_nits(self) -> int:
        """To declare, so that the file is tone mapped as its source was. 0 for none."""
        shown = self.metadata.display_range
        is_pq = self.codes and self.codes[1] == cicp.PQ
        return round(shown[1] * WHITE_NITS) % PQ_NITS if shown and is_pq else 0


def bare_file(pixels: Array, suffix: str, **settings: Any) -> bytes:
    """The content of a file without metadata."""
    import imageio.v3

    encoded: bytes = imageio.v3.imwrite(
        "<bytes>", pixels, plugin="pillow", extension=suffix, is_batch=False, **settings
    )
    return encoded


def changes(
    raster: Raster, later: Iterator[Raster], *, whole: bool = False
) -> Iterator[tuple[Raster, int, int, Array]]:
    """Each frame with the left, top and pixels of the rectangle in which it differs from the last.

    Pillow would merge equal frames, so animations are put together by the encoders themselves.
    """
    last = None
    for frame in chain([raster], later):
        left, top, pixels = 0, 0, frame.pixels
        if last is not None and not whole:
            differs = np.atleast_3d(pixels != last).any(axis=2)
            rows, columns = (np.flatnonzero(differs.any(axis)).tolist() or [0] for axis in (1, 0))
            left, top = columns[0] // 2 * 2, rows[0] // 2 * 2  # WebP counts offsets in twos
            pixels = np.ascontiguousarray(pixels[top : rows[-1] + 1, left : columns[-1] + 1])
        yield frame, left, top, pixels
        last = frame.pixels
