"""Where custom filters come from. Code is loaded from these folders and from nowhere else."""

import functools
import os
import sys
from pathlib import Path
from traceback import walk_tb
from types import ModuleType

from platformdirs import user_data_path

from culens.filters.custom.family import CustomFilter, filter_class, name_of
from culens.filters.custom.functions import PythonFilter, defined, defining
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


def python_files() -> list[Path]:
    """None while one of them runs, or it could ask for itself."""
    found = (path for folder in folders() for path in sorted(folder.glob("[!.]*.[pP][yY]")))
    return [*found] if defining.get() is defined else []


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


def load_functions(path: Path) -> dict[str, type[PythonFilter]]:
    """A Python file's filters, by their canonical names. Raises UsageError."""
    if isinstance(found := _run(path, read_text(path)), str):
        raise UsageError(f"{path.name}: {found}")
    return found


@functools.lru_cache(maxsize=256)
def _run(path: Path, text: str) -> dict[str, type[PythonFilter]] | str:
    """Each text runs once, even if it fails."""
    # Dataclasses and pickle look for a class's module by its name.
    module = ModuleType(f"culens_filter_{path.stem}")
    sys.modules[module.__name__] = module
    module.__file__, found = str(path), dict[str, type[PythonFilter]]()
    token = defining.set(found)
    try:
        exec(compile(text, path, "exec"), vars(module))
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (Exception, SystemExit) as error:
        frames = walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
        return f"line {[1, *lines][-1]}: {type(error).__name__}: {error}"
    finally:
        defining.reset(token)
    for kind in found.values():
        kind._path = path
    return found
