"""Exporting many files, with decoding, filtering and encoding overlapped."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

import cv2

from culens.edit.edit import NO_EDIT, Edit
from culens.edit.step import Stack
from culens.engine.base import Engine
from culens.exporting.batch_plan import BatchItem
from culens.exporting.films import NothingToDoError, export_film, film_source
from culens.exporting.originals import (
    Journal,
    check_not_among_inputs,
    digest_ahead,
    folders_of,
    is_exported,
)
from culens.exporting.stills import export_image
from culens.files.atomic import cannot_write, check_target, clear_temporaries
from culens.files.codecs.decoding import before_decoding
from culens.files.options import ExportOptions
from culens.files.reading import is_named_raw, read_as
from culens.files.stamps import stamp_of
from culens.files.threads import files_at_once
from culens.files.video_kinds import is_named_video, is_video
from culens.filters.framework.strips import is_cancelled
from culens.model.errors import CulensError, FileError, UsageError
from culens.render.reading import read_undeveloped

# The sum over all images being exported. A larger image is exported alone.
_MOST_PIXELS_AT_ONCE = 128_000_000
DONE_BEFORE = "Left alone, because another run has already applied these steps."
EXISTS = "Skipped, because it exists."
UNEDITED = "There are no saved edits."


@dataclass(frozen=True)
class ItemReport:
    item: BatchItem
    losses: tuple[str, ...] = ()
    error: str | None = None  # names the file
    warning: str = ""  # about a damaged input
    left_alone: str = ""  # why the target needed no writing
    is_unedited: bool = False  # its saved edits were asked for, and it has none

    @property
    def is_written(self) -> bool:
        return not (self.error or self.left_alone)


def run_batch(
    engine: Engine | Future[Engine],
    items: Sequence[BatchItem],
    edit_for: Callable[[Path, str], Edit] | None,
    options: ExportOptions,
    *,
    shared: Edit = NO_EDIT,
    added: Stack = (),
    on_report: Callable[[ItemReport], None] = lambda report: None,
    on_frame: Callable[[BatchItem, int, int], None] = lambda item, done, total: None,
    cancel: threading.Event | None = None,
    inputs: Sequence[Path] = (),
    started: float | None = None,
) -> list[ItemReport]:
    """Exports the items, making their folders, and returns their reports in the same order.

    Each file gets its version's edit from `edit_for`, then the `shared` one, and the `added` steps.
    A file that fails stops nothing. `on_report` is called on this thread as each item ends, and
    `on_frame` on others with a film's frames done and in all. Once
    `cancel` is set, every file is either finished or left untouched and without a report.
    `inputs` may also name files that got no item. `started` is when the user asked for the batch.
    Files are read while an engine is still starting.
    """
    if options.codec and not any(is_named_video(item.target) for item in items):
        raise UsageError("--codec is for videos, such as -o out.mp4")
    if options.is_finished or options.font or options.profile:
        from culens.exporting.finishing import check_delivery  # only they need its libraries

        check_delivery(options)
    numbers = {path: n for n, path in enumerate(dict.fromkeys(i.source for i in items), 1)}
    for folder in (folders := {item.target.parent for item in items}):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = f"{folder} is not a folder" if isinstance(error, FileExistsError) else error
            if len(folders) == 1:  # of several, each file reports its own
                raise cannot_write(folder, reason) from error
        clear_temporaries(folder)
    stop, budget = cancel or threading.Event(), _PixelBudget()
    in_place = {item for item in items if item.is_in_place}
    journal = Journal(shared.steps + added, options, started or time.time()) if in_place else None
    only_edits = edit_for and options == ExportOptions(overwrite=True)
    inputs = [*inputs, *(file for item in items for file in item.frames or [item.source])]
    input_folders = folders_of(inputs) if options.overwrite else set()

    def opened() -> Engine:
        return engine.result() if isinstance(engine, Future) else engine

    def own_edit(item: BatchItem) -> Edit:
        return edit_for(item.source, item.version) if edit_for else NO_EDIT

    def is_done(item: BatchItem) -> bool:
        return bool(journal and item in in_place and journal.has_replaced(item.source))

    def do_film(item: BatchItem) -> ItemReport:
        own = own_edit(item)
        edit = (own + shared).with_added(added)
        is_cancelled.set(stop.is_set)
        paths = item.frames or [item.source]
        with closing(
            film_source(paths, opened().name, options.sequence_rate, edit.source)
        ) as source:
            progress = partial(on_frame, item)
            try:
                losses = export_film(opened(), source, edit.steps, item.target, options, progress)
            except NothingToDoError:
                return ItemReport(item, left_alone=EXISTS)
        return ItemReport(item, losses, is_unedited=bool(edit_for and not own))

    def do_picture(item: BatchItem) -> ItemReport:
        options.format_for(item.target)
        if stamp_of(item.source):  # for a missing source, reading gives the better message
            check_target(item.target, overwrite=options.overwrite)
        if item not in in_place:
            digest_ahead(item.source)
        with budget.share():
            # The pixels are read before the saved edit. If another program applies the edit in
            # between, the file's stamp has changed, and the export refuses to replace it.
            # A raw file is never replaced, and its edit says how to read it.
            own = own_edit(item) if is_named_raw(item.source) else NO_EDIT
            raw = (own + shared).source
            image = read_undeveloped(
                item.source, frame=options.frame or 0, raw=raw, layer=options.layer
            )
            was_done, own = is_done(item), own_edit(item)
            edit = own if was_done else (own + shared).with_added(added)
            image, stack = read_as(image, edit.source), edit.steps
            has_steps = any(step.enabled for step in stack)
            if item in in_place and (was_done or only_edits) and not has_steps:
                return ItemReport(item, left_alone=DONE_BEFORE if was_done else UNEDITED)
            if stop.is_set():
                raise CancelledError
            is_cancelled.set(stop.is_set)
            own_journal = journal if item in in_place else None
            rated = replace(options, stars=item.rating, number=numbers[item.source])
            try:
                losses = export_image(opened(), image, stack, item.target, rated, own_journal)
            except FileError:
                origin = image._metadata.origin
                if origin and origin.stamp != stamp_of(item.source) and is_done(item):
                    return ItemReport(item, left_alone=DONE_BEFORE)  # by a run beside this one
                raise
            is_unedited = bool(edit_for and not own)
            return ItemReport(item, losses, None, image._metadata.warning, is_unedited=is_unedited)

    def do(item: BatchItem) -> ItemReport:
        if options.skip_existing and _is_there(item, options):
            return ItemReport(item, left_alone=EXISTS)
        # A name that the user typed is a request, except for the other half of a camera's pair.
        is_asked_for = item.is_typed and item.target.stem.casefold() != item.source.stem.casefold()
        if not (is_asked_for or item in in_place) and stamp_of(item.source):
            check_not_among_inputs(item.target, input_folders)
        return do_film(item) if _is_film(item, options) else do_picture(item)

    def attempt(item: BatchItem) -> ItemReport | None:
        try:
            return None if stop.is_set() else do(item)
        except CancelledError:
            return None
        except Exception as error:
            return ItemReport(item, error=_message(item, error))

    reports: dict[BatchItem, ItemReport] = {}
    ended = SimpleQueue[Future[ItemReport | None]]()
    # Each thread takes a file all the way. More threads than cores are slower.
    with ThreadPoolExecutor(cv2.getNumberOfCPUs(), "culens-batch") as pool:
        try:
            # In-place items go last, since another item may read their file through a link.
            for turn in ([item for item in items if (item in in_place) == last] for last in (0, 1)):
                for item in turn:
                    pool.submit(attempt, item).add_done_callback(ended.put)
                for _ in turn:
                    if report := _next_ended(ended):
                        opened()  # one that failed to start ends the batch with its own error
                        reports[report.item] = report
                        on_report(report)
        except BaseException:  # above all Ctrl+C
            stop.set()
            raise
    if journal and all(item in reports and not reports[item].error for item in items):
        journal.finish(item.source for item in in_place)
    return [reports[item] for item in items if item in reports]


def _next_ended(ended: SimpleQueue[Future[ItemReport | None]]) -> ItemReport | None:
    """It wakes now and then, because Ctrl+C does not always end a wait, and on Windows never."""
    while True:
        with suppress(Empty):
            return ended.get(timeout=0.1).result()


def _is_there(item: BatchItem, options: ExportOptions) -> bool:
    """A name that a mere count or date has made could be any input's."""
    if item.is_in_place and stamp_of(item.source):
        return True
    trusts_name = item.is_typed or item.source.stem in item.target.stem
    return is_exported(item.target, item.source, options.frame or 0, trusts_name=trusts_name)


