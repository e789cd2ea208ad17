"""Steps and stacks, and the two forms in which people write them: text and JSON."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from culens.edit.keys import NO_KEYS, Keys, checked_keys
from culens.edit.mask_records import as_mask, mask_record
from culens.edit.masks import ABOVE, Above, FilePart, Mask, NamedMask, ObjectPart, checked_name
from culens.filters.framework.blend import BLEND_MODES
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import GeometryFilter
from culens.filters.framework.names import NEXT_PAIR, canonical, suggestion
from culens.filters.framework.parameters import Parameter
from culens.filters.registry import find_filter
from culens.model.colour import SOURCE, SPACES
from culens.model.errors import UsageError
from culens.model.image import Image, Metadata
from culens.model.samples import ValueRange

OPACITY = Parameter("float", 1.0, "How much of the step's result is used.", "opacity", 0, 1)
ENABLED = Parameter("bool", True, "Whether the step runs.", "enabled")
BLEND = Parameter(
    "choice", "normal", "How the result joins the input.", "blend", choices=BLEND_MODES
)
SPACE = Parameter("choice", SOURCE, "What the filter's numbers mean.", "space", choices=SPACES)
INVERT_MASK = Parameter("bool", False, "The step works outside its mask.", "invert_mask")
BLEED = Parameter("bool", False, "A blur also takes colours from outside its mask.", "bleed")
IDLE_ON_STILLS = "needs a film, so it leaves this still picture as it is"
FIRST_ON_STILLS = "changes over a film, and on this still picture stays as it starts"
_PLAIN = OPACITY, ENABLED, BLEND, INVERT_MASK, BLEED
_RESERVED = (*(each.name for each in _PLAIN), "space", "name", "mask", "mask_name")
_RECORD_KEYS = ("filter", "parameters", *_RESERVED, "keys")
# A custom filter may have a parameter called mask, so in text the later keys start with @.
_IN_TEXT = {key: key if key in ("opacity", "enabled") else f"@{key}" for key in _RESERVED}
_TEXT_KEYS = {canonical(written): key for key, written in _IN_TEXT.items()}


@dataclass(frozen=True, init=False)
class Step:
    """A filter, or its text, and how its result joins its input.

    `mask` is a dict as in a preset, "above", a file's path, or a host or device array of the
    source's height and width. `mask_name` names that mask, or without one uses the mask of that
    name. With `invert_mask` the step works outside its mask, and with `bleed` a blur also takes
    colours from where it does not work. `space` is "light", "display" or "source", by default the
    one that the filter is defined on. `name` is what the window calls the step. `keys` change its
    numbers and opacity over a film, as in ``{"opacity": [(0, 0), (2.5, 1)]}``. Keywords that are
    left at their defaults yield to the text.
    """

    filter: Filter
    opacity: float
    enabled: bool
    blend: str
    mask: Mask | NamedMask | Above | None
    space: str
    name: str
    invert_mask: bool
    bleed: bool
    keys: Keys

    def __init__(
        self,
        filter: Filter | str,
        *,
        opacity: float = 1,
        enabled: bool = True,
        blend: str = "normal",
        mask: Any = None,
        space: str | None = None,
        name: str = "",
        mask_name: str = "",
        invert_mask: bool = False,
        bleed: bool = False,
        keys: Mapping[str, Any] | None = None,
    ) -> None:
        written = None if isinstance(filter, Filter) else as_step(filter)
        filter = written.filter if written else filter
        assert isinstance(filter, Filter)
        values = vars(self)
        try:
            plain = opacity, enabled, blend, invert_mask, bleed
            for parameter, given in zip(_PLAIN, plain, strict=True):
                value = values[parameter.name] = parameter.checked(given)
                if written and value == parameter.default:
                    values[parameter.name] = getattr(written, parameter.name)
            mask = as_mask(mask) or (written and written.mask)
            values.update(filter=filter, mask=_named(mask, checked_name(mask_name)))
            usual = written.space if written else filter._space
            values["space"] = usual if space is None else SPACE.checked(space)
            values["name"] = checked_name(name) or (written.name if written else "")
        except ValueError as error:
            raise UsageError(f"{filter.name}: {error}") from None
        if isinstance(filter, GeometryFilter) and (self.mask or self.blend != BLEND.default):
            raise UsageError(f"{filter.name}: a Geometry step takes neither mask nor blend mode")
        if filter.changes_size and (self.mask or self.blend != BLEND.default):
            raise UsageError(
                f"{filter.name}: it changes the shape, so it takes no mask or blend mode"
            )
        if self.opacity != 1 and filter._movement():
            raise UsageError(f"{filter.name}: it changes the shape, so its opacity must be 1")
        if self.invert_mask and not self.mask:
            raise UsageError(f"{filter.name}: invert_mask needs a mask or a mask_name")
        values["keys"] = written.keys if written else NO_KEYS
        if keys is not None and keys is not NO_KEYS:
            values["keys"] = _checked_keys(filter, keys) or self.keys
        own: Any = self.mask
        moves = own.__class__ is Mask and (
            own.keys or own.track is not None or [part for part in own.parts if part.keys]
        )
        self._is_keyed: bool  # it or its mask has keys or a track
        self._varies: bool  # another step runs in its place on each frame
        values["_is_keyed"] = is_keyed = bool(self.keys or moves)
        values["_varies"] = is_keyed or filter._needs_film or filter._takes_time


def keyable(kind: type[Filter]) -> dict[str, Parameter]:
    """What can have keys in a step of that filter. All frames of a film have one size."""
    own = () if kind.name == "resize" else kind.parameters
    numbers = [each for each in own if each.kind in ("float", "int")]
    return {each.name: each for each in numbers + [OPACITY] * (not kind.changes_size)}


def _checked_keys(filter: Filter, keys: object) -> Keys:
    try:
        checks = {name: each.checked for name, each in keyable(type(filter)).items()}
        return checked_keys(keys, checks)
    except UsageError as error:
        raise UsageError(f"{filter.name}: {error}") from None


def values_at(step: Step, time: float) -> dict[str, Any]:
    """Of all that has keys."""
    numbers, values = keyable(type(step.filter)), step.keys.at(time).items()
    return {name: round(it) if numbers[name].kind == "int" else it for name, it in values}


def filter_at(step: Step, time: float) -> Filter:
    values = {name: it for name, it in values_at(step, time).items() if name != OPACITY.name}
    return step.filter.changed(**values) if values else step.filter


def with_values(step: Step, time: float, values: Mapping[str, Any]) -> Step:
    """Sets parameters, `opacity` or `enabled`. One that has keys gets a key at that time."""
    plain, keys = {**values}, step.keys
    if keys:
        keys = keys.with_values(time, {name: plain.pop(name) for name in keys if name in values})
    own = {key: plain.pop(key) for key in ("opacity", "enabled") if key in plain}
    changed = step.filter.changed(**plain) if plain else step.filter
    return replace(step, filter=changed, keys=keys, **own)


def _named(mask: Mask | NamedMask | Above | None, name: str) -> Mask | NamedMask | Above | None:
    if not name:
        return mask
    if mask == ABOVE:
        raise UsageError('a step uses either the mask "above" or one by its name')
    return mask.named(name) if isinstance(mask, Mask) else NamedMask(name)


Stack = tuple[Step, ...]


# Filters whose results end at white, and those with which a user spreads a measurement up to it.
_SET_WHITE = ["tone_map", "auto_levels", "colormap", "threshold", "otsu", "canny"]
_STRETCH = ["levels", "equalize", "clahe"]


def range_shown(image: Image, stack: Stack) -> ValueRange | None:
    """The image's display range, unless a step has brought its values into 0…1 itself."""
    if not (shown := image._metadata.display_range):
        return None
    steps, setters = [step for step in stack if step.enabled], _SET_WHITE + _STRETCH
    if image._metadata.encoding.signal:  # what a step leaves of HDR still needs its tone map
        whole = (s for s in steps if (s.mask, s.opacity, s.blend) == (None, 1, BLEND.default))
        steps, setters = [*whole], _SET_WHITE
    return None if any(step.filter.name in setters for step in steps) else shown


