"""A filter's parameters: one declaration gives label, help, default, range, slider and unit."""

import dataclasses
import math
import numbers
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from culens.filters.framework.names import canonical, suggestion
from culens.filters.framework.traits import Traits

Kind = Literal[
    "float",
    "int",
    "bool",
    "choice",
    "colour",
    "path",
    "points",
    "corners",
    "matrix",
    "spots",
    "lens",
    "text",
]
Rows = Sequence[Sequence[float]]  # held as tuples
PIXELS = "px"
_DIGITS = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})")
_SWITCH_WORDS = {"true": True, "yes": True, "on": True, "1": True}
_SWITCH_WORDS |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Parameter:
    kind: Kind
    default: Any
    help: str
    name: str = ""
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    unit: str = ""
    slider: tuple[float, float] | None = None  # where it is narrower than the legal range
    curve: float | Literal["log"] = 1  # a power above 1 gives small values more of the slider
    # The side of the image, or its last column or row, at which the slider ends.
    side: Literal["width", "height", "long", "column", "row"] | None = None
    colours: Rows = ()  # along the slider, in Oklch
    form: str = ""  # what a table must look like, in words
    fits: Callable[[Rows], bool] = bool
    field: str = ""  # the filter's attribute that holds its value
    title: str = ""  # its label, where its name would tell a photographer nothing

    @property
    def label(self) -> str:
        return self.title or self.name.replace("_", " ").capitalize()

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("float", "int")

    @property
    def legal(self) -> str:
        """The legal values, in words."""
        if self.is_numeric:
            noun = "a whole number" if self.kind == "int" else "a number"
            return f"{noun} from {self.minimum:.10g} to {self.maximum:.10g}"
        if self.kind == "choice":
            return "one of " + ", ".join(self.choices)
        return {
            "bool": "true or false",
            "path": "a file name",
            "text": "text",
            "lens": "none, auto or the name of a lens",
            "colour": "a colour such as #ff8800",
        }.get(self.kind, self.form)

    def checked(self, value: Any) -> Any:
        """The value in this parameter's own type, from text too. Raises ValueError."""
        try:
            return self._converted(value)
        except (TypeError, ValueError, KeyError, OverflowError):
            hint = suggestion(str(value), self.choices)
            raise ValueError(f"{self.name} must be {self.legal}, not {value!r:.80}{hint}") from None

    def text(self, value: Any) -> str:
        """A value as it is typed in a step."""
        if isinstance(value, tuple):
            return "; ".join(" ".join(map(self.text, row)) for row in value)
        if isinstance(value, str):
            return value
        return str(value).lower().removesuffix(".0")

    def slider_range(self, traits: Traits | None = None) -> tuple[float, float]:
        assert self.minimum is not None
        assert self.maximum is not None
        if self.side and traits:
            sides = {"width": traits.width, "height": traits.height, "long": max(traits.size)}
            sides |= {"column": traits.width - 1, "row": traits.height - 1}
            return self.minimum, max(sides[self.side], self.minimum + 1)
        return self.slider or (self.minimum, self.maximum)

    def value_at(self, position: float, traits: Traits | None = None) -> float:
        """The value at a slider position from 0 to 1."""
        low, high = self.slider_range(traits)
        if self.curve == "log":
            value = low * (high / low) ** position
        else:
            value = low + (high - low) * position**self.curve
        value = min(max(value, low), high)
        return round(value) if self.kind == "int" else float(value)

    def position_of(self, value: float, traits: Traits | None = None) -> float:
        low, high = self.slider_range(traits)
        value = min(max(value, low), high)
        if self.curve == "log":
            return math.log(value / low) / math.log(high / low)
        return math.pow((value - low) / (high - low), 1 / self.curve)

    def samples(self, traits: Traits, positions: int) -> list[Any]:
        """What its control can give: every choice, or values along the slider."""
        if not self.is_numeric:
            return [False, True] if self.kind == "bool" else [*self.choices]
        along = (self.value_at(index / max(positions - 1, 1), traits) for index in range(positions))
        return list(dict.fromkeys(along))

    def _converted(self, value: Any) -> Any:
        match self.kind:
            case "float" | "int":
                return self._number(value)
            case "bool":
                return _SWITCH_WORDS[canonical(str(value))]
            case "choice":
                return {canonical(name): name for name in self.choices}[canonical(str(value))]
            case "colour":
                return _colour(value)
            case "lens" | "text":
                return str.strip(value)
            case "path":
                return os.fsdecode(value)
        if isinstance(value, str):
            value = [row.split() for row in value.split(";") if row.strip()]
        rows = tuple(tuple(finite_number(entry) for entry in row) for row in value)
        if any(isinstance(row, str) for row in value) or not self.fits(rows):
            raise ValueError
        return rows

    def _number(self, value: Any) -> float:
        assert self.minimum is not None
        assert self.maximum is not None
        number = finite_number(value)
        if not self.minimum <= number <= self.maximum or (self.kind == "int" and number % 1):
            raise ValueError
        return int(number) if self.kind == "int" else number


def finite_number(value: Any) -> float:
    """From text too."""
    if isinstance(value, bool) or not isinstance(value, float | int | str | numbers.Real):
        raise TypeError
    # Text pasted from a document carries the typographic minus.
    number = float(value.replace("−", "-") if isinstance(value, str) else value)
    if not math.isfinite(number):
        raise ValueError
    return number


def _colour(value: Any) -> str:
    """From hexadecimal digits, or from red, green and blue over 0…1."""
    if isinstance(value, str) and (found := _DIGITS.fullmatch(value.strip().lower())):
        return "#" + "".join(digit * (6 // len(found[1])) for digit in found[1])
    shares = [finite_number(each) for each in (value.split() if isinstance(value, str) else value)]
    if len(shares) != 3 or not 0 <= min(shares) <= max(shares) <= 1:
        raise ValueError
    return "#" + bytes(round(share * 255) for share in shares).hex()


def hues(first: float, last: float) -> Rows:
    """For a slider's colours."""
    return tuple((0.72, 0.13, first + (last - first) * step / 12) for step in range(13))


def declared(parameter: Parameter) -> Any:
    return dataclasses.field(default=parameter.default, metadata={"parameter": parameter})


def number(default: float, minimum: float, maximum: float, help: str, **details: Any) -> Any:
    return declared(Parameter("float", float(default), help, "", minimum, maximum, **details))


def integer(default: int, minimum: int, maximum: int, help: str, **details: Any) -> Any:
    return declared(Parameter("int", default, help, "", minimum, maximum, **details))


def switch(default: bool, help: str) -> Any:
    return declared(Parameter("bool", default, help))


def choice(default: str, choices: tuple[str, ...], help: str, **details: Any) -> Any:
    return declared(Parameter("choice", default, help, choices=choices, **details))


def path(help: str) -> Any:
    return declared(Parameter("path", "", help))


def lens_name(default: str, help: str) -> Any:
    return declared(Parameter("lens", default, help))


def table(kind: Kind, default: Rows, help: str, form: str, fits: Callable[[Rows], bool]) -> Any:
    """Rows of numbers. As text, spaces part the numbers and semicolons the rows."""
    return declared(Parameter(kind, default, help, form=form, fits=fits))
