"""The run of `culens apply` over its files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import typer

from culens.cli.reporting import Reporter
from culens.cli.streams import DASH, Streams
from culens.edit.edit import Edit
from culens.edit.step import Stack
from culens.engine import heap
from culens.engine.choice import open_engine
from culens.exporting.batch import ItemReport, run_batch
from culens.exporting.batch_items import BatchItem, items_for
from culens.exporting.batch_plan import Sources, for_video
from culens.files import sequences
from culens.files.options import ExportOptions
from culens.library.edits import load_edits
from culens.model.errors import UsageError

_KEPT_HEAP_BYTES = 256 * 2**20


def piped_items(
    paths: list[Path], sources: Sources, options: ExportOptions, is_named: bool, streams: Streams
) -> list[BatchItem]:
    """For standard output."""
    files = [source for source, _ in sources]
    if is_named or (files and (len(paths) > 1 or files != paths)):
        raise UsageError("-o - writes one file, so it takes one input file and no --name")
    items = [for_video(each, options) for each in items_for(files, Path(DASH), options.format)]
    if any(sequences.is_pattern(each.target, each.source) for each in items):
        raise UsageError("-o - writes one file; pick a video's frame with --frame")
    return [BatchItem(each.source, streams.output_for(each.target.suffix)) for each in items]


def run(
    items: list[BatchItem],
    shared: Edit,
    added: Stack,
    edits: bool,
    choice: str,
    options: ExportOptions,
    reporter: Reporter,
    *,
    found: Sequence[Path],
    started: float,
) -> list[ItemReport]:
    # These settings hold for the whole process, so `run_batch` must not make them.
    if len(items) > cv2.getNumberOfCPUs():
        # The files keep every core busy, so OpenCV's own threads would only get in their way.
        cv2.setNumThreads(0)
        heap.keep_freed(_KEPT_HEAP_BYTES)
    engine, noticed = open_engine(choice), False
    task = reporter.progress.add_task("Filtering", total=len(items))

    def on_report(report: ItemReport) -> None:
        nonlocal noticed
        reporter.progress.advance(task)
        reporter.note(report)
        # The engine's notice waits for a success, so that a lone failure prints one line.
        if engine.notice and not noticed and report.is_written:
            noticed = True
            reporter.say(engine.notice)

    films: dict[BatchItem, Any] = {}

    def on_frame(item: BatchItem, done: int, total: int) -> None:
        if item not in films:
            films[item] = reporter.progress.add_task("Frames", total=total)
            reporter.progress.update(task, visible=len(items) > 1)
        reporter.progress.update(films[item], completed=done, visible=done < total)

    try:
        with reporter.progress:
            return run_batch(
                engine,
                items,
                load_edits if edits else None,
                options,
                shared=shared,
                added=added,
                on_report=on_report,
                on_frame=on_frame,
                inputs=found,
                started=started,
            )
    except KeyboardInterrupt:
        reporter.say("interrupted; every file that was written is complete")
        raise typer.Exit(130) from None
