"""Finds the filters: each module in a menu's folder holds the class of the same name."""

import contextlib
import functools
import importlib
import importlib.util
import pkgutil

from culens.filters.custom import functions
from culens.filters.custom.family import PREFIX
from culens.filters.custom.folders import (
    custom_files,
    load_filter,
    load_functions,
    own_folder,
    python_files,
)
from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical, suggestion
from culens.model.errors import UsageError

MENUS = ("Tone", "Colour", "Blur", "Denoise", "Detail", "Edges", "Stylize", "Geometry")
_OCIO = "culens.filters.custom.ocio"


@functools.cache
def has_ocio() -> bool:
    return importlib.util.find_spec("PyOpenColorIO") is not None


@functools.cache
def _modules() -> dict[str, str]:
    """By their filters' canonical names, in the order of the menus."""
    packages = (importlib.import_module(f"culens.filters.{menu.lower()}") for menu in MENUS)
    return {
        canonical(entry.name): f"{package.__name__}.{entry.name}"
        for package in packages
        for entry in pkgutil.iter_modules(package.__path__)
    }


@functools.cache
def _filter_in(module: str) -> type[Filter]:
    name = module.rpartition(".")[2].title().replace("_", "")
    kind: type[Filter] = getattr(importlib.import_module(module), name)
    return kind


def built_in_filters() -> tuple[type[Filter], ...]:
    """In the order of the menus. This loads them all, which `find_filter` does not."""
    return tuple(map(_filter_in, _modules().values()))


def all_filters() -> tuple[type[Filter], ...]:
    """With the custom filters as their files are now, short of those that cannot be read."""
    custom = []
    for path in custom_files().values():
        with contextlib.suppress(UsageError):
            custom.append(load_filter(path))
    extras = [_filter_in(_OCIO)] if has_ocio() else []
    in_python = _in_python_files()[0] | functions.defined
    return (*built_in_filters(), *extras, *custom, *in_python.values())


def _in_python_files() -> tuple[dict[str, type[Filter]], list[str]]:
    """Their filters, of which the earlier file's counts, and the errors of those that fail."""
    found: dict[str, type[Filter]] = {}
    problems = []
    for path in python_files():
        try:
            found = {**found, **load_functions(path), **found}
        except UsageError as error:
            problems.append(str(error))
    return found, problems


def find_filter(name: str) -> type[Filter]:
    """A custom or Python filter needs its prefix only where a built-in has the same name."""
    if module := (_modules() | {"ocio": _OCIO}).get(canonical(name)):
        return _filter_in(module)
    files = custom_files()
    for custom, path in files.items():
        if canonical(custom) in (canonical(name), canonical(PREFIX + name)):
            return load_filter(path)
    keys = canonical(name), canonical(functions.PREFIX + name)
    own = functions.defined | functions.defining.get()
    in_files, problems = ({}, []) if own.keys() & keys else _in_python_files()
    for key in keys:
        if kind := own.get(key) or in_files.get(key):
            return kind
    kinds = *built_in_filters(), *in_files.values()
    hint = suggestion(name, [*(kind.name for kind in kinds), *files])
    if problems:
        hint = f"{hint}; a filter file failed: {problems[0]}"
    elif canonical(name).startswith(PREFIX):
        hint = f"; its .cu file belongs in {own_folder()}"
    elif canonical(name).startswith(functions.PREFIX):
        hint = f"; define it with culens.python_filter, in the program or a file in {own_folder()}"
    raise UsageError(f"there is no filter {name!r:.80}{hint or '; `culens filters` lists them'}")
