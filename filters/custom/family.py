"""Makes a filter class of a custom filter's text."""

import functools
import re
import struct
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from culens.filters.custom.declaration import ELEMENT_BYTES, Declaration, read_declaration
from culens.filters.framework import Array, Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import (
    BYTES_OF,
    PIXEL_TYPES,
    Argument,
    Buffer,
    constant,
    plain,
)
from culens.filters.framework.filter import Filter
from culens.filters.framework.gpu import Kernel
from culens.filters.framework.inputs import Context, Input, MultiInputFilter
from culens.filters.framework.parameters import Parameter, declared
from culens.filters.framework.point import copy_on_cuda
from culens.model.colour import SRGB, converted
from culens.model.errors import CompileError, FilterError
from culens.model.samples import to_unit

# Keeps stored stacks whole when a later release adds a filter of the same name.
PREFIX = "custom."
_FILE = Path(__file__).with_suffix(".cu")
_FILLINGS = {"choice": "{0}._index = {1}", "colour": "{0} = {{{1}[0], {1}[1], {1}[2]}}"}
_DIAGNOSTIC = re.compile(r"^(\w+)\.cu(?::|\()(\d+)[\d:)]*: (?:\w+ )?error(?: #\S+)?: (.*)", re.M)
# Its real cost is unknown. Under a watchdog this makes bands of a million pixels.
_ASSUMED_COST = 2e5


class CustomFilter(MultiInputFilter):
    """Runs on CUDA only."""

    _path: ClassVar[Path]
    _declaration: ClassVar[Declaration]
    _kernels: ClassVar[tuple[Kernel, ...]]  # one a pass

    adds_colour = True

    def _inputs(self, traits: Traits) -> Mapping[str, Input]:
        names = (each.name for each in self.parameters if each.kind == "path")
        return {name: Input(file) for name in names if (file := getattr(self, name))}

    def _cpu(
        self, pixels: Array, traits: Traits, inputs: Mapping[str, Array], context: Context
    ) -> Array:
        raise FilterError(f"{self.name} is a CUDA kernel, which the CPU engine cannot run")

    def _cuda(
        self,
        gpu: Gpu,
        source: Surface,
        target: Picture,
        traits: Traits,
        inputs: Mapping[str, Surface],
        context: Context,
    ) -> None:
        if source.is_samples:  # interface.cuh knows only the engine's own stored types
            given, stored = source, PIXEL_TYPES[traits.depth]
            source = gpu.scratch(source.size, traits.device_channels, stored, raw=False)
            copy_on_cuda(gpu, given, source)
        arguments: dict[str, Any] = {"time": context.time, "frame": context.frame}
        for index, parameter in enumerate(self.parameters):
            arguments[f"value{index}"] = (
                _image(inputs.get(parameter.name, source), context)
                if parameter.kind == "path"
                else self._argument(parameter, traits)
            )
        for index, (_, element, count) in enumerate(self._declaration.buffers):
            byte_count = (count or source.width * source.height) * ELEMENT_BYTES[element]
            address = gpu.buffer("unsigned char", byte_count, zeroed=True).address
            arguments[f"buffer{index}"] = Buffer(element, address)
        # Code that asks for its place in the grid counts on there being only one.
        cost = 1 if re.search(r"blockIdx|gridDim", self._declaration.code) else _ASSUMED_COST
        try:
            with gpu.attributing_faults_to(self.name):
                for index, own in enumerate(self._declaration.passes):
                    size, is_last = own.over or source.size, index == len(self._kernels) - 1
                    arguments |= {"columns": size[0], "rows": size[1], "pass": constant(index)}
                    arguments["calls_all"] = constant(bool(own.block))
                    arguments["is_last"] = constant(is_last)
                    # A pass that writes no result is the same kernel whatever the target.
                    written = target if is_last else source
                    kernel = self._kernels[index]
                    gpu.launch(kernel, size, cost=cost, source=source, target=written, **arguments)
        except CompileError as error:
            raise FilterError(f"{self._path.name}: {compile_problem(error)}") from None

    def _argument(self, parameter: Parameter, traits: Traits) -> Any:
        value = getattr(self, parameter.name)
        if parameter.kind == "choice":
            return parameter.choices.index(value)
        if parameter.kind == "colour":
            colour = to_unit(np.frombuffer(bytes.fromhex(value[1:]), np.uint8))
            return converted(colour, SRGB, traits.encoding)
        return value


