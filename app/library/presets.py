"""Presets: stacks stored as JSON."""

import dataclasses
import json
import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from culens.edit.masks import ABOVE, ArrayPart, FilePart, Mask
from culens.edit.masks.records import CANNOT_STORE
from culens.edit.step import Stack, Step, mask_files, step_record
from culens.files.atomic import atomic_write
from culens.filters.framework.names import canonical
from culens.filters.registry import built_in_filters, find_filter
from culens.library.linear_raw import (
    LINEAR_RAW,
    RECORD,
    LinearRaw,
    in_order,
    only_filters,
    source_records,
)
from culens.library.merging import entries_of, has_own_mask
from culens.library.placeholder import (
    Placeholder,
    placeholder,
    problems_of,
    step_or_placeholder,
)
from culens.model.errors import FileError, UsageError

VERSION = 2
MOST_BYTES = 32_000_000
MOST_STEPS = 200
_TOO_LARGE = f"a preset holds at most {MOST_BYTES // 10**6} MB"

# Comments, and the comma that deleting a last entry leaves. Strings match so as to be skipped.
_COMMENTS = re.compile(r'("(?:\\.|[^"\\])*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMAS = re.compile(r'("(?:\\.|[^"\\])*+"?)|,(?=\s*+[]}])', re.DOTALL)


def load_preset(path: Path) -> Stack:
    """Raises UsageError unless every step can run."""
    return runnable(read_preset(path), path)


def runnable(stack: Stack, path: Path) -> Stack:
    if problems := problems_of(only_filters(stack)):
        raise UsageError(f"{path}: {'; '.join(problems)}")
    return stack


def read_preset(path: Path) -> Stack:
    """Keeps a step that cannot run as a placeholder. Raises UsageError for what is no preset."""
    return stack_of(read_records(path), path.parent)


def stack_of(records: list[Any], folder: Path) -> Stack:
    steps, is_mask_lost = [], False
    for record in records:
        step = LINEAR_RAW if record == RECORD else anchored(step_or_placeholder(record), folder)
        missing = [name for name in mask_files(step) if not os.path.isfile(name)]  # noqa: PTH113, never raises
        cause = f"the mask file {missing[0]} is missing" if missing and step.enabled else ""
        if step.mask == ABOVE and is_mask_lost:  # or it would take another step's
            cause = "the step whose mask it shares cannot run"
        if cause:
            step = placeholder(step_record(step), f"{step.filter.name}: {cause}")
        if has_own_mask(record):
            is_mask_lost = isinstance(step.filter, Placeholder)
        steps.append(step)
    return in_order(tuple(steps))


def read_records(path: Path) -> list[Any]:
    return read_content(path)[0]


