"""Masks as presets and Python programs write them."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sized
from typing import Any, TypeVar

from culens.edit.keys import Keys
from culens.edit.masks import (
    ABOVE,
    STORED_NAMES,
    Above,
    ArrayPart,
    Brush,
    Checked,
    FilePart,
    Linear,
    Mask,
    NamedMask,
    ObjectPart,
    Part,
    Radial,
    Range,
    Refine,
    Selection,
    Stroke,
    check_part_count,
    check_size,
)
from culens.filters.framework.names import canonical, suggestion
from culens.model.errors import UsageError

Value = TypeVar("Value")

CANNOT_STORE = "an array cannot be stored; write it to an image file, and use that as the mask"
_KINDS: dict[str, type[Part]] = {
    kind.kind: kind for kind in (Linear, Radial, Brush, Range, ObjectPart, FilePart)
}
_ONLY_IF_USED = "keys", "corrections", "absent"


def as_mask(value: object) -> Mask | NamedMask | Above | None:
    """Whatever `culens.Step` accepts as a mask. Raises UsageError."""
    if value is None or isinstance(value, Mask | NamedMask):
        return value
    if isinstance(value, str) and value == ABOVE:
        return ABOVE
    if isinstance(value, Mapping):
        return _within("mask", _mask, value)
    if isinstance(value, str | os.PathLike):
        return Mask((_within("mask", FilePart, value),))
    if hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__"):
        return Mask((ArrayPart(value),))
    raise UsageError(
        f'a mask is {{"parts": [...]}}, {{"name": …}}, "above", a file name or an array, '
        f"not {value!r:.80}"
    )


def mask_record(value: Any) -> Any:
    """Of a mask or any piece of one, with every key written, as it reads back from JSON."""
    if isinstance(value, Stroke):
        return value.record
    if isinstance(value, Keys):
        return value.record()
    if isinstance(value, tuple):
        return [*map(mask_record, value)]
    if not isinstance(value, Checked):
        return value
    record = {"kind": value.kind} if isinstance(value, Part) else {}
    if not isinstance(value, ArrayPart):
        kind: type = type(value)
        values = {key: getattr(value, field.name) for key, field in _fields(kind).items()}
        values = {key: each for key, each in values.items() if each or key not in _ONLY_IF_USED}
        record |= {key: mask_record(each) for key, each in values.items() if each not in (None, "")}
    return record


def _mask(record: object) -> Mask | NamedMask:
    values = _values(Mask, record)
    if "name" in values and "parts" not in values:
        if len(values) > 1:
            raise UsageError(
                'one that another step holds has only a "name"; '
                'for its inverse, give the step "invert_mask": true'
            )
        return NamedMask(values["name"])
    parts = _listed("parts", values.get("parts"))
    check_part_count(len(parts))
    _check_size(parts)
    values["parts"] = [_within(f"part {at}", _part, part) for at, part in enumerate(parts, 1)]
    if (refine := values.get("refine")) is not None:
        values["refine"] = _within("refine", lambda it: Refine(**_values(Refine, it)), refine)
    return Mask(**values)


def _part(record: object) -> Part:
    entries = _entries(record, '{"kind": "linear", "from": [0, 0], "to": [0, 1]}')
    name = entries.pop("kind", None)
    if name == ArrayPart.kind:
        raise UsageError(CANNOT_STORE)
    if not (kind := _KINDS.get(canonical(str(name)))):
        hint = suggestion(str(name), _KINDS) if name else ""
        raise UsageError(f"kind must be one of {', '.join(_KINDS)}, not {name!r:.80}{hint}")
    values = _values(kind, entries)
    values["corrections"] = tuple(
        _within(f"correction {at}", lambda it: _part({"kind": name} | _entries(it, "a part")), each)
        for at, each in enumerate(_listed("corrections", values.get("corrections", ())), 1)
    )
    if kind is Brush:
        values["strokes"] = [
            _within(f"stroke {at}", lambda it: Stroke(**_values(Stroke, it)), stroke)
            for at, stroke in enumerate(_listed("strokes", values.get("strokes")), 1)
        ]
    if (result := values.get("result")) is not None:
        values["result"] = _within("result", lambda it: Selection(**_values(Selection, it)), result)
    return kind(**values)


def _check_size(parts: list[Any]) -> None:
    """Only counts, so that too much is refused before any of it is read."""

    def inner(records: list[Any], key: str) -> list[Any]:
        found = (record.get(key) for record in records if isinstance(record, Mapping))
        return [each for each in found if isinstance(each, Sized) and not isinstance(each, str)]

    brushes = inner(parts, "strokes")
    check_size(sum(map(len, brushes)), 0)
    check_size(0, sum(len(points) for brush in brushes for points in inner(brush, "points")))


@functools.cache
def _fields(kind: type) -> dict[str, "dataclasses.Field[Any]"]:
    fields = sorted(
        dataclasses.fields(kind), key=lambda each: each.name in (*_ONLY_IF_USED, "track")
    )
    return {STORED_NAMES.get(each.name, each.name): each for each in fields}


def _values(kind: type, record: object) -> dict[str, Any]:
    """The arguments that make a value of this kind."""
    fields = _fields(kind)
    entries = _entries(record, "{" + ", ".join(f'"{key}": …' for key in fields) + "}")
    for key in entries:
        if key not in fields:
            known, hint = ", ".join(fields), suggestion(key, fields)
            raise UsageError(f"there is no key {key!r:.80} (it has: {known}){hint}")
    for key, field in fields.items():
        if key not in entries and field.default is field.default_factory is dataclasses.MISSING:
            raise UsageError(f'"{key}" is missing')
    return {fields[key].name: value for key, value in entries.items()}


def _entries(record: object, example: str) -> dict[str, Any]:
    if not isinstance(record, Mapping):
        raise UsageError(f"it looks like {example}, not {record!r:.80}")
    return {canonical(str(key)): value for key, value in record.items()}


def _listed(key: str, value: object) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise UsageError(f'"{key}" must be a list, not {value!r:.80}')
    return list(value)


def _within(place: str, read: Callable[[Any], Value], record: object) -> Value:
    try:
        return read(record)
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None
