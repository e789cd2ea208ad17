"""Reads a custom filter's text: its help, its parameters and its code."""

import keyword
import re
from collections.abc import Container
from dataclasses import dataclass

from culens.filters.framework.names import canonical
from culens.filters.framework.parameters import Parameter

VERSION = 1
MOST_PARAMETERS = 64
_LIMITS = {"float": 1e30, "int": 2**31 - 1}
_NUMBER = r"[-+−]?(?:\d+(?:\.\d+|\.(?!\.))?|\.\d+)(?:[eE][-+]?\d+)?"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_PARAMETER = re.compile(r"parameter\s+(float|int|bool)\s+([A-Za-z]\w*)\s*=([^;]+);", re.ASCII)
_RANGE = re.compile(rf"({_NUMBER})f?\s*(?:to|\.{{2,3}}|…)\s*({_NUMBER})f?\s*([^\s:]*)\s*(?::(.*))?")
_EXAMPLE = "parameter float amount = 4;  // 0 to 50 px: What it does."


class DeclarationError(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


@dataclass(frozen=True)
class Declaration:
    help: str
    parameters: tuple[Parameter, ...]
    code: str  # line for line, with each parameter as a variable that the kernel fills


def read_declaration(text: str, taken: Container[str]) -> Declaration:
    """`taken` holds the names that a parameter cannot have."""
    if "\0" in text:
        raise DeclarationError(1, "this is not plain text; save the file as UTF-8")
    lines = text.split("\n")
    code = _COMMENT.sub(lambda found: re.sub(r"\S", " ", found[0]), text).split("\n")
    parameters: dict[str, Parameter] = {}
    for index, statement in enumerate(map(str.strip, code)):
        try:
            _check_directive(statement)
            if re.match(r"parameter\s+\w", statement):
                parameter = _parameter(statement, lines[index].partition("//")[2].strip())
                _check_name(parameter.name, parameters, taken)
                parameters[canonical(parameter.name)] = parameter
                code[index] = f"__shared__ {parameter.kind} {parameter.name};"
        except ValueError as error:
            raise DeclarationError(index + 1, str(error)) from None
    if not re.search(r"\bfilter\s*\(", "\n".join(code)):
        raise DeclarationError(len(lines), "define float4 filter(Image image, int x, int y)")
    opening = re.match(r"\s*((?://[^\n]*\n)*)", text)
    words = re.sub(r"(?m)^/+", "", opening[1] if opening else "").split()
    return Declaration(" ".join(words), tuple(parameters.values()), "\n".join(code))


def _check_directive(statement: str) -> None:
    if re.match(r"#\s*include", statement):
        raise ValueError("a custom filter is one file; CUDA's own functions need no #include")
    version = re.match(r"#\s*define\s+CULENS_FILTER\s+(\S+)", statement)
    if version and version[1] != str(VERSION):
        raise ValueError(
            f"this culens reads version {VERSION}, so version {version[1]:.20} needs a newer one"
        )


def _check_name(name: str, earlier: dict[str, Parameter], taken: Container[str]) -> None:
    if name in taken or keyword.iskeyword(name) or canonical(name) in ("opacity", "enabled"):
        raise ValueError(f"the name {name} is reserved; choose another")
    if canonical(name) in earlier:
        raise ValueError(f"{name} is declared twice")
    if len(earlier) == MOST_PARAMETERS:
        raise ValueError(f"a filter has at most {MOST_PARAMETERS} parameters")


def _parameter(statement: str, comment: str) -> Parameter:
    if not (found := _PARAMETER.fullmatch(statement)):
        raise ValueError(f"a parameter is a float, int or bool on a line of its own: {_EXAMPLE}")
    kind, name, default = found[1], found[2], re.sub(r"(?<=[\d.])[fF]$", "", found[3].strip())
    if kind == "bool":
        return Parameter("bool", Parameter("bool", False, "", name).checked(default), comment, name)
    if not (described := _RANGE.fullmatch(comment)):
        raise ValueError(f"{name} needs its range in a comment, as in: {_EXAMPLE}")
    limit = _LIMITS[kind]
    widest = Parameter("int" if kind == "int" else "float", 0, "", name, -limit, limit)
    low, high = widest.checked(described[1]), widest.checked(described[2])
    if low >= high:
        raise ValueError(f"the range of {name} must end above its start")
    default = Parameter(widest.kind, 0, "", name, low, high).checked(default)
    help = (described[4] or "").strip()
    return Parameter(widest.kind, default, help, name, low, high, unit=described[3])
