"""Export recipes: the choices of an export under a name, all in one JSON file."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, get_args

from culens.exporting.batch_plan import Template
from culens.files.atomic import atomic_write
from culens.files.options import Delivery, ExportOptions
from culens.filters.framework.names import canonical, suggestion
from culens.library.user_data import data_folder, locked
from culens.model.errors import FileError, UsageError

_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Recipe(Delivery):
    folder: str = "edited"  # counted from the pictures' folder, unless it is absolute
    name: str = ""  # a template
    format: str | None = None
    depth: int | None = None
    quality: int | None = None
    long_edge: int | None = None
    srgb: bool = False
    strip: bool = False
    strip_location: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            kinds = get_args(field.type) or (field.type,)
            if type(value) not in (*kinds, *[int] * (float in kinds)):
                raise UsageError(f"{field.name} cannot be {json.dumps(value):.40}")
        chosen = {k: v for k, v in asdict(self).items() if k not in ("folder", "name")}
        options = ExportOptions(**chosen)
        if self.format is not None:
            options.format_for(Path())
        elif self.depth:
            raise UsageError("a depth needs a format")
        Template(self.name)


BUILT_IN = {
    "Web, 2048 pixels": Recipe(
        folder="web", format="jpg", quality=85, long_edge=2048, srgb=True, strip_location=True
    ),
    "Full-size JPEG": Recipe(folder="jpeg", format="jpg", quality=95, srgb=True),
    "16-bit TIFF": Recipe(folder="tiff", format="tif", depth=16),
}


def recipes_path() -> Path:
    return data_folder() / "recipes.json"


def load_recipes() -> dict[str, Recipe]:
    """The user's own. Raises FileError."""
    recipes = {}
    for name, record in _records().items():
        try:
            recipes[name] = _recipe_of(record)
        except UsageError as error:
            raise FileError(f"{recipes_path()}: the recipe {name!r:.80}: {error}") from None
    return recipes


def _recipe_of(record: dict[str, Any]) -> Recipe:
    known = {canonical(field.name): field.name for field in fields(Recipe)}
    for key in (key for key in record if canonical(key) not in known):
        hint = suggestion(key, known.values()) or f"; choose from {', '.join(known.values())}"
        raise UsageError(f"there is no key {key!r:.80}{hint}")
    return Recipe(**_unique([(known[canonical(key)], value) for key, value in record.items()]))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a key that is given twice, one value would be ignored."""
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) != value:
            raise UsageError(f"{key!r:.80} is given twice, with different values")
    return entries


def save_recipe(name: str, recipe: Recipe | None) -> None:
    """None removes it. Raises FileError, and never replaces a file that it cannot read."""
    with locked():
        records = _records()
        if recipe:
            usual = asdict(Delivery())  # left out, which keeps the file short
            records[name] = {k: v for k, v in asdict(recipe).items() if (k, v) not in usual.items()}
        else:
            records.pop(name, None)
        with atomic_write(recipes_path()) as file:
            file.write(json.dumps({"version": _VERSION, "recipes": records}, indent=2).encode())


def _records() -> dict[str, Any]:
    try:
        match json.loads((path := recipes_path()).read_bytes(), object_pairs_hook=_unique):
            case {"version": 1, "recipes": dict(records), **others}:
                strays = [*others, *(k for k, v in records.items() if not isinstance(v, dict))]
                if not strays:
                    return records
                cause = f"{strays[0]!r:.80} is neither a recipe nor inside one"
            case _:
                cause = f"it is not a list of recipes of version {_VERSION}"
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise FileError(f"cannot read {path}, which is left as it is: {cause}")
