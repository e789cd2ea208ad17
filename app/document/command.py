"""A stack as the `culens apply` command that gives the same pixels."""

import json
import os
import shlex
import subprocess
from pathlib import Path

from culens.document.presets import record_of
from culens.document.unusable import Unusable
from culens.files.formats import find_format
from culens.stack import Stack, Step, step_from_record, step_text


def apply_command(stack: Stack, source: Path | None) -> str:
    """Quoted for the platform's shell. An image without a file is called input.png."""
    source = source or Path("input.png")
    words = ["culens", "apply", str(source), "-o", str(edited_name(source, lossless=True))]
    for step in stack:
        words += ["-f", _text(step)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def edited_name(source: Path, *, lossless: bool = False) -> Path:
    """A name for the result, beside the source and in its format where that is written."""
    kept = find_format(source.suffix)
    suffix = source.suffix if kept else ".tif"
    if lossless and kept and kept.has_quality:
        suffix = ".png"
    return source.with_name(f"{source.stem}-edited{suffix}")


def _text(step: Step) -> str:
    # A step that cannot run stays in, so that the command names it and does not skip it.
    if isinstance(step.filter, Unusable):
        return json.dumps(step.filter.record, ensure_ascii=False)
    return step_text(step_from_record(record_of(step)))
