"""An edit as the `culens apply` command that gives the same pixels."""

import json
import os
import re
import shlex
from pathlib import Path

from culens.edit.edit import Edit
from culens.edit.source import settings_text
from culens.edit.step import Step, step_text
from culens.files.formats import GIF, find_format
from culens.files.video_kinds import is_named_video
from culens.library.presets import Placeholder, anchored


def apply_command(
    edit: Edit, source: Path | None, frame: int | None = None, layer: str | None = None
) -> str:
    """Quoted for the platform's shell. An image without a file is called input.png."""
    source = source or Path("input.png")
    target = edited_name(source, lossless=True)
    target = target.with_suffix(".mp4") if frame is None and is_named_video(source) else target
    words = ["culens", "apply", str(source), "-o", str(target)]
    words += [] if frame is None else ["--frame", str(frame)]
    words += [] if layer is None else ["--layer", layer]
    words += ["--raw", settings_text(edit.source)] if edit.source else []
    for step in edit.steps:
        words += ["-f", _text(step)]
    return " ".join(map(_quoted_for_windows if os.name == "nt" else _quoted, words))


def edited_name(source: Path, *, lossless: bool = False) -> Path:
    """A name for the result, beside the source and in its format where that is written."""
    kept = find_format(source.suffix)
    suffix = source.suffix if kept else ".png" if is_named_video(source) else ".tif"
    if lossless and kept and (kept.has_quality or kept is GIF):
        suffix = ".png"
    return source.with_name(f"{source.stem}-edited{suffix}")


def _quoted(word: str) -> str:
    """The clipboard holds only Unicode, so the shell has to make any other byte of a name."""
    return re.sub(
        "[\udc80-\udcff]", lambda odd: rf"'$'\x{ord(odd[0]) & 0xFF:x}''", shlex.quote(word)
    )


def _quoted_for_windows(word: str) -> str:
    """For the Command Prompt. A doubled quote keeps it inside the string, where `&` is text."""
    if re.fullmatch(r"[\w.:\\/-]+", word):
        return word

    def enclosed(part: str) -> str:
        return '"{}"'.format(re.sub(r'(\\+)(?="|\Z)', r"\1\1", part).replace('"', '""'))

    # It expands variables even inside quotes, but none has quotes in its name.
    return "%".join(map(enclosed, word.split("%")))


def _text(step: Step) -> str:
    # A step that cannot run stays in, so that the command names it and does not skip it.
    if isinstance(step.filter, Placeholder):
        return json.dumps(step.filter.record, ensure_ascii=False)
    return step_text(anchored(step, Path()))
