"""The `culens` command."""

import sys

import typer

from culens.cli.apply import apply
from culens.cli.doctor import doctor
from culens.cli.filters import filters
from culens.errors import CulensError, UsageError

commands = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False)
commands.command()(apply)
commands.command()(filters)
commands.command()(doctor)


@commands.callback()
def _about() -> None:
    """An image viewer whose CUDA filters follow the slider at full resolution."""


def main() -> None:
    try:
        commands(prog_name="culens")
    except CulensError as error:
        print(f"culens: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
