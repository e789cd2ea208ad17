"""`culens apply`."""

import logging
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from culens.cli.options import EngineChoice, EngineOption, PresetOption, StepsOption, stack_from
from culens.cli.tuning import tune_for_batch
from culens.document.batch_plan import Job, plan_folder
from culens.errors import FileError, UsageError
from culens.files.folders import images_in
from culens.files.options import ExportOptions
from culens.files.reading import SUFFIXES
from culens.stack import Stack

if TYPE_CHECKING:
    from culens.document.batch import Outcome

_MOST_NAMES = 3


def apply(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", readable=False, help="Files and folders.")
    ],
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="FILE_OR_FOLDER", help="Where the results go."),
    ],
    steps: StepsOption = None,
    preset: PresetOption = None,
    edits: Annotated[
        bool, typer.Option("--edits", help="Start from each image's saved edits.")
    ] = False,
    engine: EngineOption = EngineChoice.AUTO,
    format: Annotated[
        str | None,
        typer.Option(metavar="EXT", help="png, jpg, tif, webp, avif, jxl, bmp, gif or exr."),
    ] = None,
    depth: Annotated[
        int | None, typer.Option(metavar="8|16|32", help="Bits a sample; 32 is float.")
    ] = None,
    quality: Annotated[
        int | None, typer.Option(metavar="N", help="1 to 100, for JPEG, WebP, AVIF and JPEG XL.")
    ] = None,
    frame: Annotated[
        int | None, typer.Option(metavar="N", help="Only this page or frame, counted from 0.")
    ] = None,
    srgb: Annotated[bool, typer.Option("--srgb", help="Convert the colours to sRGB.")] = False,
    strip: Annotated[bool, typer.Option("--strip", help="Drop the metadata.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing files.")] = False,
) -> None:
    """Filter files and folders, without a window."""
    options = ExportOptions(
        format=format,
        depth=depth,
        quality=quality,
        srgb=srgb,
        strip=strip,
        overwrite=overwrite,
        frame=frame,
    )
    stack = stack_from(preset, steps)
    sources, errors = _sources(paths)
    jobs = _jobs(paths, sources, output, options)
    outcomes = _run(jobs, stack, edits, engine, options) if jobs else []
    _say_losses(outcomes)
    errors += [outcome.error for outcome in outcomes if outcome.error]
    if len(jobs) > 1:
        written = sum(outcome.is_written for outcome in outcomes)
        _say(f"wrote {written} of {len(jobs)} files to {output}")
    for error in errors:
        _say(error)
    if errors:
        raise typer.Exit(1)


def _sources(paths: list[Path]) -> tuple[list[Path], list[str]]:
    sources, errors = [], []
    for path in paths:
        try:
            found = images_in(path) if os.path.isdir(path) else [path]  # noqa: PTH112, never raises
            sources += found
            errors += [] if found else [f"the folder {path} holds no images"]
        except FileError as error:
            errors.append(str(error))
    return sources, errors


def _jobs(paths: list[Path], sources: list[Path], output: str, options: ExportOptions) -> list[Job]:
    if output in ("", "-"):
        raise UsageError("-o needs a file or a folder; culens does not write to standard output")
    target = Path(output)
    if not output.endswith(("/", os.sep)) and not os.path.isdir(target):  # noqa: PTH112
        if len(paths) == 1 and sources == paths and target.suffix:
            options.format_for(target)
            return [Job(sources[0], target)]
        if target.suffix.lower() in SUFFIXES and sources:
            raise UsageError(f"a folder or several files need a folder after -o, not {output}")
    if options.format:
        options.format_for(Path())  # a wrong call is said once, not for every file
    return plan_folder(sources, target, options.format)


def _run(
    jobs: list[Job], stack: Stack, edits: bool, choice: str, options: ExportOptions
) -> "list[Outcome]":
    # Loaded here, so that the viewer and --help start without them.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from culens.document.batch import UNEDITED, run_batch
    from culens.document.edits import load_edits
    from culens.engine.choice import open_engine

    tune_for_batch(len(jobs))
    engine, noticed = open_engine(choice), False
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    task = progress.add_task("Filtering", total=len(jobs))

    def report(outcome: "Outcome") -> None:
        nonlocal noticed
        progress.advance(task)
        # Only with a result, so that a lone failure stays one line.
        if engine.notice and not noticed and not outcome.error:
            noticed = True
            _say(engine.notice)

    unedited: set[Path] = set()

    def stack_for(source: Path) -> Stack:
        if not (saved := load_edits(source)):
            unedited.add(source)
        return saved

    # The outcomes tell of damaged files, with the others' messages.
    logging.getLogger("culens").addHandler(logging.NullHandler())
    try:
        with progress:
            outcomes = run_batch(
                engine, jobs, stack_for if edits else None, options, shared=stack, report=report
            )
    except KeyboardInterrupt:
        _say("interrupted; every file that was written is complete")
        raise typer.Exit(130) from None
    # Edits belong to a path, so an image that was moved would otherwise pass as done.
    written = (outcome.job.source for outcome in outcomes if outcome.is_written)
    if names := [source.name for source in written if source in unedited]:
        _say(f"{_listed(names)}: {UNEDITED}")
    return outcomes


def _say_losses(outcomes: "list[Outcome]") -> None:
    targets = defaultdict(list)
    for outcome in outcomes:
        job = outcome.job
        if len(outcomes) > 1 and not outcome.error and job.target.stem != job.source.stem:
            _say(f"{job.source} became {job.target}, because another input has its name")
        if outcome.warning:
            _say(f"{job.source}: {outcome.warning}")
        for loss in filter(None, (*outcome.losses, outcome.left_alone)):
            targets[loss].append(job.target.name)
    for loss, names in targets.items():
        _say(f"{_listed(names)}: {loss}")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _say(message: str) -> None:
    print(f"culens: {message}", file=sys.stderr)
