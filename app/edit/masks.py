"""Masks as values: frozen, hashable and checked. docs/masks.md has their meaning.

Positions and lengths are in mask coordinates.
"""

import base64
import dataclasses
import functools
import math
import os
import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Final, Literal, Self

import numpy as np

from culens.edit.keys import NO_KEYS, Keys, checked_keys, checked_time
from culens.filters.framework.parameters import Parameter, choice, finite_number, number, switch
from culens.model.errors import UsageError
from culens.model.placement import Box

Point = tuple[float, float]

FARTHEST = 1000  # in long edges
LEAST_RADIUS = 1e-6
# Of one mask.
MOST_POINTS = 500_000
MOST_STROKES = 50_000
_DECIMALS = 6  # a hundredth of a pixel on a long edge of 20,000
_STRAY = 0.01  # of the radius
Above = Literal["above"]
ABOVE: Final = "above"  # in place of a mask: that of the nearest step above which has one
MOST_PARTS = 100
LONGEST_NAME = 100
MOST_CLICKS = 100
EXTENTS = "auto", "part", "larger", "whole"  # of what a click selects
STORED_NAMES = {"start": "from", "end": "to"}


@dataclass(frozen=True)
class Checked:
    """Fields that are declared as a filter's are checked as a filter's. Raises UsageError."""

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Parameter]:
        """Those fields by name, with what a control needs."""
        return {
            field.name: dataclasses.replace(field.metadata["parameter"], name=field.name)
            for field in dataclasses.fields(cls)
            if field.metadata
        }

    def __post_init__(self) -> None:
        declared = self.parameters().items()
        values = {name: checked_value(each, getattr(self, name)) for name, each in declared}
        vars(self).update(values | self._checked())

    def _checked(self) -> dict[str, Any]:
        """The other fields, in their own types."""
        return {}

    def _with(self, **values: Any) -> Self:
        """A copy with values that need no check, and without its cached properties."""
        made, fields = object.__new__(type(self)), self.__dataclass_fields__
        kept = {key: each for key, each in vars(self).items() if key in fields}
        vars(made).update(kept, **values)
        return made


@dataclass(frozen=True)
class Keyed(Checked):
    """Its numbers can change over a film, and so can the fields that `place` it."""

    keys: Keys = dataclasses.field(default_factory=lambda: NO_KEYS, kw_only=True)

    place: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keys is not NO_KEYS:
            plain = self._with(keys=NO_KEYS)
            checks = {
                STORED_NAMES.get(name, name): functools.partial(plain._checked_as, name)
                for name in self.keyable()
            }
            vars(self)["keys"] = checked_keys(self.keys, checks) or NO_KEYS

    @classmethod
    def keyable(cls) -> list[str]:
        return [*cls.place, *(name for name, it in cls.parameters().items() if it.is_numeric)]

    def at(self, time: float) -> Self:
        """With the values of that time. It keeps its keys."""
        values = self.keys.at(time)
        names = ((name, STORED_NAMES.get(name, name)) for name in self.keyable())
        return self._with(**{name: values[key] for name, key in names if key in values})

    def _checked_as(self, name: str, value: Any) -> Any:
        if name in STORED_NAMES:  # one end may pass the place that the other has left
            return checked_numbers(STORED_NAMES[name], value, 2)
        return getattr(dataclasses.replace(self, **{name: value}), name)


