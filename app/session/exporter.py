"""Exports that the window starts: in the background, ending in a notice."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from functools import partial
from pathlib import Path

from culens.edit.edit import NO_EDIT
from culens.edit.step import Stack
from culens.engine.base import Engine
from culens.engine.choice import open_engine
from culens.exporting.batch import ItemReport, run_batch
from culens.exporting.batch_plan import BatchItem
from culens.exporting.films import export_film, film_source
from culens.exporting.originals import is_original
from culens.exporting.stills import export_image
from culens.files.atomic import clear_temporaries
from culens.files.conversion import convert, plan_8_bit_srgb
from culens.files.options import ExportOptions
from culens.files.reading import read_as
from culens.files.stamps import is_same_file
from culens.filters.framework.strips import is_cancelled
from culens.library.develop import edits_as_shown
from culens.library.presets import problems_of
from culens.model.errors import FileError
from culens.model.image import Image
from culens.model.samples import FLOAT32, Array, ValueRange
from culens.render.films import SequenceSource
from culens.render.renderer import render_image
from culens.render.sources import Still
from culens.session.browser import Browser
from culens.session.document import Document
from culens.session.events import Event
from culens.session.tasks import Value

_MOST_LISTED = 4
_PROGRESS_SECONDS = 0.2


class Exporter:
    def __init__(self, document: Document, browser: Browser, engine: str) -> None:
        self.progressed: Event[[int, int]] = (
            Event()
        )  # files done and total; equal once it has ended
        self._document, self._browser = document, browser
        self._engine = engine
        self._cancel = threading.Event()
        # The display range that the user has chosen, which the window tells.
        self.chosen_range: Callable[[], ValueRange | None] = lambda: None
        self.is_busy = False  # with a folder or a film

    def export(self, target: Path, options: ExportOptions, seen: Image | None = None) -> None:
        """`seen` is the image when the dialog opened, since an animation may have played on."""
        document = self._document
        document.editor.end_drag()
        image, source = seen or document.image, document.path
        stack, raw = document.editor.stack, document.editor.edit.source.raw
        if image is None:
            return
        is_own = source and is_original(image, target) and is_same_file(source, target)
        replaced = source if is_own else None
        is_current = document.edits.check_saved() if replaced else None

        def work(engine: Engine) -> tuple[str, ...]:
            if is_current and not is_current.result():
                raise FileError(
                    f"{target} is not replaced, because its edit was just changed elsewhere"
                )
            clear_temporaries(target.parent)
            return export_image(
                engine, read_as(image, raw) if source else image, stack, target, options
            )

        def done(losses: tuple[str, ...]) -> None:
            sentences = [f"Exported {target.name}.", *losses, *_left_out(stack)]
            if replaced:
                self._on_replaced(replaced, stack)
                sentences.append("The file now holds your edits, so its stack was cleared.")
            self.progressed.emit(1, 1)
            document.say(" ".join(sentences), "export")

        self.progressed.emit(0, 1)
        self._run(work, done, self._failed)

    def export_all(
        self, items: Sequence[BatchItem], options: ExportOptions, *, own_edits: bool
    ) -> None:
        """With the current stack, or with each image's saved edits."""
        document, edit = self._document, self._document.editor.edit
        document.editor.end_drag()
        cancel, stored = self._cancel, document.tasks.run("store", lambda: None)
        edit_for, shared = (edits_as_shown, NO_EDIT) if own_edits else (None, edit)
        ended: list[ItemReport] = []

        def on_report(report: ItemReport) -> None:
            ended.append(report)
            if report.is_written and report.item.is_in_place:
                document.tasks.post(partial(self._on_replaced, report.item.source, shared.steps))
            document.tasks.post(partial(self.progressed.emit, len(ended), len(items)))

        def work(engine: Engine) -> list[ItemReport]:
            stored.result()  # the edits that are still on their way to the disk
            return run_batch(
                engine, items, edit_for, options, shared=shared, on_report=on_report, cancel=cancel
            )

        def done(reports: list[ItemReport]) -> None:
            self.is_busy = False
            self.progressed.emit(len(items), len(items))
            self._summarise(items, reports, _left_out(shared.steps))

        self.is_busy = True
        self.progressed.emit(0, len(items))
        self._run(work, done, self._failed_while_busy)

    def export_film(self, target: Path, options: ExportOptions) -> None:
        document, cancel = self._document, self._cancel
        document.editor.end_drag()
        shown, path, stack = document.source, document.path, document.editor.stack
        path = path or getattr(shown, "path", None)  # a film in `show` is no document's file
        paths = shown.paths if isinstance(shown, SequenceSource) else [path] if path else []
        reported = [0.0]

        def progress(done: int, total: int) -> None:
            if time.monotonic() - reported[0] > _PROGRESS_SECONDS and done < total:
                reported[0] = time.monotonic()
                document.tasks.post(partial(self.progressed.emit, done, total))

        def work(engine: Engine) -> list[str]:
            token = is_cancelled.set(cancel.is_set)
            try:
                with closing(film_source(paths, engine.name, options.fps)) as source:
                    losses = export_film(engine, source, stack, target, options, progress)
                return [f"Exported {target.name}.", *losses, *_left_out(stack)]
            except CancelledError:
                return [f"The export of {target.name} was cancelled."]
            finally:
                is_cancelled.reset(token)

        def done(sentences: list[str]) -> None:
            self.is_busy = False
            self.progressed.emit(1, 1)
            document.say(" ".join(sentences), "export")

        self.is_busy = True
        self.progressed.emit(0, 2)
        self._run(work, done, self._failed_while_busy)

    def copy(self, done: Callable[[Array], object]) -> None:
        """Renders the result as 8-bit sRGB for the clipboard."""
        chosen = self.chosen_range()

        def work(engine: Engine, image: Image, stack: Stack) -> Array:
            depth = None if plan_8_bit_srgb(image, chosen).keeps_values else FLOAT32
            result = render_image(engine, Still(image), stack, depth)
            return convert(result, plan_8_bit_srgb(result, chosen))[0]

        self._with_shown(work, done)

    def render(self, done: Callable[[Image], object]) -> None:
        """The result at the image's own depth."""
        self._with_shown(
            lambda engine, image, stack: render_image(engine, Still(image), stack), done
        )

    def cancel(self) -> None:
        """Stops the export of a folder or a film. Each file is finished or left untouched."""
        self._cancel.set()
        self._cancel = threading.Event()

    def _with_shown(
        self, work: Callable[[Engine, Image, Stack], Value], done: Callable[[Value], object]
    ) -> None:
        shown, path, edit = self._document.image, self._document.path, self._document.editor.edit
        stack, raw = edit.steps, edit.source.raw
        if shown:
            self._run(
                lambda engine: work(engine, read_as(shown, raw) if path else shown, stack),
                done,
                self._failed,
            )

    def _run(
        self,
        work: Callable[[Engine], Value],
        done: Callable[[Value], object],
        failed: Callable[[str], object],
    ) -> None:
        def with_engine() -> Value:
            engine = open_engine(self._engine)
            try:
                return work(engine)
            finally:
                engine.free_memory()  # the window needs the card's memory back

        self._document.tasks.run("export", with_engine, done, failed)

    def _on_replaced(self, source: Path, applied: Stack) -> None:
        self._document.edits.note_replaced(source, applied)
        self._browser.refresh(with_folder=False)

    def _summarise(
        self, items: Sequence[BatchItem], reports: list[ItemReport], notes: list[str]
    ) -> None:
        errors = [report.error for report in reports if report.error]
        count = f"{sum(report.is_written for report in reports)} of {len(items)}"
        sentences = [f"Exported {count} images to {items[0].target.parent}."]
        if len(reports) < len(items):
            sentences.append("The rest was cancelled.")
        if any(each.is_written and each.item.is_in_place for each in reports):
            sentences.append("An edit that went into its original was cleared from the stack.")
        for reason, count_alone in Counter(each.left_alone for each in reports).items():
            sentences += [f"{count_alone} of {len(items)}: {reason}"] if reason else []
        errors += [f"{each.item.source.name}: {each.warning}" for each in reports if each.warning]
        losses = dict.fromkeys(loss for report in reports for loss in report.losses)
        text = "\n".join([" ".join([*sentences, *notes, *losses]), *errors[:_MOST_LISTED]])
        if len(errors) > _MOST_LISTED:
            text += f"\nand {len(errors) - _MOST_LISTED} more"
        (self._document.complain if errors else self._document.say)(text, "export")

    def _failed_while_busy(self, message: str) -> None:
        self.is_busy = False
        self._failed(message)

    def _failed(self, message: str) -> None:
        self.progressed.emit(1, 1)
        self._document.complain(message, "export")


def _left_out(stack: Stack) -> list[str]:
    return [f"Left out {problem}" for problem in problems_of(stack)]
