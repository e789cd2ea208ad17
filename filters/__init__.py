"""The filter classes, by name: ``from culens.filters import GaussianBlur``."""

from typing import Any


def _classes() -> dict[str, Any]:
    # Imported late, because every filter module imports this package first.
    from culens.filters.framework.registry import built_in_filters

    return {kind.__name__: kind for kind in built_in_filters()}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return list(_classes())
    if name[:1].isupper() and name in (classes := _classes()):
        return classes[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(_classes())
