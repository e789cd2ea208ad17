"""Evaluates a mask's parts and joins them. One kernel serves any parts, so none compiles anew."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from culens.edit.masks import Brush, FilePart, Linear, Part, Point, Radial, Range
from culens.engine.masks.stage import Stage, overlap, steepness, union
from culens.filters.algorithms.oklab import to_oklab
from culens.filters.framework import channels
from culens.filters.framework.arguments import Buffer, Picture, Surface, constant
from culens.filters.framework.blend import eased
from culens.filters.framework.conversion import conversion
from culens.filters.framework.geometry import warps_on_cuda
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.model.colour import LIGHT, SRGB, Encoding, Floats, converted
from culens.model.placement import Box, Placement, Region, Size
from culens.model.samples import Array, from_unit, to_unit

_COMBINE = kernel(__file__, "combine_parts", block=(64, 4), run=(4, 1))
# These follow combine.cu.
_PACKED = struct.Struct("<4i8fq8x")
_KINDS = {Linear: 0, Radial: 1, Range: 2, Brush: 3}
_NARROW_PLANE = 4
_OPS = ("add", "subtract", "intersect")
_SLACK = 1e-6
_HUE_SLACK = 1e-4
CHANNELS = ("lightness", "chroma", "hue")
SPANS = {"lightness": 1.0, "chroma": 0.4, "hue": 360.0}  # each starts at 0
# Above a grey's rounding noise, and a tenth of the faintest 8-bit tint. Above white it grows.
_LEAST_CHROMA = 1e-4
_LARGEST_VALUE = 1e6  # its light is still finite


@dataclass(frozen=True)
class Combine(Stage):
    """Its inputs are the plane of each part that needs one, and then the picture for ranges."""

    coordinates: Placement
    parts: tuple[Part, ...]
    invert: bool = False
    encoding: Encoding | None = None  # of the picture, where a part is a range

    def box(self, inputs: Sequence[Box | None]) -> Box | None:
        planes, box = iter(inputs), self.whole if self._start else None
        for part in self.parts:
            own = self._box_of(part, planes)
            own = self.whole if part.invert else own
            if part.op != "subtract":
                box = union((box, own)) if part.op == "add" else overlap(box, own)
        return self.whole if self.invert else overlap(box, self.whole)

    def in_tile(self, extent: Region, read: Region) -> Self:
        return replace(self, size=extent[2:], coordinates=self.coordinates.in_tile(extent))

    def on_cpu(self, inputs: Sequence[Array]) -> Array:
        columns = np.arange(self.size[0]) + 0.5
        numbers = [np.array(self._numbers(part), np.float32) for part in self.parts]

        def strip(top: int, bottom: int) -> Array:
            places = self.coordinates.unwarped(columns, np.arange(top, bottom)[:, None] + 0.5)
            x, y = ((place - 0.5).astype(np.float32) for place in places)
            planes = (to_unit(plane[top:bottom, :, 0]) for plane in inputs)
            colours = oklch(inputs[-1][top:bottom], self.encoding) if self.encoding else x
            mask: Array = np.full((bottom - top, len(columns)), self._start, np.float32)
            for part, own in zip(self.parts, numbers, strict=True):
                value = next(planes) if has_plane(part) else _value(part, own, x, y, colours)
                value = 1 - value if part.invert != (part.op == "subtract") else value
                mask = np.maximum(mask, value) if part.op == "add" else mask * value
            return from_unit(1 - mask if self.invert else mask, self.depth)[..., None]

        return fill_rows(self.size[1], strip_rows(self.size[0]), strip)

    def on_cuda(self, gpu: Gpu, inputs: Sequence[Surface], target: Picture) -> None:
        planes, packed = iter(inputs), bytearray(_PACKED.size * max(1, len(self.parts)))
        # A graph can move the addresses in arguments, but not those in a table.
        first = inputs[0].address if any(map(has_plane, self.parts)) else 0
        for index, part in enumerate(self.parts):
            _PACKED.pack_into(
                packed,
                index * _PACKED.size,
                _KINDS.get(type(part), _NARROW_PLANE),
                _OPS.index(part.op),
                part.invert,
                CHANNELS.index(part.channel) if isinstance(part, Range) else 0,
                *self._numbers(part),
                next(planes).address - first if has_plane(part) else 0,
            )
        gpu.launch(
            _COMBINE,
            self.size,
            target=target,
            parts=gpu.table("Part", np.frombuffer(packed, np.uint8)),
            planes=Buffer("char", first),
            count=len(self.parts),
            warps=warps_on_cuda(gpu, self.coordinates.warps),
            start=float(self._start),
            invert=self.invert,
            reads_picture=constant(self.encoding is not None),
            picture=inputs[-1] if self.encoding else target,
            to_light=conversion(encoding := self.encoding or SRGB, encoding.in_space(LIGHT)),
            reads_hue=any(isinstance(p, Range) and p.channel == "hue" for p in self.parts),
        )

    @property
    def _start(self) -> bool:
        return bool(self.parts) and self.parts[0].op != "add"

    def _numbers(self, part: Part) -> tuple[float, ...]:
        """Eight, as `_value` and the kernel take them. Shapes are measured from their own pixel."""
        if isinstance(part, Linear):
            across, down = part.end[0] - part.start[0], part.end[1] - part.start[1]
            slope = self._slope(across, down, across**2 + down**2)
            return *self._pixel(part.start), *slope, 0, 0, 0, 0
        if isinstance(part, Radial):
            cosine, sine = _direction(part)
            first, second = part.radii
            slopes = *self._slope(cosine, sine, first), *self._slope(-sine, cosine, second)
            edge = 1 if part.softness else 1 + _SLACK
            return *self._pixel(part.centre), *slopes, edge, steepness(part.softness)
        if isinstance(part, Range):
            (a, b, c, d), slack = part.stops, _HUE_SLACK if part.channel == "hue" else _SLACK
            rise = a - slack * (a == b), steepness(b - a)
            return *rise, d + slack * (c == d), steepness(d - c), 0, 0, 0, 0
        return (0,) * 8

    def _pixel(self, point: Point) -> Point:
        x, y = self.coordinates.affine.in_result(point)
        return x - 0.5, y - 0.5

    def _slope(self, x: float, y: float, divisor: float) -> Point:
        _, across, down, _ = self.coordinates
        return (across[0] * x + across[1] * y) / divisor, (down[0] * x + down[1] * y) / divisor

    def _box_of(self, part: Part, planes: Iterator[Box | None]) -> Box | None:
        plane = next(planes) if has_plane(part) else self.whole
        if isinstance(part, Brush):
            return part.box and self.coordinates.box_in_result(part.box)
        if isinstance(part, Radial):
            (cosine, sine), (x, y), (first, second) = _direction(part), part.centre, part.radii
            wide = math.hypot(first * cosine, second * sine)
            tall = math.hypot(first * sine, second * cosine)
            return self.coordinates.box_in_result((x - wide, y - tall, x + wide, y + tall))
        if isinstance(part, Linear) and not self.coordinates.warps:
            return self._box_of_linear(part)
        return plane

    def _box_of_linear(self, part: Linear) -> Box | None:
        """Around the corners before the gradient's end, and where that end crosses the border."""
        (width, height), (left, top, across, down, *_) = self.size, self._numbers(part)
        corners = (0, 0), (width, 0), (width, height), (0, height), (0, 0)
        rests = [1 - (x - 0.5 - left) * across - (y - 0.5 - top) * down for x, y in corners]
        points: list[Point] = []
        for (here, rest), (there, later) in pairwise(zip(corners, rests, strict=True)):
            points += [here] if rest >= 0 else []
            if rest * later < 0:
                x, y = (
                    a + (b - a) * rest / (rest - later) for a, b in zip(here, there, strict=True)
                )
                points.append((x, y))
        return union((*point, *point) for point in points)


