"""Exporting many files, with decoding, filtering and encoding overlapped."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2

from culens.document.batch_plan import Job
from culens.document.export import export_image
from culens.document.originals import Journal
from culens.engine.base import Engine
from culens.errors import CulensError, FileError
from culens.files.atomic import cannot_write, check_target, clear_drafts
from culens.files.decoders.decoded import before_decoding
from culens.files.options import ExportOptions
from culens.files.reading import read
from culens.files.stamps import stamp_of
from culens.filters.framework.strips import is_cancelled
from culens.stack import Stack

# Of all images under way. A larger image has the memory to itself.
_MOST_PIXELS_AT_ONCE = 128_000_000
DONE_BEFORE = "Left alone, because an unfinished run has already applied these steps."
UNEDITED = "There are no saved edits."


@dataclass(frozen=True)
class Outcome:
    job: Job
    losses: tuple[str, ...] = ()
    error: str | None = None  # names the file
    warning: str = ""  # about a damaged input
    left_alone: str = ""  # why an original needed no replacing

    @property
    def is_written(self) -> bool:
        return not (self.error or self.left_alone)


def run_batch(
    engine: Engine,
    jobs: Sequence[Job],
    stack_for: Callable[[Path], Stack] | None,
    options: ExportOptions,
    *,
    shared: Stack = (),
    report: Callable[[Outcome], None] | None = None,
    cancel: threading.Event | None = None,
) -> list[Outcome]:
    """Does the jobs, making their folders, and returns their outcomes in the same order.

    Each file gets its own steps from `stack_for`, and then the `shared` ones.
    A file that fails stops nothing. `report` is called on this thread as each job ends. Once
    `cancel` is set, every file is either finished or left untouched and without an outcome.
    """
    for folder in {job.target.parent for job in jobs}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = f"{folder} is not a folder" if isinstance(error, FileExistsError) else error
            raise cannot_write(folder, reason) from error
        clear_drafts(folder)
    stop, budget = cancel or threading.Event(), _PixelBudget()
    in_place = {job for job in jobs if job.is_in_place}
    journal = Journal(shared, options) if in_place else None
    only_edits = stack_for and options == ExportOptions(overwrite=True)

    def do(job: Job) -> Outcome:
        options.format_for(job.target)
        if stamp_of(job.source):  # or else reading has more to say
            check_target(job.target, overwrite=options.overwrite)
        with budget.share():
            # The pixels before the edit: if another program applies that meanwhile, it will show.
            image = read(job.source, frame=options.frame) if options.frame else read(job.source)
            is_done = job in in_place and journal and journal.has_replaced(job.source)
            stack = (stack_for(job.source) if stack_for else ()) + (() if is_done else shared)
            has_steps = any(step.enabled for step in stack)
            if job in in_place and (is_done or only_edits) and not has_steps:
                return Outcome(job, left_alone=DONE_BEFORE if is_done else UNEDITED)
            if stop.is_set():
                raise CancelledError
            is_cancelled.set(stop.is_set)
            export = partial(export_image, journal=journal) if job in in_place else export_image
            losses = export(engine, image, stack, job.target, options)
            return Outcome(job, losses, warning=image._metadata.warning)

    def attempt(job: Job) -> Outcome | None:
        try:
            return None if stop.is_set() else do(job)
        except CancelledError:
            return None
        except Exception as error:
            return Outcome(job, error=_message(job, error))

    outcomes: dict[Job, Outcome] = {}
    # Each thread takes a file all the way. A spare one costs more than the waits it would fill.
    with ThreadPoolExecutor(cv2.getNumberOfCPUs(), "culens-batch") as pool:
        try:
            # Originals go last, since another job may read one through a link.
            for turn in ([job for job in jobs if (job in in_place) == last] for last in (0, 1)):
                futures = [pool.submit(attempt, job) for job in turn]
                for future in as_completed(futures):
                    if outcome := future.result():
                        outcomes[outcome.job] = outcome
                        if report:
                            report(outcome)
        except BaseException:  # above all Ctrl+C
            stop.set()
            raise
    if journal and all(job in outcomes and not outcomes[job].error for job in jobs):
        journal.finish(job.source for job in in_place)
    return [outcomes[job] for job in jobs if job in outcomes]


def _message(job: Job, error: Exception) -> str:
    if isinstance(error, FileError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{job.source}: there is not enough memory"
    return f"{job.source}: {error if isinstance(error, CulensError) else repr(error)}"


class _PixelBudget:
    def __init__(self) -> None:
        self._held: dict[int, int] = {}  # by thread
        self._changed = threading.Condition()

    @contextmanager
    def share(self) -> Iterator[None]:
        """Within this block, a file waits after its header until its pixels fit."""
        token = before_decoding.set(self._take)
        try:
            yield
        finally:
            before_decoding.reset(token)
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