def read_content(path: Path) -> tuple[list[Any], dict[str, Any]]:
    """The steps' records, and all of the file's keys."""
    try:
        with path.open("rb") as file:
            return _content(file.read(MOST_BYTES + 1))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise UsageError(f"{path} is not valid JSON at {place}: {error.msg}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; a preset is JSON saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None


def save_preset(path: Path, stack: Stack) -> None:
    check_storable(stack)
    save_records(path, records_of(stack))


def check_storable(stack: Stack) -> None:
    for number, step in enumerate(stack, 1):
        parts = step.mask.parts if isinstance(step.mask, Mask) else ()
        if any(isinstance(part, ArrayPart) for part in parts):
            raise FileError(f"step {number}: {step.filter.name}: mask: {CANNOT_STORE}")


def save_records(path: Path, records: list[Any], **notes: Any) -> None:
    """Raises FileError. `notes` are further keys, which reading ignores."""
    version = max(map(_version_of, records), default=1)
    steps = [record for record in records if record != RECORD]
    content = {"version": version, **notes, **(RECORD if steps != records else {}), "steps": steps}
    text = _compact(content) if version > 1 else json.dumps(content, indent=2, ensure_ascii=False)
    # A file name that is not valid Unicode is written as JSON escapes.
    encoded = f"{text}\n".encode(errors="backslashreplace")
    if len(encoded) > MOST_BYTES:
        raise FileError(f"cannot write {path}: {_TOO_LARGE}")
    with atomic_write(path) as file:
        file.write(encoded)


def records_of(stack: Stack) -> list[Any]:
    """As they read back from a file, with lists for tuples."""

    def as_read(step: Step) -> Any:
        record = record_of(step)
        # A mask is in that form already, and can be large.
        mask = {"mask": record.pop("mask")} if step.mask else None
        record = json.loads(json.dumps(record))
        return record | mask if mask else record

    return [*map(as_read, stack)]


def record_of(step: Step) -> Any:
    if isinstance(step.filter, Placeholder):
        return step.filter.record
    if isinstance(step.filter, LinearRaw):
        return RECORD
    return step_record(anchored(step, Path()))


def _version_of(record: Any) -> int:
    """The first version that has all of the step's keys, and its filter."""
    entries = entries_of(record)
    if entries.keys() & {"blend", "mask", "source"}:
        return 2
    name, values = canonical(str(entries.get("filter"))), entries_of(entries.get("parameters"))
    for kind in (each for each in built_in_filters() if canonical(each.name) == name):
        given = [each for each in kind.parameters if canonical(each.name) in values]
        if any(
            each.is_later or values[canonical(each.name)] in each.later_choices for each in given
        ):
            return 2
        return kind._preset_version
    return 1


def _compact(value: Any, indent: str = "\n") -> str:
    """Indented JSON in which a list of numbers or of points takes one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = (f"{_compact(key)}: {_compact(each, inner)}" for key, each in value.items())
        return f"{{{inner}{f',{inner}'.join(lines)}{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return f"[{inner}{f',{inner}'.join(_compact(each, inner) for each in value)}{indent}]"
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _content(content: bytes) -> tuple[list[Any], dict[str, Any]]:
    if len(content) > MOST_BYTES:
        raise UsageError(_TOO_LARGE)
    text = content.decode(json.detect_encoding(content))
    try:
        preset = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError:
        for pattern in (_COMMENTS, _LAST_COMMAS):
            # Blanks of the same shape keep an error's line and column right.
            text = pattern.sub(lambda found: found[1] or re.sub(r"\S", " ", found[0]), text)
        preset = json.loads(text, object_pairs_hook=_without_repeats)
    entries = entries_of(preset)
    version = entries.get("version", VERSION)
    if version not in [form(known) for known in range(1, VERSION + 1) for form in (int, str)]:
        raise UsageError(
            f"it has version {version!r:.20}, and this culens reads up to version {VERSION}; "
            "a newer one needs a newer culens"
        )
    steps = entries.get("steps")
    if not isinstance(steps, list):
        raise UsageError('a preset looks like {"version": 1, "steps": [{"filter": "median"}]}')
    if len(steps) > MOST_STEPS:
        raise UsageError(f"a preset holds at most {MOST_STEPS} steps")
    return source_records(entries.get("source")) + steps, entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(canonical(key) for key, _ in pairs).items():
        if count > 1:
            raise UsageError(f"the key {key!r:.80} is given twice")
    return dict(pairs)


def anchored(step: Step, folder: Path) -> Step:
    """Makes the step's file names absolute, so that it means the same from anywhere."""

    def absolute(name: str) -> str:
        return str((folder / Path(os.path.expanduser(name))).absolute())  # noqa: PTH111, never raises

    return step if isinstance(step.filter, Placeholder) else with_files(step, absolute)


def with_files(step: Step, change: Callable[[str], str]) -> Step:
    """With `change` applied to the name of each file that it reads."""
    if isinstance(step.filter, Placeholder):
        return placeholder(with_record_files(step.filter.record, change), step.filter.reason)
    if isinstance(mask := step.mask, Mask):
        for index, part in enumerate(mask.parts):
            if isinstance(part, FilePart):
                mask = mask.with_part(index, dataclasses.replace(part, file=change(part.file)))
        step = dataclasses.replace(step, mask=mask)
    files = {
        parameter.name: change(name)
        for parameter in step.filter.parameters
        if parameter.kind == "path" and (name := getattr(step.filter, parameter.name))
    }
    return dataclasses.replace(step, filter=step.filter.changed(**files)) if files else step


def with_record_files(record: Any, change: Callable[[str], str]) -> Any:
    """Likewise for a record, which need not be able to run."""

    def changed(values: Any, *keys: str) -> Any:
        names = {key: values.get(key) for key in keys if isinstance(values, dict)}
        files = {key: change(name) for key, name in names.items() if name and isinstance(name, str)}
        return values | files if files else values

    match record:
        case {"mask": {"parts": list(parts)} as mask}:
            record = record | {"mask": mask | {"parts": [changed(each, "file") for each in parts]}}
    match record:
        case {"filter": str(name), "parameters": dict(values)}:
            with suppress(UsageError):
                files = (
                    each.name
                    for each in find_filter(name, values).parameters
                    if each.kind == "path"
                )
                record = record | {"parameters": changed(values, *files)}
    return record
