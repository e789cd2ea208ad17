"""A merge's recipe: a small file that names its mode and its inputs, and counts as a picture."""

import json
import os
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from culens.files.atomic import atomic_write
from culens.files.reading import MERGE_SUFFIX, opened
from culens.filters.merges.mode import Mode, find_mode
from culens.model.errors import FileError

_VERSION = 1
_MOST_BYTES = 2**24


class Recipe(NamedTuple):
    mode: Mode  # with the settings that an edit starts from
    inputs: tuple[Path, ...]
    reference: int | None = None
    span: range | None = None  # of a lone input's frames

    @property
    def stem(self) -> str:
        """For its file, which then sorts beside the first input."""
        return f"{self.inputs[0].stem}-{self.mode.name}"


def read_recipe(path: Path) -> Recipe:
    """Raises FileError, OSError, or UsageError for its mode and settings."""
    try:
        with opened(path) as file:
            match record := json.loads(file.read(_MOST_BYTES)):
                case {"culens_merge": int(version)} if version > _VERSION:
                    raise FileError("it was written by a newer release of culens")
                case {"culens_merge": _, "mode": str(mode), "inputs": [_, *_] as names}:
                    settings, reference = dict(record.get("settings", {})), record.get("reference")
                    folder = Path(os.path.realpath(path)).parent
                    inputs = tuple(Path(os.path.normpath(folder / name)) for name in names)
                    reference = None if reference is None else int(reference)
                    span = range(*record["frames"]) if record.get("frames") else None
                case _:
                    raise ValueError
    except (ValueError, TypeError, RecursionError):
        raise FileError("it is not the recipe of a merge") from None
    return Recipe(find_mode(mode).from_values(settings), inputs, reference, span)


def write_recipe(path: Path, recipe: Recipe, overwrite: bool = False) -> None:
    """Inputs are named from its folder, so that they can move together."""
    folder, names = Path(os.path.realpath(path)).parent, []
    for each in recipe.inputs:
        own = Path(os.path.realpath(each.parent), each.name)
        is_near = own.anchor == folder.anchor
        names.append(Path(os.path.relpath(own, folder)).as_posix() if is_near else str(own))
    record = {
        "culens_merge": _VERSION,
        "mode": recipe.mode.name,
        "settings": recipe.mode.values(),
        "reference": recipe.reference,
        "inputs": names,
        "frames": recipe.span and [recipe.span.start, recipe.span.stop],
        # Edits are found by a file's content, and another shoot can have the same names.
        "created": datetime.now().astimezone().isoformat(),
    }
    with atomic_write(path, overwrite=overwrite) as file:
        file.write(json.dumps(record, indent=2).encode() + b"\n")


def name_for(recipe: Recipe, folder: Path) -> Path:
    """One that is free."""
    endings = (f"-{number}" if number > 1 else "" for number in count(1))
    names = (folder / f"{recipe.stem}{each}{MERGE_SUFFIX}" for each in endings)
    return next(name for name in names if not os.path.lexists(name))
