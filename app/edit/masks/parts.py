"""The parts of a mask, except the brush. Positions and lengths are in mask coordinates."""

import dataclasses
import functools
import math
import os
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from culens.filters.framework.parameters import Parameter, choice, finite_number, number, switch
from culens.model.errors import UsageError

Point = tuple[float, float]

FARTHEST = 1000  # in long edges
LEAST_RADIUS = 1e-6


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
        try:
            values = {
                name: each.checked(getattr(self, name)) for name, each in self.parameters().items()
            }
        except ValueError as error:
            raise UsageError(str(error)) from None
        vars(self).update(values | self._checked())

    def _checked(self) -> dict[str, Any]:
        """The other fields, in their own types."""
        return {}

    def _with(self, **values: Any) -> Self:
        """A copy with values that need no check, and without its cached properties."""
        made, fields = object.__new__(type(self)), self.__dataclass_fields__
        vars(made).update(
            {key: each for key, each in vars(self).items() if key in fields}, **values
        )
        return made


@dataclass(frozen=True)
class Part(Checked):
    kind: ClassVar[str]

    _: KW_ONLY
    op: str = choice("add", ("add", "subtract", "intersect"), "How it joins the parts before it.")
    invert: bool = switch(False, "Swaps the part's inside and outside.")


@dataclass(frozen=True)
class Linear(Part):
    """1 at `start`, falling to 0 at `end`. They are stored as "from" and "to"."""

    kind = "linear"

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


def checked_value(parameter: Parameter, value: Any) -> Any:
    try:
        return parameter.checked(value)
    except ValueError as error:
        raise UsageError(str(error)) from None


def checked_numbers(
    name: str, values: Any, count: int, low: float = -FARTHEST, high: float = FARTHEST
) -> tuple[Any, ...]:
    with suppress(TypeError, ValueError, OverflowError):
        if len(values) == count and not isinstance(values, str):
            numbers = tuple(map(finite_number, values))
            if all(low <= number <= high for number in numbers):
                return numbers
    raise UsageError(f"{name} must be {count} numbers from {low:g} to {high:g}, not {values!r:.80}")
