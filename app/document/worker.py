"""The one thread that fills frames."""

import contextlib
import queue
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError

from culens.document.jobs import (
    Deliver,
    Job,
    Outcome,
)
from culens.document.previews import SLOW_SECONDS
from culens.document.renderers import Renderers
from culens.errors import CulensError
from culens.files.colour import display_table
from culens.image import Image


class RenderWorker:
    """Runs what it is given in order. Its owner gives it one job at a time."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._interrupted = threading.Event()
        # An executor refuses work at exit, when a canvas that is still open has to be closed.
        self._thread = threading.Thread(target=self._serve, name="culens-render", daemon=True)
        self._thread.start()

    def call(self, function: Callable[[], object]) -> None:
        self._calls.put(function)

    def start(self, renderers: Renderers, job: Job, deliver: Deliver) -> None:
        """`deliver` is called on the worker's thread, whatever happens."""
        self.call(lambda: deliver(self._run(renderers, job)))

    def interrupt(self) -> None:
        """Cancels the job under way, and returns once no lent memory is in use."""
        reached = threading.Event()
        self._interrupted.set()
        self.call(reached.set)
        reached.wait()
        self._interrupted.clear()

    def stop(self) -> None:
        self._calls.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while function := self._calls.get():
            try:
                function()
            except Exception:
                traceback.print_exc()
            del function  # it can hold an image

    def _run(self, renderers: Renderers, job: Job) -> Outcome:
        outcome, start = Outcome(job), time.perf_counter()

        def cancelled() -> bool:
            # A quick frame is always finished, so that frames keep coming under a held key.
            slow = job.superseded.is_set() and time.perf_counter() - start > SLOW_SECONDS
            return slow or self._interrupted.is_set()

        try:
            if job.colours:
                self._find_colours(outcome, *job.colours)
            for draw in job.draws:
                outcome.finished[draw.role] = renderers.draw(draw, cancelled)
            outcome.scope_written = bool(job.scope and renderers.write_scope(*job.scope))
            outcome.readings = {name: renderers.read(region) for name, region in job.regions}
            if job.histogram:
                # The frame that runs the same steps reports what is wrong with them.
                with contextlib.suppress(CulensError):
                    outcome.histogram = renderers.histogram(job.histogram[1], cancelled)
            if job.prepare:
                renderers.prepare(job.prepare)
        except CancelledError:
            outcome.cancelled_after = time.perf_counter() - start
        except Exception as error:
            outcome.error = error
        return outcome

    def _find_colours(self, outcome: Outcome, image: Image, monitor: bytes | None) -> None:
        try:
            outcome.table = display_table(image, monitor)
        except CulensError as error:
            outcome.notice = f"Colours are shown unconverted: {error}"
