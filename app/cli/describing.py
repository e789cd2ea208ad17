"""`culens info`, `filters` and `doctor`, which describe a file, the filters and the machine."""

import dataclasses
import json
from typing import Annotated, Any

import typer

from culens.cli.options import JsonOption
from culens.filters.framework.filter import Filter
from culens.filters.registry import all_filters

_TITLES = {"gpu": "GPU", "nvrtc": "NVRTC", "gl_renderer": "GL renderer", "gl_version": "GL version"}
_NAMES = {"cuda": "cuda12 or cuda13"}


def info(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, or - for standard input.")],
    as_json: JsonOption = False,
) -> None:
    """Describe a file: its size, channels, depth, frames, layers, length and sound."""
    from culens.cli.info import describe

    describe(file, as_json)


def filters(as_json: JsonOption = False) -> None:
    """List the filters and their parameters."""
    if as_json:
        print(json.dumps([_described(kind) for kind in all_filters()], indent=2))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table("Filter", "Space", "Parameter", "Default", "Legal values", box=None)
    for column in table.columns[:3]:
        column.no_wrap = True
    menu = ""
    for kind in all_filters():
        if kind.menu != menu:
            table.add_row(Text((menu := kind.menu).upper(), "bold"))
        start = [kind.name, kind._space]
        rows = [
            [each.name, f"{each.text(each.default)} {each.unit}", each.legal]
            for each in kind.parameters
        ]
        for row in rows or [[]]:
            table.add_row(*map(Text, start + row))
            start = ["", ""]
    Console().print(table)


def _described(kind: type[Filter]) -> dict[str, Any]:
    parameters = [
        {
            "name": parameter.name,
            "type": parameter.kind,
            "default": parameter.default,
            "min": parameter.minimum,
            "max": parameter.maximum,
            "choices": parameter.choices or None,
            "unit": parameter.unit or None,
        }
        for parameter in kind.parameters
    ]
    return {"name": kind.name, "menu": kind.menu, "space": kind._space, "parameters": parameters}


def doctor(as_json: JsonOption = False) -> None:
    """Try a kernel and OpenGL, list the extras, and name the remedy for each failure."""
    from culens.ui.canvas.diagnosis import diagnose

    findings = dataclasses.asdict(diagnose())
    if as_json:
        print(json.dumps(findings, indent=2))
        return
    extras = findings["extras"]
    findings["extras"] = ", ".join(name for name in extras if extras[name])
    if missing := [_NAMES.get(name, name) for name in extras if not extras[name]]:
        findings["missing"] = (
            f'{", ".join(missing)}; add one as in: pip install ".[{missing[-1].split()[0]}]"'
        )
    for key, value in findings.items():
        if value or key not in ("reason", "remedy"):
            print(f"{_TITLES.get(key, key.title()):<13}{value or 'none'}")