def _image(surface: Surface, context: Context) -> Argument:
    """The Image of interface.cuh."""
    pixels = surface.address, BYTES_OF[surface.stored], surface.channels == 4, *surface.size
    return plain("custom::Image", struct.pack("<Qi?3xiifi", *pixels, context.time, context.frame))


def path_of(kind: type[Filter]) -> Path | None:
    """The file in a filter folder that defines it, if one does."""
    return getattr(kind, "_path", None)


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
    """Each text is a class of its own, so no cache can confuse two. Raises ValueError."""
    declaration = read_declaration(text, {*dir(CustomFilter), "image", "filter", "self", "mro"})
    prelude = _prelude(declaration)
    kernels = tuple(
        Kernel(_FILE, "run_custom", each.block or (32, 8), prelude=prelude, heavy=True)
        for each in declaration.passes
    )
    members = {"_path": path, "_declaration": declaration, "_kernels": kernels}
    members |= members_for(name_of(path), declaration.help, declaration.parameters)
    return type("Custom", (CustomFilter,), members)


def members_for(name: str, help: str, parameters: Collection[Parameter]) -> dict[str, Any]:
    """What the class body of a user's filter holds. `name` has its prefix."""
    return {
        "__module__": __name__,  # whose folder names the menu
        "__annotations__": {each.name: Any for each in parameters},
        "name": name,
        "label": name.partition(".")[2].replace("_", " ").title(),
        "help": " ".join(help.split()),
    } | {each.name: declared(each) for each in parameters}


def carried_over(old: Filter, kind: type[Filter]) -> Filter:
    """The same settings in another version, as far as it has room for them."""
    values, before = {}, {parameter.name: parameter for parameter in old.parameters}
    for parameter in kind.parameters:
        was, value = before.get(parameter.name), old.values().get(parameter.name)
        # An untouched value follows the default in the file.
        if was and value != was.default and was.kind == parameter.kind:
            if parameter.is_numeric:
                low, high = parameter.slider_range()
                value = min(max(old.values()[parameter.name], low), high)
            if value in (parameter.choices or [value]):
                values[parameter.name] = value
    return kind(**values)


def _prelude(declaration: Declaration) -> str:
    """The user's code, and the two functions through which family.cu reaches it."""
    fillings = [
        _FILLINGS.get(each.kind, "{0} = {1}").format(f"custom::{each.name}", f"given.value{index}")
        for index, each in enumerate(declaration.parameters)
    ]
    for index, (name, _, count) in enumerate(declaration.buffers):
        size = "" if count else ", given.source.width, given.source.height"
        fillings.append(f"custom::{name} = {{given.buffer{index}{size}}}")
    # An error in a call is one in that pass's signature.
    calls = "".join(
        f'#line {each.line} "filter.cu"\n'
        f"if constexpr (Pass == {index}) custom::{each.name}(image, x, y);\n"
        for index, each in enumerate(declaration.passes[:-1])
    )
    return (
        f'#define CULENS_FORMAT {declaration.version}\n#include "custom/interface.cuh"\n'
        f'namespace custom {{\n#line 1 "filter.cu"\n{declaration.code}\n}}\n#line 1 "glue.cu"\n'
        "template <typename Given> void fill_variables(const Given& given) {"
        f" {'; '.join(fillings)}; }}\n"
        f"template <int Pass> void run_pass(const custom::Image& image, int x, int y) {{\n{calls}"
        '#line 4 "glue.cu"\n}\n'
    )
