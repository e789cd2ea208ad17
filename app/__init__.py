"""An image viewer whose CUDA filters follow the slider at full resolution."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from culens.api.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The first use loads them all, so that a command loads only what it needs."""
        if name == "filters":
            return import_module("culens.filters")
        # Qt asks every module for `__wrapped__`, also in the middle of other imports.
        if name == "__all__" or not name.startswith("_"):
            public = import_module("culens.api.public")
            if name in ("__all__", *public.__all__):
                return globals().setdefault(name, getattr(public, name))
        raise AttributeError(f"module 'culens' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*{*globals(), *__getattr__("__all__"), "filters"}]
