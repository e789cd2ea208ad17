"""`culens apply`."""

import enum
import logging
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import cv2
import typer

from culens import heap
from culens.cli.options import (
    EngineChoice,
    EngineOption,
    PresetOption,
    StepsOption,
    say,
    stack_from,
)
from culens.document.batch_items import BatchItem, items_for, named_items
from culens.document.naming import Template
from culens.document.storage.linear_raw import LINEAR_RAW, only_filters, raw_of
from culens.errors import FileError, UsageError
from culens.files.folders import images_in
from culens.files.options import ExportOptions
from culens.files.reading import SUFFIXES
from culens.files.sidecars import rating_of
from culens.files.stamps import stamp_of
from culens.render.mask_images import file_image
from culens.stack import Stack, mask_files

if TYPE_CHECKING:
    from culens.document.batch import ItemReport

_MOST_NAMES = 3
_KEPT_HEAP_BYTES = 256 * 2**20


class RawChoice(enum.StrEnum):
    LINEAR = "linear"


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
    raw: Annotated[
        RawChoice | None, typer.Option(help="Read camera raw files as unclipped linear light.")
    ] = None,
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
    layer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this layer or part of an EXR file.")
    ] = None,
    srgb: Annotated[bool, typer.Option("--srgb", help="Convert the colours to sRGB.")] = False,
    strip: Annotated[bool, typer.Option("--strip", help="Drop the metadata.")] = False,
    strip_location: Annotated[
        bool, typer.Option("--strip-location", help="Drop the position, and keep other metadata.")
    ] = False,
    rating: Annotated[
        int | None, typer.Option(metavar="N", min=-1, max=5, help="Only files rated N or more.")
    ] = None,
    long_edge: Annotated[
        int | None, typer.Option(metavar="N", help="Shrink to fit, in linear light. Never enlarge.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            metavar="TEMPLATE", help="With {stem}, {number} and {date}: trip_{number:03}."
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing files.")] = False,
) -> None:
    """Filter files and folders, without a window."""
    options = ExportOptions(
        format=format,
        depth=depth,
        quality=quality,
        srgb=srgb,
        strip=strip,
        strip_location=strip_location,
        long_edge=long_edge,
        overwrite=overwrite,
        frame=frame,
        layer=layer,
    )
    stack = stack_from(preset, steps)
    # It goes last, so that messages number the steps as they were given.
    stack = only_filters(stack) + ((LINEAR_RAW,) if raw or raw_of(stack) else ())
    _check_mask_files(stack)
    template = None if name is None else Template(name)
    sources, errors = _sources(paths)
    if rating is not None:
        sources = _rated(sources, rating, errors)
    items = _items(paths, sources, output, options, template)
    reports = _run(items, stack, edits, engine, options) if items else []
    _say_losses(reports, is_named=template is not None)
    errors += [report.error for report in reports if report.error]
    if len(items) > 1:
        written = sum(report.is_written for report in reports)
        say(f"wrote {written} of {len(items)} files to {output}")
    for error in errors:
        say(error)
    if errors:
        raise typer.Exit(1)


def _check_mask_files(stack: Stack) -> None:
    """So that a missing or broken one is said once, before any work."""
    for number, step in enumerate(stack, 1):
        for name in mask_files(step) if step.enabled else ():
            try:
                file_image(name)
            except FileError as error:
                raise UsageError(f"step {number}: {step.filter.name}: {error}") from None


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


def _rated(sources: list[Path], least: int, errors: list[str]) -> list[Path]:
    """A missing file stays, so that it is reported."""
    kept = []
    for source in sources:
        try:
            kept += [source] * (not stamp_of(source) or rating_of(source) >= least)
        except FileError as error:
            errors.append(f"{source} is left out: {error}")
    if sources and not kept:
        say(f"no file is rated {least} or more")
    return kept


def _items(
    paths: list[Path],
    sources: list[Path],
    output: str,
    options: ExportOptions,
    template: Template | None,
) -> list[BatchItem]:
    if output in ("", "-"):
        raise UsageError("-o needs a file or a folder; culens does not write to standard output")
    target = Path(output)
    if not output.endswith(("/", os.sep)) and not os.path.isdir(target):  # noqa: PTH112
        if template and target.suffix.lower() in SUFFIXES:
            raise UsageError(f"--name needs a folder after -o, not {output}")
        if len(paths) == 1 and sources == paths and target.suffix and not template:
            options.format_for(target)
            return [BatchItem(sources[0], target)]
        if target.suffix.lower() in SUFFIXES and sources:
            raise UsageError(f"a folder or several files need a folder after -o, not {output}")
    if options.format:
        options.format_for(Path())  # reports a wrong depth once, not for every file
    if template:
        return named_items(sources, target, options.format, template)
    return items_for(sources, target, options.format)


def _run(
    items: list[BatchItem], stack: Stack, edits: bool, choice: str, options: ExportOptions
) -> "list[ItemReport]":
    # Loaded here, so that the viewer and --help start without them.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from culens.document.batch import UNEDITED, run_batch
    from culens.document.storage.edits import load_edits
    from culens.engine.choice import open_engine

    # These settings hold for the whole process, so `run_batch` must not make them.
    if len(items) > cv2.getNumberOfCPUs():
        # The files keep every core busy, so OpenCV's own threads would only get in their way.
        cv2.setNumThreads(0)
        heap.keep_freed(_KEPT_HEAP_BYTES)
    engine, noticed = open_engine(choice), False
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    task = progress.add_task("Filtering", total=len(items))

    def on_report(report: "ItemReport") -> None:
        nonlocal noticed
        progress.advance(task)
        # The engine's notice waits for a success, so that a lone failure prints one line.
        if engine.notice and not noticed and not report.error:
            noticed = True
            say(engine.notice)

    unedited: set[Path] = set()

    def stack_for(source: Path) -> Stack:
        if not (saved := load_edits(source)):
            unedited.add(source)
        return saved

    # The reports name damaged files, so the logger need not print them too.
    logging.getLogger("culens").addHandler(logging.NullHandler())
    try:
        with progress:
            reports = run_batch(
                engine,
                items,
                stack_for if edits else None,
                options,
                shared=stack,
                on_report=on_report,
            )
    except KeyboardInterrupt:
        say("interrupted; every file that was written is complete")
        raise typer.Exit(130) from None
    # An image whose edit was not found would otherwise pass as done.
    written = (report.item.source for report in reports if report.is_written)
    if names := [source.name for source in written if source in unedited]:
        say(f"{_listed(names)}: {UNEDITED}")
    return reports


def _say_losses(reports: "list[ItemReport]", is_named: bool) -> None:
    targets = defaultdict(list)
    for report in reports:
        item = report.item
        is_numbered = item.target.stem != item.source.stem and not is_named
        if len(reports) > 1 and not report.error and is_numbered:
            say(f"{item.source} became {item.target}, because another input has its name")
        if report.warning:
            say(f"{item.source}: {report.warning}")
        for loss in filter(None, (*report.losses, report.left_alone)):
            targets[loss].append(item.target.name)
    for loss, names in targets.items():
        say(f"{_listed(names)}: {loss}")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
