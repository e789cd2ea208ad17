"""`culens apply`."""

import enum
import logging
import re
from pathlib import Path
from typing import Annotated

import typer

from culens.cli.options import EngineChoice, EngineOption, PresetOption, StepsOption, stack_from
from culens.cli.streams import DASH, streams_for
from culens.document.naming import Template
from culens.document.storage.linear_raw import LINEAR_RAW, only_filters, raw_of
from culens.errors import FileError, UsageError
from culens.files.options import ExportOptions
from culens.files.video_kinds import is_named_video
from culens.render.mask_images import file_image
from culens.stack import Stack, mask_files


class RawChoice(enum.StrEnum):
    LINEAR = "linear"


def apply(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files and folders, or - for standard input."),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE_OR_FOLDER",
            help="Where the results go, or - for standard output.",
        ),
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
        typer.Option(
            metavar="EXT", help="png, jpg, tif, webp, avif, jxl, bmp, gif, exr, or a video's."
        ),
    ] = None,
    depth: Annotated[
        int | None, typer.Option(metavar="8|16|32", help="Bits a sample; 32 is float.")
    ] = None,
    quality: Annotated[
        int | None, typer.Option(metavar="N", help="1 to 100, for lossy formats and videos.")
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
    recursive: Annotated[
        bool, typer.Option("--recursive", help="Take subfolders too, and mirror their tree.")
    ] = False,
    skip_existing: Annotated[
        bool, typer.Option("--skip-existing", help="Resume a run: leave the outputs that exist.")
    ] = False,
    videos: Annotated[bool, typer.Option("--videos", help="Take a folder's videos too.")] = False,
    codec: Annotated[
        str | None, typer.Option(metavar="NAME", help="h264, hevc, av1, vp9, prores or ffv1.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of a film, as 12.5 or 1:02:03.")
    ] = None,
    end: Annotated[
        str | None, typer.Option(metavar="TIME", help="Frames before this time.")
    ] = None,
    fps: Annotated[
        str | None, typer.Option(metavar="RATE", help="Frames a second, as 25 or 30000/1001.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each file.")
    ] = False,
) -> None:
    """Filter files and folders, without a window."""
    # Loaded here, so that the viewer and --help start without them.
    from culens.cli import batching
    from culens.cli.reporting import Reporter

    if overwrite and skip_existing:
        raise UsageError("--overwrite and --skip-existing contradict each other")
    if as_json and output == DASH:
        raise UsageError("--json and -o - would both write to standard output")
    options = ExportOptions(
        format=format,
        codec=codec,
        start=_seconds("--start", start),
        end=_seconds("--end", end),
        fps=_rate(fps),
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
    # The reports name damaged files, so the logger need not print them too.
    logging.getLogger("culens").addHandler(logging.NullHandler())
    with streams_for(*paths, output) as streams:
        reporter, inputs = Reporter(streams, as_json), streams.inputs(*paths)
        sources = batching.find_sources(inputs, recursive, videos, Path(output), reporter)
        sources = sources if rating is None else batching.rated(sources, rating, reporter)
        items = batching.items_of(inputs, sources, output, options, template, streams)
        if codec and items and not any(is_named_video(item.target) for item in items):
            raise UsageError("--codec is for videos, such as -o out.mp4")
        due = batching.without_existing(items, reporter) if skip_existing else items
        reports = batching.run(due, stack, edits, engine, options, reporter) if due else []
        written = [report.item.target for report in reports if report.is_written]
        if written and output == DASH:
            streams.give_output(written[0])
    reporter.say_losses(reports, is_named=template is not None)
    if len(items) > 1:
        reporter.say(f"wrote {len(written)} of {len(items)} files to {output}")
    for error in reporter.errors:
        reporter.say(error)
    if reporter.errors:
        raise typer.Exit(1)


def _seconds(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    if not (
        found := re.fullmatch(r"((?:\d{1,9}:){0,2})(\d{1,9}(?:[.,]\d*)?|\.\d+) ?s?", text.strip())
    ):
        raise UsageError(
            f"{option} takes seconds, as in 12.5, or a time such as 1:02:03, not {text!r:.40}"
        )
    parts = [found[2].replace(",", "."), *found[1].split(":")[-2::-1]]
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def _rate(text: str | None) -> float | None:
    try:
        above, _, below = (text or "").replace(",", ".").partition("/")
        return None if text is None else float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        raise UsageError(
            f"--fps takes a number such as 25 or 30000/1001, not {text!r:.40}"
        ) from None


def _check_mask_files(stack: Stack) -> None:
    """So that a missing or broken one is said once, before any work."""
    for number, step in enumerate(stack, 1):
        for name in mask_files(step) if step.enabled else ():
            try:
                file_image(name)
            except FileError as error:
                raise UsageError(f"step {number}: {step.filter.name}: {error}") from None
