"""The interface that the manual shows, a fact a line. Run it to add facts to interface.txt."""

import inspect
import re
from pathlib import Path

import typer.main
from PySide6.QtCore import Signal

import culens
import culens.interop
import culens.qt
from culens.api.comparing import Comparison
from culens.cli.commands import commands
from culens.filters.registry import built_in_filters
from culens.ui.handle import Handle

PINNED = Path(__file__).with_suffix(".txt")
_PAGES = set((Path(__file__).parents[2] / "docs").glob("*.md"))
_MANUAL = "\n".join(page.read_text("utf-8") for page in _PAGES if page.stem != "architecture")
# Code blocks and spans, since many a name is also an ordinary word.
_CODE = "\n".join(re.findall(r"```.*?```|`[^`]+`", _MANUAL, re.DOTALL))


def _is_shown(name, after=""):
    return re.search(rf"{after}(?<![\w-]){re.escape(name)}(?![\w-])", _CODE)


def facts():
    for module in culens, culens.interop, culens.qt:
        for name in module.__all__:
            if _is_shown(name):
                yield from _of_object(f"{module.__name__}.{name}", getattr(module, name))
    yield from _of_object("show's handle", Handle)
    yield from _of_object("compare's result", Comparison)
    for kind in built_in_filters():
        yield f"filter {kind.name} is culens.filters.{kind.__name__}"
        for each in kind.parameters:
            start = f"filter {kind.name}:{each.name}"
            legal = each.kind if each.choices else each.legal
            yield f"{start} = {each.text(each.default)!r}, {legal}"
            yield from (f"{start} may be {choice}" for choice in each.choices)
    group = typer.main.get_command(commands)
    for name, command in {"": group, **group.commands}.items():
        yield f"command culens {name}".strip()
        flags = [flag for option in command.params for flag in option.opts if flag[0] == "-"]
        for flag in filter(_is_shown, flags):
            yield " ".join(f"command culens {name} {flag}".split())


def _of_object(name, value):
    yield name
    is_made_by_users = value not in (
        Handle,
        Comparison,
        culens.interop.MappedArray,
        culens.CulensError,
    )
    if inspect.isfunction(value) or (inspect.isclass(value) and is_made_by_users):
        for index, each in enumerate(inspect.signature(value).parameters.values()):
            place = "keyword" if each.kind is each.KEYWORD_ONLY else index
            # The name of a positional parameter counts only where a signature shows it.
            call = "" if place == "keyword" else rf"{value.__name__}\([^)]*"
            if _is_shown(each.name, after=call):
                yield f"{name}({place}: {each.replace(annotation=each.empty)})"
    bases = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("culens")]
    for member, inner in {k: v for base in reversed(bases) for k, v in vars(base).items()}.items():
        inner = getattr(value, member) if isinstance(inner, classmethod) else inner
        is_code = inspect.isroutine(inner) or isinstance(inner, property | Signal)
        if is_code and not member.startswith("_") and _is_shown(member):
            yield from _of_object(f"{name}.{member}", getattr(inner, "__func__", inner))


if __name__ == "__main__":
    with PINNED.open("a+", encoding="utf-8") as file:
        file.seek(0)
        known = file.read().splitlines()
        file.writelines(f"{fact}\n" for fact in facts() if fact not in known)
