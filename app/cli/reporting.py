"""What `culens apply` tells: progress and messages to people, and a line a file to programs."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from culens.cli.options import say
from culens.cli.streams import Streams
from culens.exporting.batch import UNEDITED, ItemReport

_MOST_NAMES = 3


class Reporter:
    def __init__(self, streams: Streams, as_json: bool) -> None:
        self.errors: list[str] = []
        self._streams, self._as_json = streams, as_json
        self.progress = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=not sys.stderr.isatty(),
        )

    def say(self, message: str) -> None:
        say(self._streams.plain(message))

    def fail(self, path: Path, message: str) -> None:
        """For an input that gets no item."""
        self.errors.append(message)
        self.record(path, None, "failed", [message])

    def skip(self, path: Path, message: str) -> None:
        self.record(path, None, "skipped", [message])

    def note(self, report: ItemReport) -> None:
        if report.is_written:
            self._streams.give_if_output(report.item.target)
        self.errors += [report.error] if report.error else []
        status = "failed" if report.error else "written" if report.is_written else "skipped"
        messages = [report.error, report.warning, *report.losses, report.left_alone]
        messages.append(UNEDITED * report.is_unedited)
        self.record(report.item.source, report.item.target, status, [*filter(None, messages)])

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
        targets = defaultdict(list)
        for report in reports:
            item = report.item
            is_numbered = (
                item.target.stem.removesuffix(".%04d") != item.source.stem and not is_named
            )
            if len(reports) > 1 and report.is_written and is_numbered:
                self.say(f"{item.source} became {item.target}, because another input has its name")
            if report.warning:
                self.say(f"{item.source}: {report.warning}")
            for loss in filter(None, (*report.losses, report.left_alone)):
                targets[loss].append(item.target.name)
        for loss, names in targets.items():
            self.say_of(names, loss)