@dataclass(frozen=True)
class Part(Keyed):
    """In a tracked mask it was drawn at the mask's `track` or its own, and again in each of its
    `corrections`. `absent` has the spans of seconds in which its subject may be lost."""

    kind: ClassVar[str]
    drawn: ClassVar[tuple[str, ...]] = ()  # the fields that follow a subject

    _: KW_ONLY
    track: float | None = None
    corrections: tuple["Part", ...] = ()
    absent: tuple[tuple[float, float], ...] = ()
    op: str = choice("add", ("add", "subtract", "intersect"), "How it joins the parts before it.")
    invert: bool = switch(False, "Swaps the part's inside and outside.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.track is not None or self.corrections or self.absent:
            vars(self).update(self._checked_track())

    def _checked_track(self) -> dict[str, Any]:
        if any(type(each) is not type(self) or each.track is None for each in self.corrections):
            raise UsageError('each correction is a part of the same kind with a "track" of its own')
        if not isinstance(self.absent, list | tuple):
            raise UsageError(f"absent must be a list such as [[2, 3.5]], not {self.absent!r:.80}")
        absent = tuple(checked_numbers("absent", span, 2, 0, 1e9) for span in self.absent)
        track = None if self.track is None else checked_time("track", self.track)
        return {"track": track, "corrections": tuple(self.corrections), "absent": absent}


@dataclass(frozen=True)
class Linear(Part):
    """1 at `start`, falling to 0 at `end`. They are stored as "from" and "to"."""

    kind = "linear"
    place = drawn = "start", "end"

    start: Point
    end: Point

    def _checked(self) -> dict[str, Any]:
        start, end = checked_numbers("from", self.start, 2), checked_numbers("to", self.end, 2)
        if math.dist(start, end) < 1e-12:
            raise UsageError("from and to must differ, or the gradient has no direction")
        return {"start": start, "end": end}


@dataclass(frozen=True)
class Radial(Part):
    kind = "radial"
    place = "centre", "radii"
    drawn = *place, "degrees"

    centre: Point
    radii: Point
    degrees: float = number(0, -360, 360, "Clockwise.", unit="°", slider=(-180, 180))
    softness: float = number(0.5, 0, 1, "The share of the radius over which it fades.")

    def _checked(self) -> dict[str, Any]:
        return {
            "centre": checked_numbers("centre", self.centre, 2),
            "radii": checked_numbers("radii", self.radii, 2, LEAST_RADIUS),
        }


@dataclass(frozen=True)
class Range(Part):
    """Rises between the first two stops and falls between the last two."""

    kind = "range"
    place = ("stops",)

    channel: str
    stops: tuple[float, float, float, float]

    CHANNEL: ClassVar = Parameter(
        "choice", "lightness", "Of Oklch.", "channel", choices=("lightness", "chroma", "hue")
    )

    def _checked(self) -> dict[str, Any]:
        stops = checked_numbers("stops", self.stops, 4, -360, 720)
        if list(stops) != sorted(stops):
            raise UsageError(f"stops must be in rising order, not {list(stops)}")
        return {"channel": checked_value(self.CHANNEL, self.channel), "stops": stops}


@dataclass(frozen=True)
class FilePart(Part):
    kind = "file"

    file: str

    def _checked(self) -> dict[str, Any]:
        if not isinstance(self.file, str | os.PathLike) or not self.file:
            raise UsageError(f"file must be a file name, not {self.file!r:.80}")
        return {"file": os.fsdecode(self.file)}


@dataclass(frozen=True)
class ArrayPart(Part):
    """A caller's host or device array, which is not copied and cannot be stored."""

    kind = "array"

    array: Any = dataclasses.field(compare=False, repr=False)
    identity: int = dataclasses.field(init=False)  # arrays neither hash nor compare as values

    def _checked(self) -> dict[str, Any]:
        return {"identity": id(self.array)}


@dataclass(frozen=True)
class Selection(Checked):
    """What the model made of an object's clicks: a square of bytes over the whole source."""

    plane: str = dataclasses.field(repr=False)  # deflated, in Base64
    keys: tuple[str, ...]  # digests of the picture and the clicks that it holds for

    SIDE: ClassVar = 256

    @classmethod
    def of(cls, values: bytes, keys: tuple[str, ...]) -> Self:
        return cls(base64.b64encode(zlib.compress(values, 3)).decode(), keys)

    @property
    def values(self) -> bytes:
        return zlib.decompressobj().decompress(base64.b64decode(self.plane), self.SIDE**2 + 1)

    def _checked(self) -> dict[str, Any]:
        with suppress(TypeError, ValueError, zlib.error):
            if len(self.values) == self.SIDE**2:
                return {"keys": tuple(map(str, self.keys))}
        raise UsageError("it is damaged; without it the object is selected anew")


@dataclass(frozen=True)
class ObjectPart(Part):
    kind = "object"
    drawn = "points", "exclude", "box", "extents", "result"

    points: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
    box: Box | None = None
    extents: tuple[str, ...] = ()  # of each of the points
    result: Selection | None = None

    EXTENT: ClassVar = Parameter("choice", "auto", "", "an extent", choices=EXTENTS)

    @property
    def prompt(self) -> tuple[object, ...]:
        """All that the result depends on, but for the picture."""
        return self.points, self.exclude, self.box, self.extents

    def _checked(self) -> dict[str, Any]:
        points, exclude = _clicks("points", self.points), _clicks("exclude", self.exclude)
        box = None if self.box is None else checked_numbers("box", self.box, 4, -1, 2)
        if box and not (box[0] < box[2] and box[1] < box[3]):
            raise UsageError(f"box must be [left, top, right, bottom], not {list(box)}")
        if not (points or box):
            raise UsageError("an object needs points or a box")
        if not isinstance(self.extents, list | tuple) or len(self.extents) > len(points):
            raise UsageError(
                f"extents must list at most one for each point, not {self.extents!r:.80}"
            )
        extents = tuple(checked_value(self.EXTENT, each) for each in self.extents)
        extents += EXTENTS[:1] * (len(points) - len(extents))
        return {"points": points, "exclude": exclude, "box": box, "extents": extents}


def _clicks(name: str, points: Any) -> tuple[Point, ...]:
    with suppress(TypeError, UsageError):
        if len(points) <= MOST_CLICKS and not isinstance(points, str):
            return tuple(checked_numbers(name, point, 2, 0, 1) for point in points)
    raise UsageError(
        f"{name} must be up to {MOST_CLICKS} pairs of numbers from 0 to 1, which are fractions "
        f"of the long edge, not {points!r:.80}"
    )


def checked_value(parameter: Parameter, value: Any) -> Any:
    try:
        return parameter.checked(value)
    except ValueError as error:
        raise UsageError(str(error)) from None


def checked_name(name: Any) -> str:
    """Of a step or a mask, on one line."""
    if not isinstance(name, str) or len(name) > LONGEST_NAME:
        raise UsageError(f"name must be text of up to {LONGEST_NAME} characters, not {name!r:.80}")
    return " ".join(name.split())


def checked_numbers(
    name: str, values: Any, count: int, low: float = -FARTHEST, high: float = FARTHEST
) -> tuple[Any, ...]:
    with suppress(TypeError, ValueError, OverflowError):
        if len(values) == count and not isinstance(values, str):
            numbers = tuple(map(finite_number, values))
            if all(low <= number <= high for number in numbers):
                return numbers
    raise UsageError(f"{name} must be {count} numbers from {low:g} to {high:g}, not {values!r:.80}")


@dataclass(frozen=True)
class Stroke(Checked):
    points: tuple[Point, ...]
    radius: float
    softness: float = number(0.5, 0, 1, "The share of the radius over which it fades.")
    flow: float = number(1, 0, 1, "How much one stroke paints.")
    erase: bool = switch(False, "Takes paint away.")

    def __hash__(self) -> int:
        return hash((len(self.points), self.points[-1], self.radius))

    def with_point(self, point: Point) -> Self:
        point = checked_numbers("a point", point, 2)
        packed = self.packed + struct.pack("2f", *point)
        return self._with(points=(*self.points, point), packed=packed)

    @cached_property
    def packed(self) -> bytes:
        """The points as pairs of float32."""
        return np.array(self.points, np.float32).tobytes()

    @cached_property
    def box(self) -> Box:
        points = np.frombuffer(self.packed, np.float32).reshape(-1, 2)
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return left - self.radius, top - self.radius, right + self.radius, bottom + self.radius

    @cached_property
    def record(self) -> dict[str, Any]:
        """Shared by every record that holds the stroke, so never change it."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return values | {"points": [*map(list, self.points)]}

    def _checked(self) -> dict[str, Any]:
        try:
            check_size(1, len(self.points))
            points = np.asarray(self.points)
            if points.dtype.kind == "U":  # some are in quotes
                points = np.vectorize(finite_number)(np.array(self.points, object))
        except UsageError:
            raise
        except (TypeError, ValueError, OverflowError):
            points = np.empty(0)
        is_pairs = points.dtype.kind in "iuf" and points.shape[1:] == (2,) and len(points)
        if not is_pairs or not np.abs(points).max() <= FARTHEST:
            raise UsageError(
                f"points must be one or more pairs of numbers from {-FARTHEST} to {FARTHEST}, "
                f"not {self.points!r:.80}"
            )
        try:
            (radius,) = checked_numbers("radius", [self.radius], 1, LEAST_RADIUS)
        except UsageError:
            legal = f"a number from {LEAST_RADIUS:g} to {FARTHEST}"
            raise UsageError(f"radius must be {legal}, not {self.radius!r:.80}") from None
        return {"points": tuple(map(tuple, points.astype(float).tolist())), "radius": radius}


@dataclass(frozen=True)
class Brush(Part):
    """Hashing one, comparing two and adding to one do not walk the older strokes."""

    kind = "brush"
    drawn = ("strokes",)

    strokes: tuple[Stroke, ...] = ()

    def __hash__(self) -> int:
        return hash((len(self.strokes), self.strokes[-1:]))

    def with_stroke(self, stroke: Stroke) -> Self:
        return self._grown(self.strokes, self.point_count, stroke)

    def with_last(self, stroke: Stroke) -> Self:
        """With this stroke in place of the last."""
        count = self.point_count - len(self.strokes[-1].points)
        return self._grown(self.strokes[:-1], count, stroke)

    def with_point(self, point: Point) -> Self:
        """With the last stroke drawn on to this point."""
        return self.with_last(self.strokes[-1].with_point(point))

    @cached_property
    def point_count(self) -> int:
        return sum(len(stroke.points) for stroke in self.strokes)

    @cached_property
    def box(self) -> Box | None:
        """Around all the paint, if there is any."""
        if not (boxes := [stroke.box for stroke in self.strokes if not stroke.erase]):
            return None
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)

    def _grown(self, strokes: tuple[Stroke, ...], point_count: int, last: Stroke) -> Self:
        point_count += len(last.points)
        check_size(len(strokes) + 1, point_count)
        return self._with(strokes=(*strokes, last), point_count=point_count)

    def _checked(self) -> dict[str, Any]:
        check_size(len(self.strokes), self.point_count)
        return {"strokes": tuple(self.strokes)}


def check_size(strokes: int, points: int) -> None:
    if strokes > MOST_STROKES or points > MOST_POINTS:
        raise UsageError(f"a mask holds at most {MOST_STROKES} strokes and {MOST_POINTS} points")


def thinned(points: Sequence[Point], radius: float) -> tuple[Point, ...]:
    """Fewer and shorter numbers for a line that stays within a hundredth of the radius.

    This is the method of Ramer, Douglas and Peucker.
    """
    line = np.array(points, float) @ (1, 1j)
    kept, spans = {0, len(line) - 1}, [(0, len(line) - 1)]
    while spans:
        first, last = spans.pop()
        if last - first > 1:
            offsets, chord = line[first + 1 : last] - line[first], line[last] - line[first]
            along = (offsets / chord).real.clip(0, 1) if chord else 0
            distances = np.abs(offsets - along * chord)
            if distances.max() > _STRAY * radius:
                kept.add(middle := first + 1 + int(distances.argmax()))
                spans += (first, middle), (middle, last)
    return tuple((x.real, x.imag) for x in line[sorted(kept)].round(_DECIMALS).tolist())


@dataclass(frozen=True)
class Refine(Checked):
    radius: float = number(0.004, 0, 1, "How far it looks for edges.", slider=(0, 0.05), curve=2)
    epsilon: float = number(1e-4, 1e-6, 1, "Larger values follow only stronger edges.", curve="log")
    contrast: float = number(2, 0, 100, "Hardens the result.", slider=(1, 10))


@dataclass(frozen=True)
class Mask(Keyed):
    parts: tuple[Part, ...] = ()
    refine: Refine | None = None
    feather: float = number(0, 0, 1, "The σ of a blur of the mask.", slider=(0, 0.1), curve=2)
    invert: bool = switch(False, "Swaps the mask's inside and outside.")
    name: str = ""  # by which other steps use it
    track: float | None = None  # when it was drawn, if it follows its subject

    @property
    def reads_picture(self) -> bool:
        return self.refine is not None or any(isinstance(part, Range) for part in self.parts)

    def with_part(self, index: int, part: Part) -> Self:
        """With this part in place of that one, or after the last."""
        parts = (*self.parts[:index], part, *self.parts[index + 1 :])
        return self._with(parts=_checked_parts(parts))

    def named(self, name: str) -> Self:
        return self._with(name=checked_name(name))

    def _checked(self) -> dict[str, Any]:
        parts, name = _checked_parts(tuple(self.parts)), checked_name(self.name)
        track = None if self.track is None else checked_time("track", self.track)
        return {"parts": parts, "name": name, "track": track}


@dataclass(frozen=True)
class NamedMask(Checked):
    """In place of a mask: the one of this name, which another step holds."""

    name: str

    def _checked(self) -> dict[str, Any]:
        if not (name := checked_name(self.name)):
            raise UsageError("name must not be empty")
        return {"name": name}


def check_part_count(count: int) -> None:
    if count > MOST_PARTS:
        raise UsageError(f"a mask holds at most {MOST_PARTS} parts")


def _checked_parts(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    check_part_count(len(parts))
    if len(brushes := [part for part in parts if isinstance(part, Brush)]) > 1:
        strokes = sum(len(brush.strokes) for brush in brushes)
        check_size(strokes, sum(brush.point_count for brush in brushes))
    return parts
