"""`culens` without a command: the viewer."""

import signal
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from culens.assets import SAMPLE
from culens.cli.options import EngineChoice, EngineOption, PresetOption, StepsOption, stack_from
from culens.document.session import Session


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"culens {metadata.version('culens')}")
        raise typer.Exit


def viewer(
    context: typer.Context,
    steps: StepsOption = None,
    preset: PresetOption = None,
    engine: EngineOption = EngineChoice.AUTO,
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
    session = Session(engine, stack_from(preset, steps))
    try:
        started = session.start_engine()
        if context.args:
            session.browser.open([Path(name) for name in context.args])
        else:
            session.browser.open_alone(SAMPLE)

        # The file decodes and CUDA starts while Qt loads.
        from culens.ui.application import application
        from culens.ui.collector import collecting_on_this_thread
        from culens.ui.window import Window

        if engine is EngineChoice.CUDA:
            started.result()
        running = application()
        window = Window(session)
        window.show()
        # Qt's loop keeps Python from seeing Ctrl+C. Edits are saved as they are made.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        with collecting_on_this_thread():
            running.exec()
    finally:
        session.close()
