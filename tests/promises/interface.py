"""Lists the public interface, a fact a line. Run it to add new facts to interface.txt."""

import inspect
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


def facts():
    for module in culens, culens.interop, culens.qt:
        for name in module.__all__:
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
        yield from (" ".join(f"command culens {name} {flag}".split()) for flag in flags)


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
            if each.name != "self" and not each.name.startswith("_"):
                place = "keyword" if each.kind is each.KEYWORD_ONLY else index
                yield f"{name}({place}: {each.replace(annotation=each.empty)})"
    bases = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("culens")]
    for member, inner in {k: v for base in reversed(bases) for k, v in vars(base).items()}.items():
        inner = getattr(value, member) if isinstance(inner, classmethod) else inner
        is_code = inspect.isroutine(inner) or isinstance(inner, property | Signal)
        if is_code and not member.startswith("_"):
            yield from _of_object(f"{name}.{member}", getattr(inner, "__func__", inner))


if __name__ == "__main__":
    with PINNED.open("a+", encoding="utf-8") as file:
        file.seek(0)
        known = file.read().splitlines()
        file.writelines(f"{fact}\n" for fact in facts() if fact not in known)