def _is_film(item: BatchItem, options: ExportOptions) -> bool:
    if item.frames or is_named_video(item.target):
        return True
    if options.frame is not None:
        return False
    if options.is_timed and stamp_of(item.source):
        return read_undeveloped(item.source)._metadata.frame_seconds is not None
    return is_video(item.source)


def _message(item: BatchItem, error: Exception) -> str:
    if isinstance(error, FileError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{item.source}: there is not enough memory"
    return f"{item.source}: {error if isinstance(error, CulensError) else repr(error)}"


class _PixelBudget:
    def __init__(self) -> None:
        self._held: dict[int, int] = {}  # by thread
        self._changed = threading.Condition()

    @contextmanager
    def share(self) -> Iterator[None]:
        """Within this block, a file waits after its header until its pixels fit."""
        token = before_decoding.set(self._take)
        sharing = files_at_once.set(lambda: len(self._held))
        try:
            yield
        finally:
            before_decoding.reset(token)
            files_at_once.reset(sharing)
            with self._changed:
                self._held.pop(threading.get_ident(), None)
                self._changed.notify_all()

    def _take(self, pixels: int) -> None:
        with self._changed:
            # A decoder may ask again, and must not wait while it holds a share.
            self._held.pop(threading.get_ident(), None)
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: not self._held or sum(self._held.values()) + pixels <= _MOST_PIXELS_AT_ONCE
            )
            self._held[threading.get_ident()] = pixels
