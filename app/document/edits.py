"""Each image's saved edits: a preset in the user's data folder, named after the image's path."""

import hashlib
import os
from itertools import count
from pathlib import Path

from platformdirs import user_data_path

from culens.document.presets import load_preset, read_preset, save_preset
from culens.errors import FileError, UsageError
from culens.files.atomic import cannot_write
from culens.stack import Stack


def edits_path(image_path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(image_path))))
    return user_data_path("culens", appauthor=False) / "edits" / f"{name.hexdigest()[:32]}.json"


def load_edits(image_path: Path, *, strict: bool = True) -> Stack:
    """Empty for an image without edits. Raises FileError where they cannot be read.

    Unless `strict`, a step that cannot run is kept as a placeholder.
    """
    path = edits_path(image_path)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a forbidden folder
        return ()
    try:
        return load_preset(path) if strict else read_preset(path)
    except UsageError as error:
        raise FileError(f"cannot use the saved edits of {image_path}: {error}") from None


def save_edits(image_path: Path, stack: Stack) -> None:
    """Raises FileError. Edits that cannot be read, a newer release's perhaps, are set aside."""
    path = edits_path(image_path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            load_edits(image_path, strict=False)
        except FileError:
            names = (path.with_suffix(f".unreadable-{number}") for number in count(1))
            path.rename(next(name for name in names if not name.exists()))
        if stack:
            save_preset(path, stack, image=str(image_path))
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error
