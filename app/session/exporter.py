"""Exports that the window starts: in the background, ending in a notice."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from culens.edit.edit import NO_EDIT
from culens.edit.step import Stack
from culens.engine.base import Engine
from culens.engine.choice import open_engine
from culens.files.atomic import clear_temporaries
from culens.files.options import ExportOptions
from culens.files.reading import read_as
from culens.files.stamps import is_same_file
from culens.filters.framework.strips import is_cancelled
from culens.library.develop import edits_as_shown
from culens.library.edits import at_a_glance
from culens.library.presets import problems_of
from culens.model.errors import FileError
from culens.model.image import Image
from culens.model.samples import FLOAT32, Array, ValueRange
from culens.render.renderer import render_image
from culens.render.sources import SequenceSource, Still
from culens.session.browser import Browser
from culens.session.document import Document
from culens.session.events import Event
from culens.session.tasks import Value

# What only an export needs is loaded with the first one, so that the window opens sooner.
if TYPE_CHECKING:
    from culens.exporting.batch import ItemReport
    from culens.exporting.batch_plan import BatchItem

_MOST_LISTED = 4
_TOPIC = "export"
_PROGRESS_SECONDS = 0.2


class Exporter:
    def __init__(self, document: Document, browser: Browser, engine: str) -> None:
        self.progressed: Event[[int, int]] = Event()  # done and total; equal once it has ended
        self._document, self._browser, self._engine = document, browser, engine
        self._cancel, self._failed = threading.Event(), partial(document.complain, topic=_TOPIC)
        # The display range that the user has chosen, which the window tells.
        self.chosen_range: Callable[[], ValueRange | None] = lambda: None
        self.is_busy = False  # with a folder or a film

    def export(self, target: Path, options: ExportOptions, seen: Image | None = None) -> None:
        """`seen` is the image when the dialog opened, since an animation may have played on."""
        from culens.exporting.originals import is_original
        from culens.exporting.stills import export_image

        document = self._document
        document.editor.end_drag()
        image, source = seen or document.image, document.path
        stack, raw = document.editor.stack, document.editor.edit.source
        if image is None:
            return
        is_own = source and is_original(image, target) and is_same_file(source, target)
        replaced = source if is_own else None
        is_current = document.edits.check_saved() if replaced else None

        version = holder.version if (holder := document.edits.shown) else ""
        # In the lane that writes ratings, so that it sees the last of them.
        known = (
            document.tasks.run("store", partial(at_a_glance, source))
            if source and version
            else None
        )

        def work(engine: Engine) -> tuple[str, ...]:
            if is_current and not is_current.result():
                raise FileError(
                    f"{target} is not replaced, because its edit was just changed elsewhere"
                )
            clear_temporaries(target.parent)
            developed = read_as(image, raw) if source else image
            rated = replace(options, stars=known.result()[2].get(version)) if known else options
            return export_image(engine, developed, stack, target, rated)

        def done(losses: tuple[str, ...]) -> None:
            sentences = [f"Exported {target.name}.", *losses, *_left_out(stack)]
            if replaced:
                self._on_replaced(replaced, stack)
                sentences.append("The file now holds your edits, so its stack was cleared.")
            document.say(" ".join(sentences), _TOPIC)

        self._export(work, done, is_long=False)

    def export_all(
        self, items: Sequence["BatchItem"], options: ExportOptions, *, own_edits: bool
    ) -> None:
        """With the current stack, or with each image's saved edits."""
        from culens.exporting.batch import run_batch

        document, edit = self._document, self._document.editor.edit
        document.editor.end_drag()
        cancel, stored = self._cancel, document.tasks.run("store", lambda: None)
        edit_for, shared = (edits_as_shown, NO_EDIT) if own_edits else (None, edit)
        ended: list[ItemReport] = []

        def on_report(report: "ItemReport") -> None:
            ended.append(report)
            if report.is_written and report.item.is_in_place:
                document.tasks.post(partial(self._on_replaced, report.item.source, shared.steps))
            document.tasks.post(partial(self.progressed.emit, len(ended), len(items)))

        def work(engine: Engine) -> list["ItemReport"]:
            stored.result()  # the edits that are still on their way to the disk
            return run_batch(
                engine, items, edit_for, options, shared=shared, on_report=on_report, cancel=cancel
            )

        self._export(work, partial(self._summarise, items, _left_out(shared.steps)), len(items))

    def export_film(self, target: Path, options: ExportOptions) -> None:
        from culens.exporting.films import export_film, film_source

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

        def work(engine: Engine) -> str:
            is_cancelled.set(cancel.is_set)
            try:
                with closing(film_source(paths, engine.name, options.sequence_rate)) as source:
                    losses = export_film(engine, source, stack, target, options, progress)
            except CancelledError:
                return f"The export of {target.name} was cancelled."
            return " ".join([f"Exported {target.name}.", *losses, *_left_out(stack)])

        self._export(work, partial(document.say, topic=_TOPIC), total=2)

    def copy(self, done: Callable[[Array], object]) -> None:
        """Renders the result as 8-bit sRGB for the clipboard."""
        from culens.files.conversion import convert, plan_8_bit_srgb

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

        def on_shown(engine: Engine) -> Value:
            assert shown
            return work(engine, read_as(shown, edit.source) if path else shown, edit.steps)

        if shown:
            self._run(on_shown, done, self._failed)

    def _export(
        self,
        work: Callable[[Engine], Value],
        done: Callable[[Value], object],
        total: int = 1,
        is_long: bool = True,
    ) -> None:
        def ended(then: Callable[[Any], object], outcome: object) -> None:
            self.is_busy &= not is_long
            self.progressed.emit(total, total)
            then(outcome)

        self.is_busy |= is_long
        self.progressed.emit(0, total)
        self._run(work, partial(ended, done), partial(ended, self._failed))

    def _run(
        self,
        work: Callable[[Engine], Value],
        done: Callable[[Value], object],
        failed: Callable[[str], object],
    ) -> None:
        def with_engine() -> Value:
            engine = open_engine(self._engine)
            try:
                return copy_context().run(work, engine)  # so that cancelling ends with this work
            finally:
                engine.free_memory()  # the window needs the card's memory back

        self._document.tasks.run("export", with_engine, done, failed)

    def _on_replaced(self, source: Path, applied: Stack) -> None:
        self._document.edits.note_replaced(source, applied)
        self._browser.refresh(with_folder=False)

    def _summarise(
        self, items: Sequence["BatchItem"], notes: list[str], reports: list["ItemReport"]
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
        (self._document.complain if errors else self._document.say)(text, _TOPIC)


def _left_out(stack: Stack) -> list[str]:
    return [f"Left out {problem}" for problem in problems_of(stack)]