def object_parts(step: Step) -> list[ObjectPart]:
    parts = step.mask.parts if isinstance(step.mask, Mask) else ()
    return [part for part in parts if isinstance(part, ObjectPart)]


def frames_around(stack: Stack) -> int:
    """How many frames of the film the steps read on either side of each."""
    return sum(
        max(filter_at(step, time)._frames_around for time in step.keys.times() or [0])
        for step in stack
        if step.enabled
    )


def idle_steps(stack: Stack, frame: Metadata) -> list[str]:
    """A sentence on each step that needs a film, unless the picture is in one."""
    names = [step.filter.name for step in stack if step.enabled and step.filter._needs_film]
    keyed = [step.filter.name for step in stack if step.enabled and step._is_keyed]
    sentences = [f"{name} {IDLE_ON_STILLS}." for name in names]
    sentences += [f"{name} {FIRST_ON_STILLS}." for name in keyed]
    return [] if frame.is_in_film else sentences


def mask_files(step: Step) -> list[str]:
    parts = step.mask.parts if isinstance(step.mask, Mask) else ()
    return [part.file for part in parts if isinstance(part, FilePart)]


def as_step(value: object) -> Step:
    match value:
        case str():
            return parse_step(value)
        case Filter():
            return Step(value)
        case type() if issubclass(value, Filter):
            return Step(value())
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


