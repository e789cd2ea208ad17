"""Presets and saved edits, for Python programs."""

import os
from collections.abc import Iterable
from pathlib import Path

from culens.edit.edit import AnyStep, Edit, FlatEdit, as_edit
from culens.files.reading import opened, reading
from culens.model.errors import FileError, UsageError


def read_preset(path: str | os.PathLike[str]) -> FlatEdit:
    """Its steps, after any `SourceSettings`. Raises CulensError unless every step can run."""
    from culens.library import presets  # so that `import culens` stays light

    return presets.load_preset(_checked(path)).flat()


def write_preset(path: str | os.PathLike[str], steps: AnyStep | Iterable[AnyStep]) -> None:
    """Writes atomically. It replaces an earlier preset, but no other kind of file."""
    from culens.library import presets, records

    target = _checked(path)
    edit = _stored(steps)
    if os.path.isfile(target) and target.stat().st_size:  # noqa: PTH113, never raises
        try:
            records.read_content(target)
        except UsageError as error:
            raise FileError(
                f"{target} is not replaced, because it is no preset ({error})"
            ) from None
    presets.save_preset(target, edit)


def read_edit(path: str | os.PathLike[str], *, version: str | None = None) -> FlatEdit:
    """The steps that are saved for a picture. Raises CulensError unless every one can run."""
    from culens.library import edits

    return edits.load_edits(_picture(path), edits.version_name(version)).flat()


def write_edit(
    path: str | os.PathLike[str], steps: AnyStep | Iterable[AnyStep], *, version: str | None = None
) -> None:
    """Replaces a picture's saved edit, also in a window that shows it. No steps remove it.

    A `version` is a further edit of the picture, which is made if it is not there.
    """
    from culens.library import edits
    from culens.library.pictures import Picture

    picture, edit, name = Picture(_picture(path)), _stored(steps), edits.version_name(version)
    if edit or not name:
        edits.save_edits(picture, edit, version=name)
    else:
        edits.change_versions(picture, lambda now: {key: now[key] for key in now if key != name})


def read_versions(path: str | os.PathLike[str]) -> dict[str, int]:
    """The name and the rating of each version that a picture has beside its main edit."""
    from culens.library import edits

    return {name: each.rating for name, each in edits.read_versions(_picture(path)).items()}


def _stored(steps: AnyStep | Iterable[AnyStep]) -> Edit:
    from culens.library import presets, records

    is_several = isinstance(steps, Iterable) and not isinstance(steps, str | dict)
    edit = as_edit([*steps] if is_several else [steps])  # type: ignore[misc]
    if len(edit.steps) > records.MOST_STEPS:
        raise UsageError(
            f"a preset holds at most {records.MOST_STEPS} steps, not {len(edit.steps)}"
        )
    presets.check_storable(edit.steps)
    return edit


def _picture(path: object) -> Path:
    with reading(file := _checked(path)), opened(file):
        return file


def _checked(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"a path is text or a Path, not {type(path).__name__}")
    return Path(path)
