"""The images of a folder."""

import re
from pathlib import Path

from culens.errors import FileError
from culens.files.reading import SUFFIXES


def images_in(folder: Path) -> list[Path]:
    """Its image files in natural order, without hidden files and subfolders. May be empty."""
    try:
        return sorted(filter(_is_image, folder.iterdir()), key=natural_order)
    except OSError as error:
        raise FileError(f"cannot read {folder}: {error.strerror}") from error


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that ignores case and puts 2 before 10."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()