def typed_values(kind: type[Filter], listed: str) -> dict[str, str]:
    """Of `key=value,key=value`."""
    values: dict[str, str] = {}
    for pair in filter(None, map(str.strip, NEXT_PAIR.split(listed.strip().rstrip(",")))):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            example = kind.parameters[0].name if kind.parameters else "opacity"
            raise UsageError(f"{kind.name}: write {pair!r:.80} as key=value, such as {example}=…")
        if canonical(key) in _TEXT_KEYS:
            key = canonical(key)
        elif key.startswith("@"):
            known = ", ".join(each for each in _IN_TEXT.values() if each.startswith("@"))
            raise UsageError(f"{kind.name}: there is no key {key!r:.80}, only {known}")
        if key in values:
            raise UsageError(f"{kind.name}: {key} is given twice")
        values[key] = value
    return values


@functools.lru_cache(maxsize=256)
def _parse_values(kind: type[Filter], listed: str) -> Step:
    values = typed_values(kind, listed)
    own = {canonical(parameter.name) for parameter in kind.parameters}
    for key in values:
        if canonical(key) not in own and (meant := _TEXT_KEYS.get(canonical(f"@{key}"))):
            raise UsageError(f"{kind.name} has no parameter {meant!r}; did you mean @{meant}?")
    reserved: dict[str, Any] = {
        name: values.pop(key) for key, name in _TEXT_KEYS.items() if key in values
    }
    return Step(kind.from_values(values), **reserved)


def step_from_record(record: object) -> Step:
    """Reads a step of a preset."""
    if not isinstance(record, Mapping):
        raise UsageError(f'a step looks like {{"filter": "median"}}, not {record!r:.80}')
    keys = {canonical(key): key for key in _RECORD_KEYS}
    typed = {canonical(str(key)): value for key, value in record.items()}
    entries = {keys.get(key, key): value for key, value in typed.items()}
    for key in entries.keys() - _RECORD_KEYS:
        hint = suggestion(key, _RECORD_KEYS) or '; a filter\'s own values go under "parameters"'
        raise UsageError(f"a step has no key {key!r:.80}{hint}")
    if not isinstance(entries.get("filter"), str):
        raise UsageError('a step needs a "filter" that names it')
    values = entries.get("parameters") or {}
    kind = find_filter(entries["filter"])
    if not isinstance(values, Mapping):
        raise UsageError(f'{kind.name}: "parameters" must map names to values')
    reserved = {key: entries[key] for key in (*_RESERVED, "keys") if key in entries}
    return Step(kind.from_values(values), **reserved)


def step_record(step: Step) -> dict[str, Any]:
    """A step of a preset, with every parameter written."""
    record = {
        "filter": step.filter.name,
        "parameters": step.filter.values(),
        "enabled": step.enabled,
        "opacity": step.opacity,
        "space": step.space,
    }
    record |= {each.name: value for each, value in _unusual(step)}
    if step.name:
        record["name"] = step.name
    if step.mask:
        record["mask"] = mask_record(step.mask)
    if step.keys:
        record["keys"] = step.keys.record()
    return record


def _unusual(step: Step) -> list[tuple[Parameter, Any]]:
    values = ((each, getattr(step, each.name)) for each in _PLAIN)
    return [(each, value) for each, value in values if value != each.default]


def step_text(step: Step) -> str:
    """The form for a command line, which `parse_step` reads back exactly."""
    has_path = any(parameter.kind == "path" for parameter in step.filter.parameters)
    mask_name = step.mask.name if isinstance(step.mask, NamedMask) else ""
    if has_path or step.keys or isinstance(step.mask, Mask) or "," in step.name + mask_name:
        return json.dumps(step_record(step), ensure_ascii=False, separators=(",", ":"))
    values = [(each, getattr(step.filter, each.field)) for each in step.filter.parameters]
    pairs = [f"{parameter.name}={parameter.text(value)}" for parameter, value in values]
    pairs += [f"{_IN_TEXT[each.name]}={each.text(value)}" for each, value in _unusual(step)]
    pairs += [f"@space={step.space}"] if step.space != step.filter._space else []
    pairs += [f"@name={step.name}"] if step.name else []
    pairs += [f"@mask={ABOVE}"] if step.mask == ABOVE else []
    pairs += [f"@mask_name={mask_name}"] if mask_name else []
    return f"{step.filter.name}:{','.join(pairs)}" if pairs else step.filter.name


def has_tone_map(stack: Stack) -> bool:
    return any(step.enabled and step.filter.name == "tone_map" for step in stack)
