"""The one thread that renders for a window."""

import queue
import threading
import time
import traceback
from collections.abc import Callable

from culens.filters.framework.strips import is_cancelled
from culens.render.renderer import Renderer
from culens.render.request import Request, Result, Sinks
from culens.render.schedule import SLOW_SECONDS


class Worker:
    """Runs what it is given in order. Its owner gives it one request at a time."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._is_superseded = self._is_interrupted = False
        # An executor refuses work at exit, when a canvas that is still open has to be closed.
        self._thread = threading.Thread(target=self._serve, name="culens-render", daemon=True)
        self._thread.start()

    def call(self, function: Callable[[], object]) -> None:
        self._calls.put(function)

    def start(
        self, renderer: Renderer, request: Request, sinks: Sinks, deliver: Callable[[Result], None]
    ) -> None:
        """`deliver` is called on the worker's thread, whatever happens."""
        self._is_superseded = False
        self.call(lambda: deliver(self._render(renderer, request, sinks)))

    def supersede(self) -> None:
        """Cancels the request under way if it is slow. Under a held key, quick ones keep coming."""
        self._is_superseded = True

    def wait(self, interrupting: bool = False) -> None:
        """Returns once all that it was given has ended, and so no lent memory is in use."""
        reached, self._is_interrupted = threading.Event(), interrupting
        self.call(reached.set)
        reached.wait()
        self._is_interrupted = False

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

    def _render(self, renderer: Renderer, request: Request, sinks: Sinks) -> Result:
        result, start = Result(request), time.perf_counter()
        is_cancelled.set(
            lambda: (
                self._is_interrupted
                or (self._is_superseded and time.perf_counter() - start > SLOW_SECONDS)
            )
        )
        try:
            renderer.render(result, sinks)
        except Exception as error:
            result.error = error
        result.seconds = time.perf_counter() - start
        return result
