"""Exports that the window starts: in the background, with their outcome as a notice."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from culens.document.batch import Outcome, run_batch
from culens.document.batch_plan import Job, plan_folder
from culens.document.browser import Browser
from culens.document.document import Document
from culens.document.edits import load_edits
from culens.document.events import Event
from culens.document.export import export_image
from culens.document.originals import is_original
from culens.document.unusable import problems_of
from culens.engine.base import Engine
from culens.engine.choice import open_engine
from culens.errors import FileError
from culens.files.atomic import clear_drafts
from culens.files.conversion import convert, plan_conversion
from culens.files.formats import PNG
from culens.files.options import ExportOptions
from culens.image import Image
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

    def export(self, target: Path, options: ExportOptions, seen: Image | None = None) -> None:
        """`seen` is the image as it was when the user asked. An animation has moved on since."""
        document = self._document
        document.editor.end_drag()
        image, source, stack = seen or document.image, document.path, document.editor.stack
        if image is None:
            return
        replaced = source if is_original(image, target) else None
        is_current = document.check_saved() if replaced else None

        def work() -> tuple[str, ...]:
            if is_current and not is_current.result():
                raise FileError(
                    f"{target} is not replaced, because its edit was just changed elsewhere"
                )
            clear_drafts(target.parent)
            with self._borrowed_engine() as engine:
                return export_image(engine, image, stack, target, options)

        def done(losses: tuple[str, ...]) -> None:
            sentences = [f"Exported {target.name}.", *losses, *_left_out(stack)]
            if replaced:
                self._take_up(replaced, stack)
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
        document.editor.end_drag()
        cancel, stored = self._cancel, document.tasks.run("store", lambda: None)
        stack_for, shared = (load_edits, ()) if own_edits else (None, stack)
        ended: list[Outcome] = []

        def report(outcome: Outcome) -> None:
            ended.append(outcome)
            if outcome.is_written and outcome.job.is_in_place:
                document.tasks.post(partial(self._take_up, outcome.job.source, shared))
            document.tasks.post(partial(self.progressed.emit, len(ended), len(jobs)))

        def work() -> list[Outcome]:
            stored.result()  # the edits that are still on their way to the disk
            with self._borrowed_engine() as engine:
                return run_batch(
                    engine, jobs, stack_for, options, shared=shared, report=report, cancel=cancel
                )

        def done(outcomes: list[Outcome]) -> None:
            self.is_exporting_folder = False
            self.progressed.emit(len(jobs), len(jobs))
            self._summarise(jobs, outcomes, _left_out(shared))

        def failed(message: str) -> None:
            self.is_exporting_folder = False
            self._failed(message)

        self.is_exporting_folder = True
        self.progressed.emit(0, len(jobs))
        document.tasks.run("export", work, done, failed)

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

    def _take_up(self, source: Path, applied: Stack) -> None:
        self._document.note_replaced(source, applied)
        self._browser.refresh(with_folder=False)

    def _summarise(self, jobs: Sequence[Job], outcomes: list[Outcome], notes: list[str]) -> None:
        errors = [outcome.error for outcome in outcomes if outcome.error]
        count = f"{sum(outcome.is_written for outcome in outcomes)} of {len(jobs)}"
        sentences = [f"Exported {count} images to {jobs[0].target.parent}."]
        if len(outcomes) < len(jobs):
            sentences.append("The rest was cancelled.")
        if any(each.is_written and each.job.is_in_place for each in outcomes):
            sentences.append("An edit that went into its original was cleared from the stack.")
        for reason, count_alone in Counter(each.left_alone for each in outcomes).items():
            sentences += [f"{count_alone} of {len(jobs)}: {reason}"] if reason else []
        errors += [f"{each.job.source.name}: {each.warning}" for each in outcomes if each.warning]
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
