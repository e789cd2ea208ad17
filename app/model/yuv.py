"""A video frame as its decoder leaves it, and the arithmetic between that and RGB."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from culens.model.colour import Signal
from culens.model.placement import Region
from culens.model.samples import FLOAT32, UINT8, UINT16, Array, DType, full_range

BT_709, BT_601, BT_2020 = 1, 6, 9  # matrices, as ITU-T H.273 numbers them
# The shares of red and blue in Y.
_WEIGHTS = {BT_709: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087)}
_WEIGHTS |= dict.fromkeys((5, BT_601), (0.299, 0.114))
_WEIGHTS |= dict.fromkeys((BT_2020, 10), (0.2627, 0.0593))
_LEAST_HD_HEIGHT = 720


class Plane(NamedTuple):
    address: int
    pitch: int  # in samples
    width: int
    height: int
    step: int = 1  # 2 where U and V take turns
    array: Array | None = None  # of whole rows; None on the card


class Crop(NamedTuple):
    """The pixels to leave off each edge of the stored picture."""

    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0

    def region_in(self, width: int, height: int) -> Region:
        """The whole, if nothing would be left."""
        left, top, right, bottom = self
        region = Region(left, top, width - left - right, height - top - bottom)
        return region if min(region[2:]) > 0 else Region(0, 0, width, height)

    def of(self, pixels: Array) -> Array:
        return pixels[self.region_in(pixels.shape[1], len(pixels)).slices]


NO_CROP = Crop()


class Fields(NamedTuple):
    """What deinterlacing a frame takes besides its own planes."""

    before: tuple[Plane, ...]  # empty for a film's first frame
    after: tuple[Plane, ...]  # and for its last
    is_top_first: bool


class Yuv(NamedTuple):
    """It is valid while `owner` lives. Chroma counts as lying in the middle of its pixels."""

    planes: tuple[Plane, ...]  # Y, U, V and perhaps alpha
    dtype: DType
    white: int  # the largest sample
    matrix: Array  # 3×4, from samples to RGB over 0…1
    light: Array | None  # for HDR, by 16-bit level
    orientation: int  # as in EXIF
    owner: object
    crop: Crop = NO_CROP
    brightest: int = 65535  # luma above this is super-white
    shift: int = 0  # unused low bits of a sample
    fields: Fields | None = None  # where the card is still to deinterlace it

    @property
    def region(self) -> Region:
        return self.crop.region_in(*self.planes[0][2:4])

    @property
    def cell(self) -> int:
        """A frame has super-whites if they fill the diagonal of a square with this side.

        Compression overshoots at the edges in most 8-bit video, which is not worth floats.
        """
        return 4 if self.dtype == UINT8 else 1

    @property
    def depth(self) -> DType:
        """Of the RGB."""
        return self.dtype if self.light is None else FLOAT32

    @property
    def subsampling(self) -> tuple[int, int]:
        luma, chroma = self.planes[:2]
        return round(luma.width / chroma.width + 0.1), round(luma.height / chroma.height + 0.1)

    def has_superwhites(self) -> bool:
        """On the host."""
        luma, cell = self.planes[0], self.cell
        assert luma.array is not None
        samples = self.crop.of(luma.array[:, : luma.width])
        if samples[::cell].max() <= self.brightest:
            return False
        rows, columns = (side - side % cell for side in samples.shape)
        diagonal = (samples[at:rows:cell, at:columns:cell] for at in range(cell))
        return bool(functools.reduce(np.minimum, diagonal).max(initial=0) > self.brightest)

    def excess(self) -> Array:
        """What `rgb` clips off above white."""
        excess = self._replace(matrix=self.matrix - (0, 0, 0, 1)).rgb()
        excess[..., 3:] = 0
        return excess

    def rgb(self) -> Array:
        """On the host, and not yet upright."""
        luma, *others = (
            each.array[:, : each.width * each.step : each.step]
            for each in self.planes
            if each.array is not None
        )
        (across, down), (height, width) = self.subsampling, luma.shape
        chroma = (
            cv2.resize(each, None, None, across, down)[:height, :width] for each in others[:2]
        )
        samples = cv2.merge([luma, *chroma])
        samples = samples if self.light is None else samples.astype(UINT16, copy=False)
        white = full_range(samples.dtype)[1]
        pixels: Array = cv2.transform(samples, self.matrix * white)
        if self.light is not None:
            pixels, white = self.light[pixels], 1
        if others[2:]:
            alpha = others[2] * np.float32(white / self.white)
            pixels = np.dstack(
                [pixels, (alpha if white == 1 else np.rint(alpha)).astype(self.depth)]
            )
        return self.crop.of(pixels)


class Sampling(NamedTuple):
    """How an encoder wants its planes, which are of limited range."""

    matrix: int
    bits: int
    subsampling: tuple[int, int]
    signal: Signal | None = None  # the curve that the card puts on linear light first

    @property
    def dtype(self) -> DType:
        return UINT8 if self.bits == 8 else UINT16


def matrix_code(tagged: int, height: int) -> int:
    """Untagged video is what players take it for."""
    return tagged if tagged in _WEIGHTS else BT_709 if height >= _LEAST_HD_HEIGHT else BT_601


def from_rgb(code: int, bits: int, is_full: bool = False) -> Array:
    """3×4, from RGB over 0…1 to samples."""
    red, blue = _WEIGHTS[code]
    luma, level = np.array([red, 1 - red - blue, blue]), 2 ** (bits - 8)
    rows = [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
    spans = np.full(3, 2**bits - 1) if is_full else np.array([219, 224, 224]) * level
    return np.column_stack(
        [rows * spans[:, None], np.array([16 * (not is_full), 128, 128]) * level]
    )


def to_rgb(code: int, bits: int, is_full: bool) -> Array:
    return np.linalg.inv(np.vstack([from_rgb(code, bits, is_full), (0, 0, 0, 1)]))[:3]


def planes_of(pixels: Array, sampling: Sampling) -> list[Array]:
    """From integer RGB or RGBA whose sides the subsampling divides."""
    code, bits, subsampling, _ = sampling
    dtype, white = sampling.dtype, full_range(pixels.dtype)[1]
    colour = np.ascontiguousarray(pixels[..., :3], np.promote_types(pixels.dtype, dtype))
    matrix = from_rgb(code, bits) / (white, white, white, 1)
    size = colour.shape[1] // subsampling[0], len(colour) // subsampling[1]
    small = cv2.resize(colour, size, interpolation=cv2.INTER_AREA).astype(FLOAT32)
    chroma = np.rint(cv2.transform(small, matrix))
    # OpenCV is several times as fast at three rows as at one, but for bytes it rounds the weights.
    luma = cv2.extractChannel(cv2.transform(colour.astype(UINT16, copy=False), matrix), 0)
    planes = [luma, chroma[..., 1], chroma[..., 2]]
    if pixels.shape[2] == 4:
        planes.append(np.rint(pixels[..., 3] * np.float32((2**bits - 1) / white)))
    return [plane.astype(dtype, copy=False) for plane in planes]
