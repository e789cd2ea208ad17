"""The run of `culens apply`: progress and messages for people, and a line a file for programs."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import typer

from culens.cli.options import say
from culens.cli.streams import DASH, Streams
from culens.engine import heap
from culens.engine.base import Engine
from culens.exporting.batch import UNEDITED, ItemReport
from culens.exporting.batch_plan import PAIRED, BatchItem, Sources, for_video, items_for
from culens.files import sequences
from culens.files.options import ExportOptions
from culens.model.errors import UsageError

if TYPE_CHECKING:
    from culens.cli.progress import Bars

_MOST_NAMES = 3
_KEPT_HEAP_BYTES = 256 * 2**20


class Reporter:
    def __init__(self, streams: Streams, as_json: bool) -> None:
        self.errors: list[str] = []
        self._streams, self._as_json = streams, as_json
        self._bars: Bars | None = None
        self._paired: list[str] = []

    @contextmanager
    def showing(self, engine: Future[Engine], count: int) -> Iterator[None]:
        """Progress bars for so many items, around a run that calls `note` and `note_frame`."""
        self._engine, self._has_noticed = engine, False
        if sys.stderr.isatty():
            from culens.cli import progress

            self._bars = progress.Bars(count)
        try:
            with self._bars or nullcontext():
                yield
        except KeyboardInterrupt:
            self.say("interrupted; every file that was written is complete")
            raise typer.Exit(130) from None

    def say(self, message: str) -> None:
        say(self._streams.plain(message))

    def fail(self, path: Path, message: str) -> None:
        """For an input that gets no item."""
        self.errors.append(message)
        self.record(path, None, "failed", [message])

    def skip(self, path: Path, message: str) -> None:
        self._paired += [path.name] if message == PAIRED else []
        self.record(path, None, "skipped", [message])

    def note(self, report: ItemReport) -> None:
        if self._bars:
            self._bars.note_file()
        if report.is_written:
            self._streams.give_if_output(report.item.target)
        self.errors += [report.error] if report.error else []
        status = "failed" if report.error else "written" if report.is_written else "skipped"
        messages = [report.error, report.warning, *report.losses, report.left_alone]
        messages.append(UNEDITED if report.is_unedited else "")
        self.record(report.item.source, report.item.target, status, [*filter(None, messages)])
        # The engine's notice waits for a success, so that a lone failure prints one line.
        notice = self._engine.result().notice
        if notice and not self._has_noticed and report.is_written:
            self._has_noticed = True
            self.say(notice)

    def note_frame(self, item: BatchItem, done: int, total: int) -> None:
        if self._bars:
            self._bars.note_frame(item, done, total)

    def record(self, source: Path, target: Path | None, status: str, messages: list[str]) -> None:
        if self._as_json:
            line = {
                "input": self._streams.name_of(source),
                "output": target and self._streams.name_of(target),
                "status": status,
                "messages": [*map(self._streams.plain, messages)],
            }
            print(json.dumps(line), flush=True)

    def say_of(self, names: list[str], message: str) -> None:
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        if names:
            self.say(f"{', '.join(names[:_MOST_NAMES])}{more}: {message}")

    def say_losses(self, reports: list[ItemReport], is_named: bool) -> None:
        # Such an image would otherwise pass as done.
        self.say_of([each.item.source.name for each in reports if each.is_unedited], UNEDITED)
        self.say_of(self._paired, PAIRED)
        targets = defaultdict(list)
        for report in reports:
            item = report.item
            is_renamed = item.target.stem.removesuffix(".%04d") != item.source.stem
            is_renamed &= not (is_named or item.version)
            if len(reports) > 1 and report.is_written and is_renamed:
                self.say(f"{item.source} became {item.target}, because another input has its name")
            if report.warning:
                self.say(f"{item.source}: {report.warning}")
            for loss in filter(None, (*report.losses, report.left_alone)):
                targets[loss].append(item.target.name)
        for loss, names in targets.items():
            self.say_of(names, loss)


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
    return [
        BatchItem(each.source, streams.output_for(each.target.suffix), is_typed=True)
        for each in items
    ]


def tune_process(count: int) -> None:
    """For so many items. It holds for the whole process, so `run_batch` must not do it."""
    if count > cv2.getNumberOfCPUs():
        # The files keep every core busy, so OpenCV's own threads would only get in their way.
        cv2.setNumThreads(0)
        heap.keep_freed(_KEPT_HEAP_BYTES)
