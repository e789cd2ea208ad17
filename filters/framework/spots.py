"""The spots of `heal`, and the kind of parameter that lists them."""

import json
from collections.abc import Mapping, Sized
from dataclasses import dataclass
from typing import Any

from culens.filters.framework.names import canonical, suggestion
from culens.filters.framework.parameters import Parameter, declared

Point = tuple[float, float]
MOST_SPOTS = 10_000
MOST_POINTS = 100_000  # of all spots together
_FARTHEST = 10**6  # also in pixels, for a spot that is given to the search
_COORDINATE = Parameter("float", 0, "", "", -_FARTHEST, _FARTHEST)
_VALUES = (
    Parameter("float", 0, "", "radius", 0, _FARTHEST),
    Parameter("choice", "heal", "", "mode", choices=("heal", "clone")),
    Parameter("float", 0.5, "", "softness", 0, 1),
)
_KEYS = ("centre", "points", "radius", "from", "mode", "softness")


@dataclass(frozen=True, slots=True)
class Spot:
    """A disc around one point, or a stroke along several. Raises ValueError."""

    points: tuple[Point, ...]
    radius: float
    source: Point  # stored as "from": the place in the patch that is copied to `centre`
    mode: str = "heal"
    softness: float = 0.5

    def __post_init__(self) -> None:
        if not (_is_list(self.points) and 1 <= len(self.points) <= MOST_POINTS):
            raise ValueError(f"points must be a list of 1 to {MOST_POINTS} positions")
        object.__setattr__(self, "points", tuple(_point("a point", each) for each in self.points))
        object.__setattr__(self, "source", _point("from", self.source))
        for value in _VALUES:
            object.__setattr__(self, value.name, value.checked(getattr(self, value.name)))

    @property
    def centre(self) -> Point:
        """The middle of the box around its points."""
        across, down = zip(*self.points, strict=True)
        return (min(across) + max(across)) / 2, (min(down) + max(down)) / 2

    def record(self) -> dict[str, Any]:
        """As a preset holds it."""
        points = [list(point) for point in self.points]
        place: dict[str, Any] = {"points": points} if points[1:] else {"centre": points[0]}
        rest = self.radius, list(self.source), self.mode, self.softness
        return place | dict(zip(_KEYS[2:], rest, strict=True))


class _Spots(Parameter):
    def checked(self, value: Any) -> tuple[Spot, ...]:
        if isinstance(value, str):
            try:
                value = json.loads(value.strip() or "[]")
            except (ValueError, RecursionError) as error:
                raise ValueError(f"{self.name} is not valid JSON: {error}") from None
        if not _is_list(value):
            raise ValueError(f"{self.name} must be {self.legal}, not {value!r:.80}")
        if len(value) > MOST_SPOTS:
            raise ValueError(f"{len(value)} spots are past the limit of {MOST_SPOTS}")
        spots, points = [], 0
        for number, given in enumerate(value, 1):
            try:
                spots.append(spot := given if isinstance(given, Spot) else _read(given))
            except ValueError as error:
                raise ValueError(f"spot {number}: {error}") from None
            if (points := points + len(spot.points)) > MOST_POINTS:
                raise ValueError(f"spot {number}: past the limit of {MOST_POINTS} points in all")
        return tuple(spots)

    def text(self, value: Any) -> str:
        return json.dumps([spot.record() for spot in value], separators=(",", ":"))


def spot_list(help: str) -> Any:
    form = "a JSON list of spots, each with centre or points, radius and from"
    return declared(_Spots("spots", (), help, form=form))


def _read(record: object) -> Spot:
    if not isinstance(record, Mapping):
        form = '{"centre": [0.5, 0.3], "radius": 0.01, "from": [0.53, 0.3]}'
        raise ValueError(f"a spot looks like {form}, not {record!r:.80}")
    entries = {canonical(str(key)): value for key, value in record.items()}
    for key in entries.keys() - _KEYS:
        raise ValueError(f"there is no key {key!r:.80}{suggestion(key, _KEYS)}")
    if ("centre" in entries) == ("points" in entries):
        raise ValueError("it needs either centre or points")
    for key in sorted({"radius", "from"} - entries.keys()):
        raise ValueError(f"{key} is missing")
    if "centre" in entries:
        entries["points"] = [_point("centre", entries.pop("centre"))]
    return Spot(source=entries.pop("from"), **entries)


def _is_list(value: object) -> bool:
    is_ordered = hasattr(value, "__getitem__") and getattr(value, "ndim", 1) > 0
    return is_ordered and isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping)


def _point(name: str, value: Any) -> Point:
    try:
        x, y = value if _is_list(value) else [None, None]
        return _COORDINATE.checked(x), _COORDINATE.checked(y)
    except ValueError:
        legal = f"two numbers [x, y] within ±{_FARTHEST}"
        raise ValueError(f"{name} must be {legal}, not {value!r:.80}") from None
