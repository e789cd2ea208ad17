"""The `culens` command."""

import sys
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from culens.cli.apply import apply
from culens.cli.doctor import doctor
from culens.cli.filters import filters
from culens.cli.viewer import viewer
from culens.errors import CulensError, UsageError


class _ViewerOrCommand(TyperGroup):
    """Unless the first word is a command, all words are the viewer's options and paths."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] in self.commands:
            return super().parse_args(ctx, args)
        ctx.allow_interspersed_args = True
        return TyperCommand.parse_args(self, ctx, args)


commands = typer.Typer(
    cls=_ViewerOrCommand,
    subcommand_metavar="[PATH]...\n   or: culens COMMAND [ARGS]...",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
commands.callback(invoke_without_command=True)(viewer)
commands.command()(apply)
commands.command()(filters)
commands.command()(doctor)


def main() -> None:
    try:
        commands(prog_name="culens")
    except CulensError as error:
        print(f"culens: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
