"""Reads a custom filter's text: its help, its parameters, its buffers, its passes and its code."""

import dataclasses
import keyword
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from culens.filters.framework.gpu import Pair
from culens.filters.framework.names import canonical
from culens.filters.framework.parameters import Parameter

VERSION = 2
MOST_PARAMETERS = 64
ELEMENT_BYTES = {"float": 4, "float2": 8, "float4": 16, "int": 4, "unsigned": 4, "double": 8}
ELEMENT_BYTES["unsigned long long"] = 8
_MOST_BUFFERS = _MOST_PASSES = 16
_MOST_ELEMENTS, _MOST_THREADS = 2**26, 1024
_LIMITS = {"float": 1e30, "int": 2**31 - 1}
_NUMBER = r"[-+−]?(?:\d+(?:\.\d+|\.(?!\.))?|\.\d+)(?:[eE][-+]?\d+)?"
_NAME = r"[A-Za-z]\w*"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_PARAMETER = re.compile(rf"parameter\s+(\w+)\s+({_NAME})\s*(?:=([^;]+))?;", re.ASCII)
_RANGE = re.compile(rf"({_NUMBER})f?\s*(?:to|\.{{2,3}}|…)\s*({_NUMBER})f?\s*([^\s:]*)\s*(?::(.*))?")
_BUFFER = re.compile(rf"buffer\s+([\w ]+?)\s+({_NAME})\s*(?:\[\s*(\d{{1,9}})\s*\])?\s*;", re.ASCII)
_SIZE = r"(block|over)\s*\(\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)\s*"
_PASS = re.compile(
    rf"^(?P<start>[ \t]*(?:pass\s+|(?=block\s*\(\s*\d))(?:{_SIZE})*)(?P<rest>.*)", re.ASCII
)
_EXAMPLE = "parameter float amount = 4;  // 0 to 50 px: What it does."
_KINDS = {1: ("float", "int", "bool"), 2: ("float", "int", "bool", "choice", "colour", "image")}
_TYPES = {"colour": "float3", "path": "Image"}


class Memory(NamedTuple):
    name: str
    element: str
    length: int | None  # None for one element a pixel


class Pass(NamedTuple):
    name: str
    line: int = 0
    block: Pair | None = None  # where it is chosen, every thread of a block calls the function
    over: Pair | None = None  # by default the picture


@dataclass(frozen=True)
class Declaration:
    version: int
    help: str
    parameters: tuple[Parameter, ...]
    buffers: tuple[Memory, ...]
    passes: tuple[Pass, ...]  # the last is `filter`
    code: str  # line for line, with each parameter and buffer as a variable that the kernel fills


def read_declaration(text: str, taken: Container[str]) -> Declaration:
    """`taken` holds the names that a parameter cannot have. A ValueError names the line."""
    if "\0" in text:
        raise ValueError("line 1: this is not plain text; save the file as UTF-8")
    lines = text.split("\n")
    code = _COMMENT.sub(lambda found: re.sub(r"\S", " ", found[0]), text).split("\n")
    version = 1 + any(re.match(r"\s*#\s*define\s+CULENS_FILTER\s+2\b", line) for line in code)
    parameters: dict[str, Parameter] = {}
    buffers: list[Memory] = []
    passes, last = list[Pass](), Pass("filter")
    for index, statement in enumerate(map(str.strip, code)):
        try:
            _check_directive(statement)
            if re.match(r"parameter\s+\w", statement):
                comment = lines[index].partition("//")[2].strip()
                parameter = _parameter(statement, comment, version)
                check_name(parameter.name, parameters, taken)
                parameters[canonical(parameter.name)] = parameter
                code[index] = _variable_for(parameter)
            elif version > 1 and re.match(r"buffer\s+\w", statement):
                buffers.append(memory := _buffer(statement, len(buffers)))
                kind = f"{memory.element}*" if memory.length else f"Buffer<{memory.element}>"
                code[index] = f"__shared__ {kind} {memory.name};"
            elif (
                version > 1 and (found := _PASS.match(code[index])) and found["rest"][:1].isalpha()
            ):
                own, code[index] = _pass(found, index + 1, len(passes)), found["rest"]
                passes, last = (passes, own) if own.name == "filter" else ([*passes, own], last)
        except ValueError as error:
            raise ValueError(f"line {index + 1}: {error}") from None
    if not re.search(r"\bfilter\s*\(", "\n".join(code)):
        raise ValueError(f"line {len(lines)}: define float4 filter(Image image, int x, int y)")
    opening = re.match(r"\s*((?://[^\n]*\n)*)", text)
    help = " ".join(re.sub(r"(?m)^/+", "", opening[1] if opening else "").split())
    return Declaration(
        version, help, (*parameters.values(),), (*buffers,), (*passes, last), "\n".join(code)
    )


def check_name(name: str, earlier: dict[str, Parameter], taken: Container[str]) -> None:
    if name in taken or keyword.iskeyword(name) or canonical(name) in ("opacity", "enabled"):
        raise ValueError(f"the name {name} is reserved; choose another")
    if canonical(name) in earlier:
        raise ValueError(f"{name} is declared twice")
    if len(earlier) == MOST_PARAMETERS:
        raise ValueError(f"a filter has at most {MOST_PARAMETERS} parameters")


