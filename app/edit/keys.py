"""Keyframes: the values that a number, or a few numbers, take at given times of a film."""

import bisect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from culens.filters.framework.names import canonical, suggestion
from culens.filters.framework.parameters import Parameter, finite_number
from culens.model.errors import UsageError

EASINGS: dict[str, Callable[[float], float]] = {
    "linear": lambda share: share,
    "ease": lambda share: share * share * (3 - 2 * share),
    "ease_in": lambda share: share * share,
    "ease_out": lambda share: share * (2 - share),
    "hold": lambda share: 0,
}
SAME_SECONDS = 6e-4  # containers round times to milliseconds, and so do people
_EASING = Parameter("choice", "linear", "", "easing", choices=tuple(EASINGS))
Check = Callable[[Any], Any]  # gives the value in its own type, or raises ValueError


class Key(NamedTuple):
    time: float  # in seconds from the film's start
    value: Any
    easing: str = _EASING.default  # of the way to the next key


class Keys(dict[str, tuple[Key, ...]]):
    """By the name of what they change, each in rising order. Never change one."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def at(self, time: float) -> dict[str, Any]:
        return {name: _value_at(keys, time) for name, keys in self.items()}

    def times(self) -> list[float]:
        return sorted({key.time for keys in self.values() for key in keys})

    def has_key(self, name: str, time: float) -> bool:
        return any(is_same_time(key.time, time) for key in self.get(name, ()))

    def with_values(self, time: float, values: Mapping[str, Any]) -> "Keys":
        """With a key at that time for each. One that was there keeps its easing."""
        made = Keys(self)
        for name, value in values.items():
            keys = self.get(name, ())
            old = next((key for key in keys if is_same_time(key.time, time)), Key(time, value))
            others = (key for key in keys if key is not old)
            made[name] = tuple(sorted([*others, old._replace(value=value)]))
        return made

    def toggled(self, time: float, values: Mapping[str, Any]) -> "Keys":
        """With a key at that time for each, or without if the first has one."""
        if not self.has_key(next(iter(values)), time):
            return self.with_values(time, values)
        return self.mapped(
            lambda name, key: None if name in values and is_same_time(key.time, time) else key
        )

    def mapped(self, change: Callable[[str, Key], Key | None]) -> "Keys":
        """None deletes a key. One that is moved onto another replaces that."""
        made = Keys()
        for name, keys in self.items():
            pairs = [(old, new) for old in keys if (new := change(name, old))]
            moved = [new.time for old, new in pairs if new.time != old.time]
            kept = [
                new
                for old, new in pairs
                if new.time != old.time or not any(is_same_time(new.time, at) for at in moved)
            ]
            made |= {name: tuple(sorted(kept))} if kept else {}
        return made

    def record(self) -> dict[str, Any]:
        def entry(key: Key) -> list[Any]:
            value = [*key.value] if isinstance(key.value, tuple) else key.value
            return [key.time, value, *[key.easing] * (key.easing != _EASING.default)]

        return {name: [*map(entry, keys)] for name, keys in self.items()}


NO_KEYS = Keys()


def is_same_time(first: float, second: float) -> bool:
    return abs(first - second) <= SAME_SECONDS


def checked_time(name: str, value: Any) -> float:
    try:
        if (seconds := finite_number(value)) >= 0:
            return seconds
    except (TypeError, ValueError, OverflowError):
        pass
    raise UsageError(f"{name} must be a number of seconds from 0 up, not {value!r:.80}")


def checked_keys(given: object, checks: Mapping[str, Check]) -> Keys:
    """`checks` has all that can have keys. Raises UsageError."""
    if not isinstance(given, Mapping):
        raise UsageError(f'keys look like {{"opacity": [[0, 0], [2.5, 1]]}}, not {given!r:.80}')
    names, made = {canonical(name): name for name in checks}, Keys()
    for typed, listed in given.items():
        if not (name := names.get(canonical(str(typed)))):
            known, hint = ", ".join(checks) or "nothing", suggestion(str(typed), checks)
            raise UsageError(f"{typed!r:.80} cannot have keys (these can: {known}){hint}")
        if name in made:
            raise UsageError(f"the keys of {name} are given twice")
        try:
            made[name] = _checked(listed, checks[name])
        except (ValueError, UsageError) as error:
            raise UsageError(f"keys of {name}: {error}") from None
    return made


def _checked(listed: Any, check: Check) -> tuple[Key, ...]:
    listed = listed.tolist() if hasattr(listed, "tolist") else listed
    if not (isinstance(listed, list | tuple) and listed):
        raise ValueError(f"they are a list such as [[0, 0], [2.5, 1]], not {listed!r:.80}")
    keys: list[Key] = []
    for entry in listed:
        if not (isinstance(entry, list | tuple) and len(entry) in (2, 3)):
            raise ValueError(f"each is [seconds, value], with any easing last, not {entry!r:.80}")
        key = Key(
            checked_time("a time", entry[0]), check(entry[1]), *map(_EASING.checked, entry[2:])
        )
        if keys and key.time <= keys[-1].time:
            raise ValueError(
                f"they are out of order: {key.time:g} s must come after {keys[-1].time:g} s"
            )
        keys.append(key)
    return tuple(keys)


def _value_at(keys: tuple[Key, ...], time: float) -> Any:
    after = bisect.bisect_right(keys, time + SAME_SECONDS, key=lambda key: key.time)
    before = keys[max(after - 1, 0)]
    if after in (0, len(keys)) or is_same_time(before.time, time):
        return before.value
    share = EASINGS[before.easing]((time - before.time) / (keys[after].time - before.time))
    start, end = before.value, keys[after].value
    if isinstance(start, tuple):
        return tuple(a + (b - a) * share for a, b in zip(start, end, strict=True))
    return start + (end - start) * share
