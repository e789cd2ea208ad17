"""The presets that the menu offers: the built-in ones and the user's own."""

from pathlib import Path

from platformdirs import user_data_path

from culens.assets import FOLDER
from culens.files.folders import natural_order


def user_folder() -> Path:
    return user_data_path("culens", appauthor=False) / "presets"


def built_in_presets() -> dict[str, Path]:
    paths = _presets_in(FOLDER / "presets")
    return {path.stem.replace("_", " ").capitalize(): path for path in paths}


def user_presets() -> dict[str, Path]:
    return {path.stem: path for path in _presets_in(user_folder())}


def _presets_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.[jJ][sS][oO][nN]"), key=lambda path: natural_order(path.name))
