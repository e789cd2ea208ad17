"""Makes a filter class of a custom filter's text."""

import functools
import re
from pathlib import Path
from typing import Any, ClassVar

from culens.errors import CompileError, FilterError
from culens.filters.custom.declaration import Declaration, read_declaration
from culens.filters.framework import Array, Gpu, Picture, Surface, Traits
from culens.filters.framework.filter import Filter
from culens.filters.framework.gpu import Kernel
from culens.filters.framework.parameters import declared

# Keeps stored stacks whole when a later release adds a filter of the same name.
PREFIX = "custom."
_FILE = Path(__file__).with_suffix(".cu")
_DIAGNOSTIC = re.compile(r"^(\w+)\.cu(?::|\()(\d+)[\d:)]*: (?:\w+ )?error(?: #\S+)?: (.*)", re.M)


class CustomFilter(Filter):
    """Runs on CUDA only."""

    _path: ClassVar[Path]
    _kernel: ClassVar[Kernel]

    adds_colour = True

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        raise FilterError(f"{self.name} is a CUDA kernel, which the CPU engine cannot run")

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        values: dict[str, Any] = {
            f"value{i}": value for i, value in enumerate(self.values().values())
        }
        try:
            with gpu.answering_for(self.name):
                gpu.launch(self._kernel, source.size, source=source, target=target, **values)
        except CompileError as error:
            raise FilterError(f"{self._path.name}: {compile_problem(error)}") from None


def path_of(kind: type[CustomFilter]) -> Path:
    return kind._path


def name_of(path: Path) -> str:
    return PREFIX + re.sub(r"\W+", "_", path.stem.lower()).strip("_")


def compile_problem(error: CompileError) -> str:
    """The compiler's first few errors, each with its line in the user's file."""
    found = _DIAGNOSTIC.findall(str(error))
    if own := [f"line {line}: {text}" for file, line, text in found if file == "filter"]:
        return "\n".join(own[:5])
    cause = found[0][2] if found else str(error)[:300]
    return (
        f"check the braces, and that it defines float4 filter(Image image, int x, int y): {cause}"
    )


@functools.lru_cache(maxsize=256)
def filter_class(path: Path, text: str) -> type[CustomFilter]:
    """Each text is a class of its own, so no cache can confuse two. Raises DeclarationError."""
    taken = {*dir(CustomFilter), *dir(Filter.__base__), "image", "filter", "self", "mro"}
    declaration = read_declaration(text, taken)
    name = name_of(path)
    members = {
        "__module__": __name__,
        "__annotations__": {parameter.name: Any for parameter in declaration.parameters},
        "name": name,
        "label": name.removeprefix(PREFIX).replace("_", " ").title(),
        "menu": "Custom",
        "help": declaration.help,
        "_path": path,
        "_kernel": Kernel(_FILE, "run_custom", prelude=_prelude(declaration), heavy=True),
    }
    fields = {parameter.name: declared(parameter) for parameter in declaration.parameters}
    return type("Custom", (CustomFilter,), members | fields)


def carried_over(old: Filter, kind: type[CustomFilter]) -> CustomFilter:
    """The same settings in another version, as far as it has room for them."""
    values, before = {}, {parameter.name: parameter for parameter in old.parameters}
    for parameter in kind.parameters:
        was, value = before.get(parameter.name), old.values().get(parameter.name)
        # An untouched value follows the default in the file.
        if was and value != was.default and was.kind == parameter.kind:
            low, high = parameter.slider_range() if parameter.is_numeric else (False, True)
            values[parameter.name] = min(max(old.values()[parameter.name], low), high)
    return kind(**values)


def _prelude(declaration: Declaration) -> str:
    names = [parameter.name for parameter in declaration.parameters]
    filling = "".join(f"custom::{name} = given.value{i}; " for i, name in enumerate(names))
    return (
        '#include "custom/interface.cuh"\n'
        f'namespace custom {{\n#line 1 "filter.cu"\n{declaration.code}\n}}\n#line 1 "glue.cu"\n'
        f"template <typename Given> void fill_parameters(const Given& given) {{ {filling}}}\n"
    )
