"""Steps and stacks, and the two forms in which people write them: text and JSON."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from culens.errors import UsageError
from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical, suggestion
from culens.filters.framework.parameters import Parameter
from culens.filters.framework.registry import find_filter

OPACITY = Parameter("float", 1.0, "How much of the step's result is used.", "opacity", 0, 1)
ENABLED = Parameter("bool", True, "Whether the step runs.", "enabled")
_RESERVED = ("opacity", "enabled")
_RECORD_KEYS = ("filter", "parameters", *_RESERVED)
# Only a comma before the next `key=` parts values, so that a file name or `1,5` stays whole.
_NEXT_PAIR = re.compile(r",(?=[\w\s-]*=)")


@dataclass(frozen=True)
class Step:
    filter: Filter
    enabled: bool = True
    opacity: float = 1.0

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "enabled", ENABLED.checked(self.enabled))
            object.__setattr__(self, "opacity", OPACITY.checked(self.opacity))
        except ValueError as error:
            raise UsageError(f"{self.filter.name}: {error}") from None


Stack = tuple[Step, ...]


def as_step(value: object) -> Step:
    """Whatever `culens.apply` accepts as a step."""
    match value:
        case str():
            return parse_step(value)
        case Filter():
            return Step(value)
        case Step():
            return value
        case Mapping():
            return step_from_record(value)
    raise UsageError(
        f"a step is text such as 'gaussian_blur:sigma=3' or a filter such as "
        f"GaussianBlur(sigma=3), not {value!r:.80}"
    )


def parse_step(text: str) -> Step:
    """Reads `name`, `name:key=value,key=value` or a preset's step in JSON."""
    if text.lstrip().startswith("{"):
        try:
            return step_from_record(json.loads(text))
        except (json.JSONDecodeError, RecursionError) as error:
            raise UsageError(f"the step {text!r:.80} is not valid JSON: {error}") from None
    name, _, listed = text.partition(":")
    return _parse_values(find_filter(name), listed)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=256)
def _parse_values(kind: type[Filter], listed: str) -> Step:
    values: dict[str, str] = {}
    for pair in filter(None, map(str.strip, _NEXT_PAIR.split(listed.strip().rstrip(",")))):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            example = kind.parameters[0].name if kind.parameters else "opacity"
            raise UsageError(f"{kind.name}: write {pair!r:.80} as key=value, such as {example}=…")
        key = canonical(key) if canonical(key) in _RESERVED else key
        if key in values:
            raise UsageError(f"{kind.name}: {key} is given twice")
        values[key] = value
    reserved: dict[str, Any] = {key: values.pop(key) for key in _RESERVED if key in values}
    return Step(kind.from_values(values), **reserved)


def step_from_record(record: object) -> Step:
    """Reads a step of a preset."""
    if not isinstance(record, Mapping):
        raise UsageError(f'a step looks like {{"filter": "median"}}, not {record!r:.80}')
    entries = {canonical(str(key)): value for key, value in record.items()}
    for key in entries.keys() - _RECORD_KEYS:
        hint = suggestion(key, _RECORD_KEYS) or '; a filter\'s own values go under "parameters"'
        raise UsageError(f"a step has no key {key!r:.80}{hint}")
    if not isinstance(entries.get("filter"), str):
        raise UsageError('a step needs a "filter" that names it')
    kind = find_filter(entries["filter"])
    values = entries.get("parameters") or {}
    if not isinstance(values, Mapping):
        raise UsageError(f'{kind.name}: "parameters" must map names to values')
    reserved = {key: entries[key] for key in _RESERVED if key in entries}
    return Step(kind.from_values(values), **reserved)


def step_record(step: Step) -> dict[str, Any]:
    """A step of a preset, with every parameter written."""
    return {
        "filter": step.filter.name,
        "parameters": step.filter.values(),
        "enabled": step.enabled,
        "opacity": step.opacity,
    }


def step_text(step: Step) -> str:
    """The form for a command line, which `parse_step` reads back exactly."""
    if any(parameter.kind == "path" for parameter in step.filter.parameters):
        return json.dumps(step_record(step), ensure_ascii=False, separators=(",", ":"))
    values = [
        (parameter, getattr(step.filter, parameter.name)) for parameter in step.filter.parameters
    ]
    reserved = [(OPACITY, step.opacity), (ENABLED, step.enabled)]
    values += [(parameter, value) for parameter, value in reserved if value != parameter.default]
    pairs = ",".join(f"{parameter.name}={parameter.text(value)}" for parameter, value in values)
    return f"{step.filter.name}:{pairs}" if pairs else step.filter.name
