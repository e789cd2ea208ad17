"""Which files `culens apply` takes, where each goes, and the run over them."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import typer

from culens import heap
from culens.cli.reporting import Reporter
from culens.cli.streams import DASH, Streams
from culens.document.batch import UNEDITED, ItemReport, run_batch
from culens.document.batch_items import BatchItem, is_video_format, items_for, named_items
from culens.document.naming import Template
from culens.document.storage.edits import load_edits
from culens.engine.choice import open_engine
from culens.errors import FileError, UsageError
from culens.files import sequences, video_kinds
from culens.files.folders import images_in, sequence_named, subfolders_of
from culens.files.formats import AVIF, GIF, WEBP
from culens.files.options import ExportOptions
from culens.files.reading import SUFFIXES, read
from culens.files.sidecars import rating_of
from culens.files.stamps import is_same_file, stamp_of
from culens.stack import Stack

Sources = list[tuple[Path, Path]]  # each file, and its subfolder of the output
_KEPT_HEAP_BYTES = 256 * 2**20
_EXISTS = "Skipped, because it exists."


def find_sources(
    paths: list[Path], recursive: bool, videos: bool, output: Path, reporter: Reporter
) -> Sources:
    sources: Sources = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112, never raises
            try:
                sources += [(file, Path()) for file in sequence_named(path) or [path]]
            except FileError as error:
                reporter.fail(path, str(error))
            continue
        folders, before = [path], len(sources) + len(reporter.errors)
        while folders:
            folder = folders.pop()
            try:
                sources += [(file, folder.relative_to(path)) for file in images_in(folder, videos)]
                # An output folder inside the input would feed each run the last one's results.
                inner = subfolders_of(folder) if recursive else []
                folders += [each for each in reversed(inner) if not is_same_file(each, output)]
            except FileError as error:
                reporter.fail(folder, str(error))
        if len(sources) + len(reporter.errors) == before:
            reporter.fail(path, f"the folder {path} holds no images")
    return sources


def rated(sources: Sources, least: int, reporter: Reporter) -> Sources:
    """A missing file stays, so that it is reported."""
    kept = []
    for source, subfolder in sources:
        try:
            if not stamp_of(source) or rating_of(source) >= least:
                kept.append((source, subfolder))
            else:
                reporter.record(source, None, "skipped", [f"It is rated below {least}."])
        except FileError as error:
            reporter.fail(source, f"{source} is left out: {error}")
    if sources and not kept:
        reporter.say(f"no file is rated {least} or more")
    return kept


def items_of(
    paths: list[Path],
    sources: Sources,
    output: str,
    options: ExportOptions,
    template: Template | None,
    streams: Streams,
) -> list[BatchItem]:
    files, target = [source for source, _ in sources], Path(output)
    is_one_file = len(paths) == 1 and files == paths
    if not output:
        raise UsageError("-o needs a file, a folder, or - for standard output")
    if output == DASH:
        if template or (files and not is_one_file):
            raise UsageError("-o - writes one file, so it takes one input file and no --name")
        items = [_for_video(each, options) for each in items_for(files, target, options.format)]
        if any(sequences.is_pattern(each.target) for each in items):
            raise UsageError("-o - writes one file; pick a video's frame with --frame")
        return [BatchItem(e.source, streams.output_for(e.target.suffix)) for e in items]
    if not output.endswith(("/", os.sep)) and not os.path.isdir(target):  # noqa: PTH112
        if template and target.suffix.lower() in SUFFIXES:
            raise UsageError(f"--name needs a folder after -o, not {output}")
        if files and not template and (item := _film_item(paths, files, target, options)):
            return [item]
        if is_one_file and target.suffix and not template:
            options.format_for(target)
            return [BatchItem(files[0], target)]
        if target.suffix.lower() in SUFFIXES and files:
            raise UsageError(f"a folder or several files need a folder after -o, not {output}")
    if options.format and not is_video_format(options.format):
        options.format_for(Path())  # reports a wrong depth once, not for every file
    return [
        _for_video(item, options) for item in _mirrored(sources, target, options.format, template)
    ]


def _film_item(
    paths: list[Path], files: list[Path], target: Path, options: ExportOptions
) -> BatchItem | None:
    """Where one film is made of the inputs."""
    is_one_video = len(files) == 1 and video_kinds.is_video(files[0])
    if video_kinds.is_named_video(target):
        video_kinds.container_for(target, options.codec)
        if options.frame is not None:
            raise UsageError("--frame picks a still picture; --start and --end cut a video")
        if len(files) > 1 and any(map(video_kinds.is_named_video, files)):
            raise UsageError(f"several videos need a folder after -o, not {target}")
        is_still = files == paths and len(files) == 1 and not is_one_video and stamp_of(files[0])
        if is_still and read(files[0])._metadata.frame_count == 1:
            files = sequences.numbered_like(files[0], images_in(files[0].parent)) or files
        return BatchItem(files[0], target, tuple(files))
    is_pattern = len(paths) == 1 and files != paths and sequences.is_pattern(paths[0])
    if not target.suffix or options.frame is not None or not (is_one_video or is_pattern):
        return None
    if not sequences.is_pattern(target) and options.format_for(target) not in (GIF, WEBP, AVIF):
        raise UsageError(
            f"{target} holds one picture; name the frames as in {target.stem}.%04d{target.suffix}, "
            "or pick one with --frame"
        )
    return BatchItem(files[0], target, tuple(files))


def _for_video(item: BatchItem, options: ExportOptions) -> BatchItem:
    """In a folder, a video keeps its kind, or else becomes numbered files."""
    target = item.target
    if not video_kinds.is_named_video(item.source):
        # A video's format is not meant for the pictures beside it.
        own = items_for([item.source], target.parent)[0].target.suffix
        return (
            replace(item, target=target.with_suffix(own))
            if video_kinds.is_named_video(target)
            else item
        )
    if options.frame is not None:
        return (
            replace(item, target=target.with_suffix(".png"))
            if video_kinds.is_named_video(target)
            else item
        )
    if video_kinds.is_named_video(target) or options.format_for(target) in (GIF, WEBP, AVIF):
        return item
    return replace(item, target=target.with_name(f"{target.stem}.%04d{target.suffix}"))


def _mirrored(
    sources: Sources, target: Path, format: str | None, template: Template | None
) -> list[BatchItem]:
    groups, items = defaultdict(list), list[BatchItem]()
    for source, subfolder in sources:
        groups[target / subfolder].append(source)
    for folder, files in groups.items():
        first = len(items) + 1
        items += (
            named_items(files, folder, format, template, first)
            if template
            else items_for(files, folder, format)
        )
    if len(groups) > 1:
        owners = {os.path.realpath(item.source): item.source for item in items}
        for item in items:
            other = owners.setdefault(os.path.realpath(item.target), item.source)
            if other != item.source and not is_same_file(other, item.source):
                raise UsageError(
                    f"{item.source} would be written to {item.target}, which belongs to {other}; "
                    "choose another folder"
                )
    return items


def without_existing(items: list[BatchItem], reporter: Reporter) -> list[BatchItem]:
    """An output is written whole or not at all, so one that exists is done."""
    done = {item for item in items if os.path.isfile(item.target)}  # noqa: PTH113, never raises
    for item in (item for item in items if item in done):
        reporter.note(ItemReport(item, left_alone=_EXISTS))
    reporter.say_of([item.target.name for item in items if item in done], _EXISTS)
    return [item for item in items if item not in done]


def run(
    items: list[BatchItem],
    stack: Stack,
    edits: bool,
    choice: str,
    options: ExportOptions,
    reporter: Reporter,
) -> list[ItemReport]:
    # These settings hold for the whole process, so `run_batch` must not make them.
    if len(items) > cv2.getNumberOfCPUs():
        # The files keep every core busy, so OpenCV's own threads would only get in their way.
        cv2.setNumThreads(0)
        heap.keep_freed(_KEPT_HEAP_BYTES)
    engine, noticed, unedited = open_engine(choice), False, set[Path]()
    task = reporter.progress.add_task("Filtering", total=len(items))

    def is_unedited(report: ItemReport) -> bool:
        """Such an image would otherwise pass as done."""
        return report.is_written and report.item.source in unedited

    def on_report(report: ItemReport) -> None:
        nonlocal noticed
        reporter.progress.advance(task)
        reporter.note(report, UNEDITED * is_unedited(report))
        # The engine's notice waits for a success, so that a lone failure prints one line.
        if engine.notice and not noticed and not report.error:
            noticed = True
            reporter.say(engine.notice)

    films: dict[BatchItem, Any] = {}

    def on_frame(item: BatchItem, done: int, total: int) -> None:
        if item not in films:
            films[item] = reporter.progress.add_task("Frames", total=total)
            reporter.progress.update(task, visible=len(items) > 1)
        reporter.progress.update(films[item], completed=done, visible=done < total)

    def stack_for(source: Path) -> Stack:
        if not (saved := load_edits(source)):
            unedited.add(source)
        return saved

    try:
        with reporter.progress:
            own = stack_for if edits else None
            reports = run_batch(
                engine, items, own, options, shared=stack, on_report=on_report, on_frame=on_frame
            )
    except KeyboardInterrupt:
        reporter.say("interrupted; every file that was written is complete")
        raise typer.Exit(130) from None
    reporter.say_of([each.item.source.name for each in reports if is_unedited(each)], UNEDITED)
    return reports
