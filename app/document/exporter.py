"""Exports that the window starts: in the background, with their outcome as a notice."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from culens.document.batch import Outcome, run_batch
from culens.document.batch_plan import Job, plan_folder
from culens.document.browser import Browser
from culens.document.document import Document
from culens.document.edits import load_edits, save_edits
from culens.document.events import Event
from culens.document.export import export_image
from culens.document.unusable import problems_of
from culens.engine.base import Engine
from culens.engine.choice import open_engine
from culens.errors import FileError
from culens.files.conversion import convert, plan_conversion
from culens.files.formats import PNG
from culens.files.options import ExportOptions
from culens.samples import FLOAT32, Array
from culens.stack import Stack

_MOST_LISTED = 4


class Exporter:
    def __init__(self, document: Document, browser: Browser, engine: str) -> None:
        self.progressed: Event[[int, int]] = Event()  # done and total; equal at the end
        self._document, self._browser = document, browser
        self._engine = engine
        self._cancel = threading.Event()
        self.is_exporting_folder = False

    def export(self, target: Path, options: ExportOptions) -> None:
        document = self._document
        image, source, stack = document.image, document.path, document.editor.stack
        if image is None:
            return

        def work() -> tuple[tuple[str, ...], bool]:
            with self._borrowed_engine() as engine:
                losses = export_image(engine, image, stack, target, options)
            return losses, source is not None and _absorb_edits(source, target)

        def done(result: tuple[tuple[str, ...], bool]) -> None:
            losses, replaced = result
            sentences = [f"Exported {target.name}.", *losses, *_left_out(stack)]
            if source and replaced:
                self._take_up(source)
                sentences.append("The file now holds your edits, so its stack was cleared.")
            self.progressed.emit(1, 1)
            document.say(" ".join(sentences), "export")

        self.progressed.emit(0, 1)
        document.tasks.run("export", work, done, self._failed)

    def plan(self, folder: Path, options: ExportOptions) -> list[Job]:
        return plan_folder(self._browser.playlist.paths, folder, options.format)

    def export_all(self, jobs: Sequence[Job], options: ExportOptions, *, own_edits: bool) -> None:
        """With the current stack, or with each image's saved edits."""
        document, stack = self._document, self._document.editor.stack
        cancel = self._cancel
        ended: list[Outcome] = []

        def report(outcome: Outcome) -> None:
            ended.append(outcome)
            if not outcome.error and _absorb_edits(outcome.job.source, outcome.job.target):
                document.tasks.post(partial(self._take_up, outcome.job.source))
            document.tasks.post(partial(self.progressed.emit, len(ended), len(jobs)))

        def work() -> list[Outcome]:
            stack_for = load_edits if own_edits else lambda path: stack
            with self._borrowed_engine() as engine:
                return run_batch(engine, jobs, stack_for, options, report=report, cancel=cancel)

        def done(outcomes: list[Outcome]) -> None:
            self.is_exporting_folder = False
            self.progressed.emit(len(jobs), len(jobs))
            self._summarise(jobs, outcomes, [] if own_edits else _left_out(stack))

        def failed(message: str) -> None:
            self.is_exporting_folder = False
            self._failed(message)

        def start(_: None) -> None:
            document.tasks.run("export", work, done, failed)

        self.is_exporting_folder = True
        self.progressed.emit(0, len(jobs))
        # Behind the edits that are still on their way to the disk.
        document.tasks.run("store", lambda: None, start)

    def copy(self, done: Callable[[Array], object]) -> None:
        """Renders the result as 8-bit sRGB for the clipboard."""
        image, stack = self._document.image, self._document.editor.stack
        if image is None:
            return

        def work() -> Array:
            options = ExportOptions(depth=8, srgb=True)
            conversion = plan_conversion(image, image.pixels.dtype, PNG, options)
            depth = None if conversion.keeps_values else FLOAT32
            with self._borrowed_engine() as engine:
                return convert(engine.render(image, stack, depth), conversion)[0]

        self._document.tasks.run("export", work, done, self._failed)

    @contextmanager
    def _borrowed_engine(self) -> Iterator[Engine]:
        """The window needs the card's memory back afterwards."""
        engine = open_engine(self._engine)
        try:
            yield engine
        finally:
            engine.free_memory()

    def cancel(self) -> None:
        """Stops exports of folders. Each file is either finished or left untouched."""
        self._cancel.set()
        self._cancel = threading.Event()

    def _take_up(self, source: Path) -> None:
        self._document.forget_edits(source)
        if source == self._document.path:
            self._browser.refresh()

    def _summarise(self, jobs: Sequence[Job], outcomes: list[Outcome], notes: list[str]) -> None:
        errors = [outcome.error for outcome in outcomes if outcome.error]
        count = f"{len(outcomes) - len(errors)} of {len(jobs)}"
        sentences = [f"Exported {count} images to {jobs[0].target.parent}."]
        if len(outcomes) < len(jobs):
            sentences.append("The rest was cancelled.")
        if any(not each.error and each.job.source == each.job.target for each in outcomes):
            sentences.append("Replaced originals hold their edits, so their stacks were cleared.")
        losses = dict.fromkeys(loss for outcome in outcomes for loss in outcome.losses)
        text = "\n".join([" ".join([*sentences, *notes, *losses]), *errors[:_MOST_LISTED]])
        if len(errors) > _MOST_LISTED:
            text += f"\nand {len(errors) - _MOST_LISTED} more"
        (self._document.complain if errors else self._document.say)(text, "export")

    def _failed(self, message: str) -> None:
        self.progressed.emit(1, 1)
        self._document.complain(message, "export")


def _left_out(stack: Stack) -> list[str]:
    return [f"Left out {problem}" for problem in problems_of(stack)]


def _absorb_edits(source: Path, target: Path) -> bool:
    """Whether the export replaced its source. Its edits go at once: the window may be gone."""
    if os.path.realpath(source) != os.path.realpath(target):
        return False
    with contextlib.suppress(FileError):  # the document tries again, and reports it
        save_edits(source, ())
    return True
