"""Painted masks. Hashing one, comparing two and adding to one do not walk the older strokes."""

import dataclasses
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from culens.edit.masks.parts import FARTHEST, LEAST_RADIUS, Checked, Part, Point, checked_numbers
from culens.filters.framework.parameters import finite_number, number, switch
from culens.model.errors import UsageError
from culens.model.placement import Box

# Of one mask.
MOST_POINTS = 500_000
MOST_STROKES = 50_000
_DECIMALS = 6  # a hundredth of a pixel on a long edge of 20,000
_STRAY = 0.01  # of the radius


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
    kind = "brush"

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
