"""A DNG's opcodes: corrections that the camera leaves to whoever develops the file."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial import polynomial

from culens.model.lens import Distortion, LensProfile
from culens.model.placement import Region, Size
from culens.model.samples import Array

WARP, FISHEYE, VIGNETTE, BAD_VALUE, BAD_PLACES, TRIM, TABLE, POLYNOMIAL, GAIN_MAP = range(1, 10)
ROW_DELTAS, COLUMN_DELTAS, ROW_SCALES, COLUMN_SCALES, WARP_2 = range(10, 15)
OF_VALUES = TABLE, POLYNOMIAL, ROW_DELTAS, COLUMN_DELTAS, ROW_SCALES, COLUMN_SCALES
_AREA_BYTES = 32
_MOST_CELLS = 192  # along a side of the grid of gains
_MOST_GAIN = 64
_RADII = np.linspace(0.02, 1, 50)
_WIDEST_DEFECT = 8  # in samples of one colour


class Opcode(NamedTuple):
    kind: int
    is_optional: bool
    content: bytes

    def numbers(self, layout: str, start: int = 0, count: int = -1) -> Array:
        return np.frombuffer(self.content, f">{layout}", count, start)

    @property
    def area(self) -> tuple[slice, slice, slice]:
        """Its rows, columns and planes. Without bounds it is everywhere."""
        top, left, bottom, right, plane, planes, down, across = self.numbers("u4", 0, 8).tolist()
        rows, columns = slice(top, bottom or None, down), slice(left, right or None, across)
        return rows, columns, slice(plane, plane + planes)


def opcodes_in(listing: bytes) -> Iterator[Opcode]:
    at = 4
    for _ in range(int.from_bytes(listing[:4])):
        kind, flags, size = struct.unpack_from(">I4xII", listing, at)
        at += 16 + size
        yield Opcode(kind, bool(flags & 1), listing[at - size : at])


def change_values(opcode: Opcode, values: Array, white: float) -> None:
    """In place, for one of `OF_VALUES`. A table's last entry is for `white`."""
    part = np.atleast_3d(values)[opcode.area]
    count, start = int(opcode.numbers("u4", _AREA_BYTES, 1)[0]), _AREA_BYTES + 4
    if opcode.kind == TABLE:
        table = opcode.numbers("u2", start, count) * np.float32(white / 65535)
        part[...] = table.take(np.rint(part * np.float32(65535 / white)).astype(int), mode="clip")
    elif opcode.kind == POLYNOMIAL:
        part[...] = polynomial.polyval(part, opcode.numbers("f8", start, count + 1).astype("f4"))
    else:
        shape = (-1, 1, 1) if opcode.kind in (ROW_DELTAS, ROW_SCALES) else (-1, 1)
        lines = opcode.numbers("f4", start, count).reshape(shape)[: part.shape[-len(shape)]]
        (np.add if opcode.kind in (ROW_DELTAS, COLUMN_DELTAS) else np.multiply)(part, lines, part)


def mend(opcode: Opcode, mosaic: Array) -> None:
    """In place. A bad sample becomes the mean of the nearest good ones of its colour."""
    if opcode.kind == BAD_VALUE:
        is_bad = mosaic == opcode.numbers("u4", 0, 1)[0]
    else:
        is_bad, (points, boxes) = np.zeros(mosaic.shape, bool), opcode.numbers("u4", 4, 2).tolist()
        places = opcode.numbers("u4", 12, 2 * points).reshape(-1, 2)
        is_bad[tuple(places[(places < mosaic.shape).all(axis=1)].T)] = True
        for box in opcode.numbers("u4", 12 + 8 * points, 4 * boxes).reshape(-1, 4):
            is_bad[box[0] : box[2], box[1] : box[3]] = True
    places = np.array(np.divmod(np.flatnonzero(is_bad), mosaic.shape[1]))
    for _ in range(_WIDEST_DEFECT):
        sums, counts = np.zeros((2, places.shape[1]))
        for way in (-2, 0), (2, 0), (0, -2), (0, 2):
            near = places + np.reshape(way, (2, 1))
            is_inside = ((near >= 0) & (near < np.reshape(mosaic.shape, (2, 1)))).all(axis=0)
            at = tuple(np.where(is_inside, near, places))
            sums, counts = sums + mosaic[at] * ~is_bad[at], counts + ~is_bad[at]
        done = tuple(places[:, counts > 0])
        mosaic[done], is_bad[done] = sums[counts > 0] / counts[counts > 0] + 0.5, False
        places = places[:, counts == 0]


