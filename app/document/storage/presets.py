"""Presets: stacks stored as JSON."""

import dataclasses
import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from culens.document.storage.placeholder import Placeholder, problems_of, step_or_placeholder
from culens.errors import UsageError
from culens.files.atomic import atomic_write
from culens.filters.framework.names import canonical
from culens.stack import Stack, Step, step_record

VERSION = 1
MOST_BYTES = 1_000_000
MOST_STEPS = 200

# Comments, and the comma that deleting a last entry leaves. Strings match so as to be skipped.
_COMMENTS = re.compile(r'("(?:\\.|[^"\\])*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMAS = re.compile(r'("(?:\\.|[^"\\])*+"?)|,(?=\s*+[]}])', re.DOTALL)


def load_preset(path: Path) -> Stack:
    """Raises UsageError unless every step can run."""
    return runnable(read_preset(path), path)


def runnable(stack: Stack, path: Path) -> Stack:
    if problems := problems_of(stack):
        raise UsageError(f"{path}: {'; '.join(problems)}")
    return stack


def read_preset(path: Path) -> Stack:
    """Keeps a step that cannot run as a placeholder. Raises UsageError for what is no preset."""
    return stack_of(read_records(path), path.parent)


def stack_of(records: list[Any], folder: Path) -> Stack:
    return tuple(_anchored(step_or_placeholder(record), folder) for record in records)


def read_records(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            return _records(file.read(MOST_BYTES + 1))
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
    save_records(path, records_of(stack))


def save_records(path: Path, records: list[Any], **notes: str) -> None:
    """Raises FileError. `notes` are further keys, which reading ignores."""
    content = {"version": VERSION, **notes, "steps": records}
    # A file name that is not valid Unicode is written as JSON escapes.
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def records_of(stack: Stack) -> list[Any]:
    """As they read back from a file, with lists for tuples."""
    return list(json.loads(json.dumps([record_of(step) for step in stack])))


def record_of(step: Step) -> Any:
    if isinstance(step.filter, Placeholder):
        return step.filter.record
    return step_record(_anchored(step, Path()))


def _records(content: bytes) -> list[Any]:
    if len(content) > MOST_BYTES:
        raise UsageError(f"a preset holds at most {MOST_BYTES // 10**6} MB")
    text = content.decode(json.detect_encoding(content))
    for pattern in (_COMMENTS, _LAST_COMMAS):
        # Blanks of the same shape keep an error's line and column right.
        text = pattern.sub(lambda found: found[1] or re.sub(r"\S", " ", found[0]), text)
    preset = json.loads(text, object_pairs_hook=_without_repeats)
    entries = {canonical(key): preset[key] for key in preset} if isinstance(preset, dict) else {}
    version = entries.get("version", VERSION)
    if version not in (VERSION, str(VERSION)):
        raise UsageError(
            f"it has version {version!r:.20}, and this culens reads version {VERSION}; "
            "a newer one needs a newer culens"
        )
    steps = entries.get("steps")
    if not isinstance(steps, list):
        raise UsageError('a preset looks like {"version": 1, "steps": [{"filter": "median"}]}')
    if len(steps) > MOST_STEPS:
        raise UsageError(f"a preset holds at most {MOST_STEPS} steps")
    return steps


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(canonical(key) for key, _ in pairs).items():
        if count > 1:
            raise UsageError(f"the key {key!r:.80} is given twice")
    return dict(pairs)


def _anchored(step: Step, folder: Path) -> Step:
    """Makes the step's file names absolute, so that it means the same from anywhere."""
    if isinstance(step.filter, Placeholder):
        return step
    files = {
        parameter.name: (folder / Path(os.path.expanduser(name))).absolute()  # noqa: PTH111, never raises
        for parameter in step.filter.parameters
        if parameter.kind == "path" and (name := getattr(step.filter, parameter.name))
    }
    return dataclasses.replace(step, filter=step.filter.changed(**files)) if files else step
