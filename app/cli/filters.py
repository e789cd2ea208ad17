"""`culens filters`."""

import json
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from culens.cli.options import JsonOption
from culens.filters.framework.filter import Filter
from culens.filters.registry import all_filters


def filters(as_json: JsonOption = False) -> None:
    """List the filters and their parameters."""
    if as_json:
        print(json.dumps([_described(kind) for kind in all_filters()], indent=2))
        return
    table = Table("Filter", "Space", "Parameter", "Default", "Legal values", box=None)
    for column in table.columns[:3]:
        column.no_wrap = True
    menu = ""
    for kind in all_filters():
        if kind.menu != menu:
            table.add_row(Text((menu := kind.menu).upper(), "bold"))
        start = [kind.name, kind._space]
        rows = [
            [
                parameter.name,
                f"{parameter.text(parameter.default)} {parameter.unit}",
                parameter.legal,
            ]
            for parameter in kind.parameters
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