def shading(opcodes: Sequence[Opcode], size: Size, crop: Region, pattern: Sequence[int]) -> Array:
    """All gain maps and vignettes, as a `Sensor` holds them.

    With a `pattern` the maps are of a mosaic, in which each covers only some of the places.
    """
    x, y = (
        start + (np.arange(count) + 0.5) * length / count
        for start, length in zip(crop[:2], crop[2:], strict=True)
        for count in [min(length, _MOST_CELLS)]
    )
    gains = np.ones((len(y), len(x), len(pattern) or 3), np.float32)
    for opcode in opcodes:
        if opcode.kind == VIGNETTE:
            *terms, across, down = opcode.numbers("f8", 0, 7)
            (left, top), unit = _optical_centre(across, down, size)
            squares = ((x - left) ** 2 + (y[:, None] - top) ** 2) / unit**2
            gains *= polynomial.polyval(squares, [1, *terms])[..., None]
            continue
        rows, columns, planes = opcode.area
        counts = opcode.numbers("u4", _AREA_BYTES, 2).tolist()
        spacings, origins = opcode.numbers("f8", _AREA_BYTES + 8, 4).reshape(2, 2)
        table = opcode.numbers("f4", _AREA_BYTES + 44).astype(np.float32).reshape(*counts, -1)
        down, across = (
            ((places / length - origin) / (spacing or 1)).clip(0, count - 1).astype(np.float32)
            for places, length, origin, spacing, count in zip(
                (y, x), size[::-1], origins, spacings, counts, strict=True
            )
        )
        maps = np.meshgrid(across, down)
        found = np.atleast_3d(cv2.remap(table, maps[0], maps[1], 1, None, cv2.BORDER_REPLICATE))
        found[~(_covers(rows, y)[:, None] & _covers(columns, x))] = 1
        if pattern:
            for at, (row, column) in enumerate(np.ndindex(2, 2)):
                if (row - rows.start) % rows.step == 0 == (column - columns.start) % columns.step:
                    gains[..., at] *= found[..., 0]
        else:
            for at, plane in enumerate(range(3)[planes]):
                gains[..., plane] *= found[..., min(at, found.shape[2] - 1)]
    if pattern:
        gains = np.dstack([gains[..., np.equal(pattern, each)].mean(axis=2) for each in range(3)])
    if not 0 <= gains.min() <= gains.max() <= _MOST_GAIN:
        raise ValueError
    return gains


def _covers(span: slice, places: Array) -> Array:
    """With a pitch to spare, since the maps of a mosaic's four places begin a sample apart."""
    return np.asarray(
        (places > span.start - span.step) & (places < (span.stop or np.inf) + span.step)
    )


def _optical_centre(across: float, down: float, size: Size) -> tuple[Array, float]:
    """In pixels, and the distance from there to the farthest corner."""
    centre = np.multiply((across, down), size)
    return centre, math.hypot(*np.maximum(centre, size - centre))


def lens_profile(opcode: Opcode, size: Size, crop: Region) -> LensProfile | None:
    """Of a warp, for the cropped picture. None if it moves nothing."""
    planes, count = (
        int.from_bytes(opcode.content[:4]),
        {WARP: 6, FISHEYE: 4, WARP_2: 19}[opcode.kind],
    )
    *terms, across, down = opcode.numbers("f8", 4, planes * count + 2)
    centre, unit = _optical_centre(across, down, size)
    stretch = math.hypot(*crop[2:]) / 2 / unit  # the opcode's radius at a radius of 1 in the crop
    distortions = []
    for own in np.reshape(terms, (planes, count)):
        tangential = own[[5, 4]] if count == 6 else own[[16, 15]] if count == 19 else np.zeros(2)
        radial = polynomial.polyfit(_RADII / stretch, _radial(opcode, own)(_RADII), 6)
        if not (abs(radial[0] - 1) < 0.9 and np.abs([*radial, *tangential, *centre]).max() < 1e6):
            raise ValueError
        across, down = (tangential * stretch).tolist()
        distortions.append(Distortion(tuple(radial.round(9).tolist()), (across, down)))
    if set(distortions) == {Distortion((1, 0, 0, 0, 0, 0, 0))}:
        return None
    x, y = ((centre - crop[:2] - np.divide(crop[2:], 2)) / (stretch * unit)).tolist()
    red, green, blue = (distortions * 3)[:3]
    return LensProfile("The file’s own profile", (red, green, blue), (x, y))


def _radial(opcode: Opcode, terms: Array) -> Callable[[Array], Array]:
    """By how much the lens has scaled each radius."""
    if opcode.kind == WARP:
        return lambda r: polynomial.polyval(r * r, terms[:4])
    if opcode.kind == FISHEYE:
        return lambda r: polynomial.polyval(np.arctan(r) ** 2, terms) * np.arctan(r) / r
    power = -1 if any(opcode.content[-4:]) else 1
    return lambda r: polynomial.polyval(r.clip(*terms[17:]), terms[:15]) ** power
