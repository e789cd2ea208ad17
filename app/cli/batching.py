"""Which files `culens apply` takes, where each goes, and the run over them."""

import os
from collections import defaultdict
from pathlib import Path

import cv2
import typer

from culens import heap
from culens.cli.reporting import Reporter
from culens.cli.streams import DASH, Streams
from culens.document.batch import UNEDITED, ItemReport, run_batch
from culens.document.batch_items import BatchItem, items_for, named_items
from culens.document.naming import Template
from culens.document.storage.edits import load_edits
from culens.engine.choice import open_engine
from culens.errors import FileError, UsageError
from culens.files.folders import images_in, subfolders_of
from culens.files.options import ExportOptions
from culens.files.reading import SUFFIXES
from culens.files.sidecars import rating_of
from culens.files.stamps import is_same_file, stamp_of
from culens.stack import Stack

Sources = list[tuple[Path, Path]]  # each file, and its subfolder of the output
_KEPT_HEAP_BYTES = 256 * 2**20
_EXISTS = "Skipped, because it exists."


def find_sources(paths: list[Path], recursive: bool, output: Path, reporter: Reporter) -> Sources:
    sources: Sources = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112, never raises
            sources.append((path, Path()))
            continue
        folders, before = [path], len(sources) + len(reporter.errors)
        while folders:
            folder = folders.pop()
            try:
                sources += [(file, folder.relative_to(path)) for file in images_in(folder)]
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
        items = items_for(files, target, options.format)
        return [
            BatchItem(e.source, streams.output_for(e.target.name, options.format)) for e in items
        ]
    if not output.endswith(("/", os.sep)) and not os.path.isdir(target):  # noqa: PTH112
        if template and target.suffix.lower() in SUFFIXES:
            raise UsageError(f"--name needs a folder after -o, not {output}")
        if is_one_file and target.suffix and not template:
            options.format_for(target)
            return [BatchItem(files[0], target)]
        if target.suffix.lower() in SUFFIXES and files:
            raise UsageError(f"a folder or several files need a folder after -o, not {output}")
    if options.format:
        options.format_for(Path())  # reports a wrong depth once, not for every file
    return _mirrored(sources, target, options.format, template)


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

    def stack_for(source: Path) -> Stack:
        if not (saved := load_edits(source)):
            unedited.add(source)
        return saved

    try:
        with reporter.progress:
            own = stack_for if edits else None
            reports = run_batch(engine, items, own, options, shared=stack, on_report=on_report)
    except KeyboardInterrupt:
        reporter.say("interrupted; every file that was written is complete")
        raise typer.Exit(130) from None
    reporter.say_of([each.item.source.name for each in reports if is_unedited(each)], UNEDITED)
    return reports
