"""Finds the filters: each module in a menu's folder holds the class of the same name."""

import contextlib
import functools
import importlib
import pkgutil

from culens.filters.custom import functions
from culens.filters.custom.family import PREFIX
from culens.filters.custom.folders import custom_files, load_filter, own_folder
from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical, suggestion
from culens.model.errors import UsageError

MENUS = ("Tone", "Colour", "Blur", "Denoise", "Detail", "Edges", "Stylize", "Geometry")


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
    return (*built_in_filters(), *custom, *functions.defined.values())


def find_filter(name: str) -> type[Filter]:
    """A custom or Python filter needs its prefix only where a built-in has the same name."""
    if module := _modules().get(canonical(name)):
        return _filter_in(module)
    files = custom_files()
    for custom, path in files.items():
        if canonical(custom) in (canonical(name), canonical(PREFIX + name)):
            return load_filter(path)
    for key in canonical(name), canonical(functions.PREFIX + name):
        if key in functions.defined:
            return functions.defined[key]
    hint = suggestion(name, [*(kind.name for kind in built_in_filters()), *files])
    if canonical(name).startswith(PREFIX):
        hint = f"; its .cu file belongs in {own_folder()}"
    elif canonical(name).startswith(functions.PREFIX):
        hint = "; it exists only in a program that has defined it with culens.python_filter"
    raise UsageError(f"there is no filter {name!r:.80}{hint or '; `culens filters` lists them'}")