def inversion(size: Size) -> Combine:
    return Combine(size, Placement(), (FilePart("any plane"),), invert=True)


def has_plane(part: Part) -> bool:
    return not isinstance(part, Linear | Radial | Range)


def _direction(part: Radial) -> Point:
    return math.cos(math.radians(part.degrees)), math.sin(math.radians(part.degrees))


def _value(part: Part, numbers: Array, x: Array, y: Array, colours: Array) -> Array:
    if isinstance(part, Range):
        (low, rise, high, fall), level = numbers[:4], colours[..., CHANNELS.index(part.channel)]
        levels = (level - 360, level, level + 360) if part.channel == "hue" else (level,)
        values = [eased((each - low) * rise) * eased((high - each) * fall) for each in levels]
        return np.asarray(np.maximum.reduce(values))
    x, y = x - numbers[0], y - numbers[1]
    along = x * numbers[2] + y * numbers[3]
    if isinstance(part, Linear):
        return eased(1 - along)
    aside = x * numbers[4] + y * numbers[5]
    return eased((numbers[6] - np.sqrt(along * along + aside * aside)) * numbers[7])


def oklch(pixels: Array, encoding: Encoding) -> Floats:
    """Oklab's lightness, chroma and hue, of native pixels. A grey's hue is NaN."""
    values = channels.finite(channels.as_rgb(pixels))[..., :3].clip(-_LARGEST_VALUE, _LARGEST_VALUE)
    light = converted(values, encoding, encoding.in_space(LIGHT))
    lightness, a, b = to_oklab(light).transpose(2, 0, 1)
    chroma = np.sqrt(a * a + b * b)
    is_grey, hue = chroma < _LEAST_CHROMA * np.maximum(lightness, 1), np.degrees(np.arctan2(b, a))
    hue = np.where(is_grey, np.nan, np.where(hue < 0, hue + 360, hue))
    return np.dstack([lightness.clip(0, 1), np.where(is_grey, 0, chroma), hue])
