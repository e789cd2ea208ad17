"""What the commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from culens.api.applying import EngineChoice
from culens.edit.edit import NO_EDIT, Edit, as_edit
from culens.filters.registry import all_filters
from culens.library.presets import load_preset


def takes(metavar: str, help: str) -> Any:
    """An option with a value."""
    return typer.Option(metavar=metavar, help=help)


def _filter_names(incomplete: str) -> list[str]:
    return [kind.name for kind in all_filters() if kind.name.startswith(incomplete)]


StepsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--filter",
        "-f",
        metavar="STEP",
        help="A step such as gaussian_blur:sigma=3. Repeat it to build a stack.",
        autocompletion=_filter_names,
    ),
]
PresetOption = Annotated[Path | None, takes("FILE", "A preset, to which each -f adds a step.")]
EngineOption = Annotated[
    EngineChoice, typer.Option(help="auto falls back to the CPU and says so; cuda fails instead.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON for programs.")]


def say(message: str) -> None:
    print(f"culens: {message}", file=sys.stderr)


def edit_from(preset: Path | None, steps: list[str] | None) -> Edit:
    edit = (load_preset(preset) if preset else NO_EDIT).with_added(as_edit(steps or ()).steps)
    for step in edit.steps:
        if step.enabled:
            step.filter.revision()  # a missing or broken LUT is said once, before any work
    return edit
