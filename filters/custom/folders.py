"""Where custom filters come from. Code is loaded from these folders and from nowhere else."""

import os
from pathlib import Path

from platformdirs import user_data_path

from culens.filters.custom.family import CustomFilter, filter_class, name_of
from culens.model.errors import UsageError

MOST_CHARACTERS = 200_000


def own_folder() -> Path:
    return user_data_path("culens", appauthor=False) / "filters"


def folders() -> list[Path]:
    named = filter(None, os.environ.get("CULENS_FILTERS", "").split(os.pathsep))
    return [*(Path(name).expanduser().absolute() for name in named), own_folder()]


def custom_files() -> dict[str, Path]:
    """By the filter's name. Of two files with one name, the earlier folder's counts."""
    found: dict[str, Path] = {}
    for folder in folders():
        # Editors and other systems leave hidden companions, such as ._name.cu.
        for path in sorted(folder.glob("[!.]*.[cC][uU]")):
            found.setdefault(name_of(path), path)
    return found


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(text) > MOST_CHARACTERS:
        raise UsageError(f"{path} is past the limit of {MOST_CHARACTERS} characters")
    return text


def load_filter(path: Path) -> type[CustomFilter]:
    """Raises UsageError. Nothing is compiled yet."""
    text = read_text(path)
    try:
        return filter_class(path, text)
    except ValueError as error:
        raise UsageError(f"{path.name}: {error}") from None
