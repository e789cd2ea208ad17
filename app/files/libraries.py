"""Libraries that are slow to load, and which the common formats do without."""

from importlib import import_module
from typing import Any


def imagecodecs() -> Any:
    return import_module("imagecodecs")
