"""Exporting many files, with decoding, filtering and encoding overlapped."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2

from culens.document.batch_plan import Job
from culens.document.export import export_image
from culens.engine.base import Engine
from culens.errors import CulensError, FileError
from culens.files.atomic import cannot_write, check_target
from culens.files.decoders.decoded import before_decoding
from culens.files.options import ExportOptions
from culens.files.reading import read
from culens.filters.framework.strips import is_cancelled
from culens.stack import Stack

# Of all images under way. A larger image has the memory to itself.
_MOST_PIXELS_AT_ONCE = 128_000_000


@dataclass(frozen=True)
class Outcome:
    job: Job
    losses: tuple[str, ...] = ()
    error: str | None = None  # names the file


def run_batch(
    engine: Engine,
    jobs: Sequence[Job],
    stack_for: Callable[[Path], Stack],
    options: ExportOptions,
    *,
    report: Callable[[Outcome], None] | None = None,
    cancel: threading.Event | None = None,
) -> list[Outcome]:
    """Does the jobs, making their folders, and returns their outcomes in the same order.

    A file that fails stops nothing. `report` is called on this thread as each job ends. Once
    `cancel` is set, every file is either finished or left untouched and without an outcome.
    """
    for folder in {job.target.parent for job in jobs}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = "it is not a folder" if isinstance(error, FileExistsError) else error
            raise cannot_write(folder, reason) from error
    stop, budget = cancel or threading.Event(), _PixelBudget()

    def do(job: Job) -> tuple[str, ...]:
        options.format_for(job.target)
        check_target(job.target, overwrite=options.overwrite)
        stack = stack_for(job.source)
        with budget.share():
            image = read(job.source)
            if stop.is_set():
                raise CancelledError
            is_cancelled.set(stop.is_set)
            return export_image(engine, image, stack, job.target, options)

    def attempt(job: Job) -> Outcome | None:
        try:
            return None if stop.is_set() else Outcome(job, losses=do(job))
        except CancelledError:
            return None
        except Exception as error:
            return Outcome(job, error=_message(job, error))

    # Each thread takes a file all the way. A spare one costs more than the waits it would fill.
    with ThreadPoolExecutor(cv2.getNumberOfCPUs(), "culens-batch") as pool:
        try:
            futures = [pool.submit(attempt, job) for job in jobs]
            for future in as_completed(futures):
                if (outcome := future.result()) and report:
                    report(outcome)
        except BaseException:  # above all Ctrl+C
            stop.set()
            raise
    return [outcome for future in futures if (outcome := future.result())]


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
