"""An edit as JSON holds it, which need not be able to run, and the files of that JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from culens.edit.masks import ABOVE
from culens.edit.source import NO_SETTINGS, SourceSettings, settings_from
from culens.files.atomic import atomic_write
from culens.filters.framework.names import canonical
from culens.filters.registry import find_filter
from culens.model.errors import FileError, UsageError

VERSION = 3
MOST_BYTES = 32_000_000
MOST_STEPS = 200
_TOO_LARGE = f"a preset holds at most {MOST_BYTES // 10**6} MB"

# Comments, and the comma that deleting a last entry leaves. Strings match so as to be skipped.
_COMMENTS = re.compile(r'("(?:\\.|[^"\\])*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMAS = re.compile(r'("(?:\\.|[^"\\])*+"?)|,(?=\s*+[]}])', re.DOTALL)


@dataclass(frozen=True)
class EditRecord:
    steps: list[Any] = field(default_factory=list)
    source: SourceSettings = field(default_factory=SourceSettings)

    def __bool__(self) -> bool:
        return bool(self.steps or self.source)

    def with_files(self, change: Callable[[str], str]) -> "EditRecord":
        """With `change` applied to the name of each file that a step reads."""
        return EditRecord([with_record_files(step, change) for step in self.steps], self.source)


class Version(NamedTuple):
    """A further edit of a picture, beside its main one."""

    record: EditRecord = EditRecord()
    rating: int = 0


Versions = dict[str, Version]  # by name, in the order in which they were made


def entries_of(record: Any) -> dict[str, Any]:
    """By their canonical keys. A record that is no dict has none."""
    return {canonical(key): record[key] for key in record} if isinstance(record, dict) else {}


def has_own_mask(record: Any) -> bool:
    """Or one by its name, which the steps below it then share as the mask above."""
    entries = entries_of(record)
    return entries.get("mask") not in (None, ABOVE) or bool(entries.get("maskname"))


def held_mask_name(record: Any) -> str:
    """The canonical name of the mask that it holds, if that has one."""
    entries = entries_of(record)
    mask = entries_of(entries.get("mask"))
    is_held = entries.get("mask") and mask.keys() != {"name"}
    return canonical(str(entries.get("maskname") or mask.get("name") or "")) if is_held else ""


def read_content(path: Path) -> dict[str, Any]:
    """All keys of a preset of any version, with `source` as settings. Raises UsageError."""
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


def write_record(path: Path, record: EditRecord, **notes: Any) -> None:
    """Raises FileError. `notes` are further keys, which reading ignores."""
    text = _compact({"version": VERSION, **notes, **_keys_of(record)})
    # A file name that is not valid Unicode is written as JSON escapes.
    encoded = f"{text}\n".encode(errors="backslashreplace")
    if len(encoded) > MOST_BYTES:
        raise FileError(f"cannot write {path}: {_TOO_LARGE}")
    with atomic_write(path) as file:
        file.write(encoded)


def _keys_of(record: EditRecord) -> dict[str, Any]:
    return ({"source": record.source.values()} if record.source else {}) | {"steps": record.steps}


def listed_versions(versions: Versions) -> list[dict[str, Any]]:
    return [
        {"name": name, "rating": rating, **_keys_of(record)}
        for name, (record, rating) in versions.items()
    ]


def versions_in(listed: Any) -> Versions:
    """The inverse of `listed_versions`. Raises UsageError."""
    versions: Versions = {}
    for each in map(entries_of, listed if isinstance(listed, list) else [None]):
        name, steps, rating = each.get("name"), each.get("steps"), each.get("rating", 0)
        has_name = isinstance(name, str) and name and name not in versions
        has_steps = isinstance(steps, list) and len(steps) <= MOST_STEPS
        if not (has_name and has_steps and rating in range(-1, 6)):
            raise UsageError('each of its "versions" needs its own name, a rating and steps')
        record = EditRecord(each["steps"], _source_settings(each.get("source")))
        versions[each["name"]] = Version(record, int(rating))
    return versions


def _compact(value: Any, indent: str = "\n") -> str:
    """Indented JSON in which a list of numbers or of points takes one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = (f"{_compact(key)}: {_compact(each, inner)}" for key, each in value.items())
        return f"{{{inner}{f',{inner}'.join(lines)}{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return f"[{inner}{f',{inner}'.join(_compact(each, inner) for each in value)}{indent}]"
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _content(content: bytes) -> dict[str, Any]:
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
        raise UsageError('a preset looks like {"version": 3, "steps": [{"filter": "median"}]}')
    if len(steps) > MOST_STEPS:
        raise UsageError(f"a preset holds at most {MOST_STEPS} steps")
    return entries | {"version": int(version), "source": _source_settings(entries.get("source"))}


def _source_settings(source: Any) -> SourceSettings:
    """Anything but an object is someone's note, as keys that are no setting are."""
    known = {*map(canonical, vars(NO_SETTINGS))}
    try:
        return settings_from(
            {key: each for key, each in entries_of(source).items() if key in known}
        )
    except UsageError as error:
        raise UsageError(f'in "source", {error}') from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(canonical(key) for key, _ in pairs).items():
        if count > 1:
            raise UsageError(f"the key {key!r:.80} is given twice")
    return dict(pairs)


def with_record_files(record: Any, change: Callable[[str], str]) -> Any:
    """Of one step."""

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
                files = (each.name for each in find_filter(name).parameters if each.kind == "path")
                record = record | {"parameters": changed(values, *files)}
    return record
