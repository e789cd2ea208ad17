"""Presets and saved edits, for Python programs."""

import os
from collections.abc import Iterable
from pathlib import Path

from culens.edit.step import AnyStep, Stack, Step, as_stack
from culens.files.reading import opened, reading
from culens.model.errors import FileError, UsageError


def read_preset(path: str | os.PathLike[str]) -> tuple[Step, ...]:
    """Its steps, for `apply` and `show`. Raises CulensError unless every one of them can run."""
    from culens.library import presets  # so that `import culens` stays light

    return presets.load_preset(_checked(path))


def write_preset(path: str | os.PathLike[str], steps: AnyStep | Iterable[AnyStep]) -> None:
    """Writes atomically. It replaces an earlier preset, but no other kind of file."""
    from culens.library import presets

    target = _checked(path)
    stack = _stored(steps)
    if os.path.isfile(target) and target.stat().st_size:  # noqa: PTH113, never raises
        try:
            presets.read_records(target)
        except UsageError as error:
            raise FileError(
                f"{target} is not replaced, because it is no preset ({error})"
            ) from None
    presets.save_preset(target, stack)


def read_edit(path: str | os.PathLike[str]) -> tuple[Step, ...]:
    """The steps that are saved for a picture. Raises CulensError unless every one can run."""
    from culens.library import edits

    return edits.load_edits(_picture(path))


def write_edit(path: str | os.PathLike[str], steps: AnyStep | Iterable[AnyStep]) -> None:
    """Replaces a picture's saved edit, also in a window that shows it. No steps remove it."""
    from culens.library import edits

    edits.save_edits(_picture(path), _stored(steps))


def _stored(steps: AnyStep | Iterable[AnyStep]) -> Stack:
    from culens.library import presets

    is_several = isinstance(steps, Iterable) and not isinstance(steps, str | dict)
    stack = as_stack([*steps] if is_several else [steps])  # type: ignore[misc]
    if len(stack) > presets.MOST_STEPS:
        raise UsageError(f"a preset holds at most {presets.MOST_STEPS} steps, not {len(stack)}")
    presets.check_storable(stack)
    return stack


def _picture(path: object) -> Path:
    with reading(file := _checked(path)), opened(file):
        return file


def _checked(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"a path is text or a Path, not {type(path).__name__}")
    return Path(path)