def _check_directive(statement: str) -> None:
    if re.match(r"#\s*include", statement):
        raise ValueError("a custom filter is one file; CUDA's own functions need no #include")
    version = re.match(r"#\s*define\s+CULENS_FILTER\s+(\S+)", statement)
    if version and version[1] not in map(str, _KINDS):
        raise ValueError(
            f"this culens reads up to version {VERSION}, "
            f"so version {version[1]:.20} needs a newer one"
        )


def _parameter(statement: str, comment: str, version: int) -> Parameter:
    found = _PARAMETER.fullmatch(statement)
    kind = found[1].replace("color", "colour") if found else ""
    if not found or kind not in _KINDS[version] or (found[3] is None) != (kind == "image"):
        *others, last = _KINDS[version]
        is_newer = kind in _KINDS[2] and kind not in _KINDS[version]
        hint = "; that kind needs #define CULENS_FILTER 2" if is_newer else ""
        raise ValueError(
            f"a parameter is a {', '.join(others)} or {last} on a line of its own: {_EXAMPLE}{hint}"
        )
    name, default = found[2], (found[3] or "").strip()
    if kind == "image":
        return Parameter("path", "", comment, name)
    if kind == "choice":
        listed, _, help = comment.partition(":")
        choices = tuple(each.strip() for each in re.split("[,|]", listed))
        is_named = all(re.fullmatch(_NAME, each, re.ASCII) for each in choices)
        if not is_named or len({*map(canonical, choices)}) < max(len(choices), 2):
            raise ValueError(f"{name} needs its choices in a comment, as in: // soft, hard: Help")
        parameter = Parameter("choice", "", help.strip(), name, choices=choices)
    elif kind in ("bool", "colour"):
        parameter = Parameter("bool" if kind == "bool" else "colour", None, comment, name)
    else:
        parameter, default = _number(kind, name, comment), re.sub(r"(?<=[\d.])[fF]$", "", default)
    return dataclasses.replace(parameter, default=parameter.checked(default))


def _number(kind: str, name: str, comment: str) -> Parameter:
    if not (described := _RANGE.fullmatch(comment)):
        raise ValueError(f"{name} needs its range in a comment, as in: {_EXAMPLE}")
    limit = _LIMITS[kind]
    widest = Parameter("int" if kind == "int" else "float", 0, "", name, -limit, limit)
    low, high = widest.checked(described[1]), widest.checked(described[2])
    if low >= high:
        raise ValueError(f"the range of {name} must end above its start")
    return Parameter(
        widest.kind, 0, (described[4] or "").strip(), name, low, high, unit=described[3]
    )


def _variable_for(parameter: Parameter) -> str:
    kind = _TYPES.get(parameter.kind, parameter.kind)
    if parameter.choices:
        listed = ", ".join(parameter.choices)
        kind = f"struct {parameter.name}_choices : Choice {{ enum {{ {listed} }}; }}"
    return f"__shared__ {kind} {parameter.name};"


def _buffer(statement: str, earlier: int) -> Memory:
    found = _BUFFER.fullmatch(statement)
    element = " ".join(found[1].split()).replace("unsigned int", "unsigned") if found else ""
    if not found or element not in ELEMENT_BYTES:
        raise ValueError(
            "a buffer is on a line of its own, as in `buffer float4 rows;` or "
            f"`buffer unsigned counts[256];`, and holds one of {', '.join(ELEMENT_BYTES)}"
        )
    if earlier == _MOST_BUFFERS or (found[3] and not 1 <= int(found[3]) <= _MOST_ELEMENTS):
        raise ValueError(
            f"there may be {_MOST_BUFFERS} buffers, of 1 to {_MOST_ELEMENTS:,} elements"
        )
    return Memory(found[2], element, int(found[3]) if found[3] else None)


def _pass(found: re.Match[str], line: int, earlier: int) -> Pass:
    sizes = {word: (int(x), int(y)) for word, x, y in re.findall(_SIZE, found["start"])}
    function = re.match(rf"(?:void\s+({_NAME})|float4\s+(filter))\s*\(", found["rest"], re.ASCII)
    if not function or function[1] == "filter" or (function[2] and "over" in sizes):
        raise ValueError(
            "a pass starts like `pass block(16, 16) void name(Image image, int x, int y)`, "
            "where block(…) and over(…) are optional; `filter` takes only block(…)"
        )
    width, height = sizes.get("block", (1, 1))
    if not 1 <= width * height <= _MOST_THREADS:
        raise ValueError(f"a block has 1 to {_MOST_THREADS} threads, not {width}×{height}")
    width, height = sizes.get("over", (1, 1))
    if earlier == _MOST_PASSES or not 1 <= width * height <= _MOST_ELEMENTS:
        raise ValueError(f"there may be {_MOST_PASSES} passes, over 1 to {_MOST_ELEMENTS:,} places")
    return Pass(function[1] or function[2], line, **sizes)
