"""The options and commands of `culens`."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from culens.cli.apply import apply
from culens.cli.compare import compare
from culens.cli.describing import doctor, filters, info
from culens.cli.merge import merge
from culens.cli.models import models
from culens.cli.options import EngineOption, PresetOption, StepsOption, edit_from
from culens.cli.viewer import view
from culens.model.errors import UsageError

_TEV_PORT = 14158


class _ViewerOrCommand(TyperGroup):
    """Unless the first word is a command, all words are the viewer's options and paths."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] in self.commands:
            return super().parse_args(ctx, args)
        if "--listen" in args:  # its value is optional, which Typer cannot say
            after = args.index("--listen") + 1
            if not re.fullmatch(r"-?[0-9]+", "".join(args[after : after + 1])):
                args = [*args[:after], str(_TEV_PORT), *args[after:]]
        ctx.allow_interspersed_args = True
        return TyperCommand.parse_args(self, ctx, args)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"culens {metadata.version('culens')}")
        raise typer.Exit


def _viewer(
    context: typer.Context,
    steps: StepsOption = None,
    preset: PresetOption = None,
    engine: EngineOption = "auto",
    camera: Annotated[
        bool, typer.Option("--camera", help="Filter a live camera. Its number may follow.")
    ] = False,
    listen: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            metavar="[PORT]",
            help=f"Show what programs on this computer send, as tev does. The port is {_TEV_PORT}.",
        ),
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """An image viewer whose CUDA filters follow the slider at full resolution.

    Opens the files and folders that are named, or else a sample image.
    """
    if context.invoked_subcommand:
        return
    if camera and not re.fullmatch(r"\d{0,3}", number := " ".join(context.args)):
        raise UsageError(f"--camera takes a camera's number, such as 1, not {number!r:.80}")
    edit = edit_from(preset, steps)
    view(context.args, edit, engine, camera=int(number or 0) if camera else None, port=listen)


commands = typer.Typer(
    cls=_ViewerOrCommand,
    subcommand_metavar="[PATH]...\n   or: culens COMMAND [ARGS]...",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
commands.callback(invoke_without_command=True)(_viewer)
for command in apply, merge, compare, info, filters, models, doctor:
    commands.command()(command)
