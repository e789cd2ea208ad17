"""`culens apply`."""

import logging
import time
from functools import partial
from typing import Annotated

import typer

from culens.cli.options import EngineOption, PresetOption, StepsOption, edit_from, takes
from culens.cli.streams import DASH, streams_for
from culens.edit.edit import Edit
from culens.edit.source import as_settings
from culens.engine.choice import start_engine
from culens.files.options import ExportOptions, rate_in, seconds_in
from culens.model.errors import UsageError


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
    version: Annotated[
        str | None, takes("NAME", "Start from each image's saved version of that name.")
    ] = None,
    all_versions: Annotated[
        bool, typer.Option("--all-versions", help="Like --edits, and a file for each version too.")
    ] = False,
    raw: Annotated[
        str | None, takes("SETTINGS", "For raw files: linear, temperature=5500, or several.")
    ] = None,
    engine: EngineOption = "auto",
    format: Annotated[
        str | None, takes("EXT", "png, jpg, tif, webp, avif, jxl, bmp, gif, exr, or a video's.")
    ] = None,
    depth: Annotated[int | None, takes("8|16|32", "Bits a sample; 32 and EXR are float.")] = None,
    quality: Annotated[int | None, takes("N", "1 to 100, for lossy formats and videos.")] = None,
    frame: Annotated[int | None, takes("N", "Only this page or frame, counted from 0.")] = None,
    layer: Annotated[str | None, takes("NAME", "Only this layer, part or named array.")] = None,
    srgb: Annotated[bool, typer.Option("--srgb", help="Convert to sRGB; tone map HDR.")] = False,
    strip: Annotated[bool, typer.Option("--strip", help="Drop the metadata.")] = False,
    strip_location: Annotated[
        bool, typer.Option("--strip-location", help="Drop the position, and keep other metadata.")
    ] = False,
    rating: Annotated[
        int | None, typer.Option(metavar="N", min=-1, max=5, help="Only files rated N or more.")
    ] = None,
    long_edge: Annotated[
        int | None, takes("N", "Shrink to fit, in linear light. Never enlarge.")
    ] = None,
    watermark: Annotated[str | None, takes("FILE", "A logo, small at the bottom right.")] = None,
    caption: Annotated[
        str | None, takes("TEMPLATE", "A line on the picture: {stem}, {camera}, {aperture}…")
    ] = None,
    font: Annotated[str | None, takes("FILE", "The caption's font.")] = None,
    border: Annotated[float | None, takes("SHARE", "A frame, as a share of the long edge.")] = None,
    border_colour: Annotated[str, takes("COLOUR", "A name, or like #f0e8d8.")] = "white",
    pad_to: Annotated[str | None, takes("RATIO", "Widen the frame to a ratio such as 4:5.")] = None,
    copyright: Annotated[str | None, takes("TEXT", "Written into EXIF and XMP.")] = None,
    creator: Annotated[str | None, takes("TEXT", "Written into EXIF and XMP.")] = None,
    profile: Annotated[
        str | None, takes("NAME_OR_FILE", "srgb, display-p3, adobe-rgb, prophoto or an ICC file.")
    ] = None,
    sharpen: Annotated[bool, typer.Option("--sharpen", help="For the output's size.")] = False,
    hdr: Annotated[
        bool | None,
        typer.Option("--hdr/--no-hdr", help="Write Ultra HDR JPEG or PQ AVIF, or drop a gain map."),
    ] = None,
    name: Annotated[
        str | None, takes("TEMPLATE", "With {stem}, {number} and {date}: trip_{number:03}.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing files.")] = False,
    recursive: Annotated[
        bool, typer.Option("--recursive", help="Take subfolders too, and mirror their tree.")
    ] = False,
    skip_existing: Annotated[
        bool, typer.Option("--skip-existing", help="Resume a run: leave the outputs that exist.")
    ] = False,
    videos: Annotated[bool, typer.Option("--videos", help="Take a folder's videos too.")] = False,
    codec: Annotated[str | None, takes("NAME", "h264, hevc, av1, vp9, prores or ffv1.")] = None,
    start: Annotated[str | None, takes("TIME", "Of a film, as 12.5 or 1:02:03.")] = None,
    end: Annotated[str | None, takes("TIME", "Frames before this time.")] = None,
    fps: Annotated[str | None, takes("RATE", "Frames a second, as 25 or 30000/1001.")] = None,
    speed: Annotated[float | None, takes("FACTOR", "0.5 is slow motion at half the speed.")] = None,
    interpolate: Annotated[
        bool | None,
        typer.Option(help="Make new frames along the motion, as --speed does by default."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each file.")
    ] = False,
) -> None:
    """Filter files and folders, without a window."""
    started = time.time()
    # Loaded here, so that the viewer and --help start without them.
    from culens.cli import batching
    from culens.exporting.request import Request

    if not output:
        raise UsageError("-o needs a file, a folder, or - for standard output")
    if as_json and output == DASH:
        raise UsageError("--json and -o - would both write to standard output")
    if all_versions and output == DASH:
        raise UsageError("-o - writes one file; pick a version with --version")
    options = ExportOptions(
        format=format,
        codec=codec,
        start=seconds_in("--start", start),
        end=seconds_in("--end", end),
        fps=rate_in(fps),
        speed=speed,
        interpolate=interpolate,
        depth=depth,
        quality=quality,
        srgb=srgb,
        strip=strip,
        strip_location=strip_location,
        long_edge=long_edge,
        watermark=watermark,
        caption=caption,
        font=font,
        border=border,
        border_colour=border_colour,
        pad_to=pad_to,
        copyright=copyright,
        creator=creator,
        profile=profile,
        sharpen=sharpen,
        hdr=hdr,
        overwrite=overwrite,
        skip_existing=skip_existing,
        frame=frame,
        layer=layer,
    )
    request = Request(
        options=options,
        shared=edit_from(preset, None) + Edit(source=as_settings(raw)),
        added=edit_from(None, steps).steps,
        started=started,
        name=name,
        rating=rating,
        edits=edits,
        version=version,
        all_versions=all_versions,
        recursive=recursive,
        videos=videos,
    )
    # The reports name damaged files, so the logger need not print them too.
    logging.getLogger("culens").addHandler(logging.NullHandler())
    with streams_for(*paths, output) as streams:
        reporter, inputs = batching.Reporter(streams, as_json), streams.inputs(*paths)
        piped = partial(
            batching.piped_items,
            inputs,
            options=options,
            is_named=name is not None,
            streams=streams,
        )
        items_of, reports = piped if output == DASH else None, []
        items = request.plan(inputs, output, reporter.fail, reporter.skip, items_of)
        if request.found and not (items or reporter.errors):
            wishes = [f"has a version {version!r}"] if version else []
            wishes += [] if rating is None else [f"is rated {rating} or more"]
            reporter.say(f"no file {' that '.join(wishes)}")
        if items:
            batching.tune_process(len(items))
            chosen = start_engine(engine)
            if engine == "cuda" and not items[0].target.parent.exists():
                chosen.result()  # a missing card must leave no new folder behind
            with reporter.showing(chosen, len(items)):
                reports = request.run(
                    chosen, items, on_report=reporter.note, on_frame=reporter.note_frame
                )
    reporter.say_losses(reports, is_named=name is not None)
    if len(items) > 1:
        written = sum(report.is_written for report in reports)
        reporter.say(f"wrote {written} of {len(items)} files to {output}")
    for error in reporter.errors:
        reporter.say(error)
    if reporter.errors:
        raise typer.Exit(1)
