"""Presets: stacks stored as JSON."""

import json
from pathlib import Path

from culens.errors import UsageError
from culens.stack import Stack, step_from_record


def load_preset(path: Path) -> Stack:
    try:
        return tuple(step_from_record(step) for step in json.loads(path.read_bytes())["steps"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path}: {error}") from None
