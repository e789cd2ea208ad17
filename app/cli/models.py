"""`culens models`, which lists the learned models and downloads them."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from culens.cli.options import JsonOption

if TYPE_CHECKING:
    from culens.learned.models import Model


def models(
    download: Annotated[
        bool, typer.Option("--download", help="Fetch what is missing from Hugging Face.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the learned models, or download them. CULENS_MODELS names their folder."""
    from culens.learned.models import MODELS

    found = []
    for model in MODELS:
        if (state := model.state()) != "ready" and download:
            _download(model)
            state = "ready"
        found.append(vars(model) | {"state": state, "path": str(model.path)})
        if not as_json:
            remedy = "" if state == "ready" else "; culens models --download fetches it"
            print(f"{model.name} {model.purpose} ({model.megabytes} MB, {model.licence})")
            print(f"  {model.path} is {state}{remedy}")
    if as_json:
        print(json.dumps(found, indent=2))


def _download(model: "Model") -> None:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"Downloading {model.name}", total=model.byte_count)
        model.download(lambda count: bar.update(task, completed=count))
