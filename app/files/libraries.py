"""Libraries that are slow to load, and which the common formats do without."""

import functools
from importlib import import_module
from typing import Any

from culens.model.errors import FileError


def codecs() -> Any:
    return import_module("imagecodecs")


@functools.cache  # each page of a fax asks, and the answer is on the disk
def require(library: str, least: tuple[int, int], purpose: str) -> None:
    """For rare files, so that culens installs beside the older libraries that people have."""
    from importlib.metadata import version

    if tuple(map(int, version(library).split(".")[:2])) < least:
        raise FileError("{} needs {} {}.{} or newer".format(purpose, library, *least))
