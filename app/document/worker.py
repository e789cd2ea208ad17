"""The one thread that fills frames."""

import queue
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError

import numpy as np

from culens.document.jobs import (
    Content,
    Deliver,
    Draw,
    Finished,
    Job,
    Outcome,
    Reading,
    Region,
    Role,
)
from culens.document.previews import SLOW_SECONDS
from culens.engine import preview
from culens.engine.base import Drawn, Engine, Memory, Renderer
from culens.engine.cpu import HostResult
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import CudaEngine
from culens.engine.cuda.renderer import CudaRenderer, DeviceResult
from culens.engine.cuda.scopes import vertices_on_cuda
from culens.engine.scopes import Scope, vertices_on_cpu
from culens.errors import CulensError
from culens.files.colour import display_table
from culens.filters.framework.channels import with_channel_axis
from culens.image import Image


class Renderers:
    """One engine's renderers and their last results. Only `stream` is for other threads."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.device: Device | None = engine.device if isinstance(engine, CudaEngine) else None
        self._renderers: dict[Role, Renderer] = {role: engine.renderer() for role in Role}
        self._last: dict[Role, tuple[Content, Drawn]] = {}
        self._used: set[Role] = set()
        self._shown = Role.EXACT
        self._image: Image | None = None
        self._reduced: dict[float, Image] = {}

    def stream(self, role: Role) -> int:
        renderer = self._renderers[role]
        return renderer.queue.stream.handle if isinstance(renderer, CudaRenderer) else 0

    def draw(self, draw: Draw, cancelled: Callable[[], bool]) -> Finished:
        image, stack, display, _ = draw.content
        if image is not self._image:
            self._image, self._reduced = image, {}
            self._close(Role.PREVIEW, Role.ORIGINAL)
        if draw.role is Role.PREVIEW:
            if draw.factor not in self._reduced:
                self._reduced[draw.factor] = preview.reduced_image(image, draw.factor)
            image, stack = self._reduced[draw.factor], preview.reduced_stack(stack, draw.factor)
        self._used.add(draw.role)
        last = self._last.pop(draw.role, None)
        uploaded = last is None or last[0].image is not image
        del last  # on the CPU it holds a whole image
        if draw.role is not Role.ORIGINAL:
            self._shown = draw.role

        kernels, start = self._kernel_count(), time.perf_counter()
        drawn = self._renderers[draw.role].draw(image, stack, draw.frame, display, cancelled)
        seconds = time.perf_counter() - start
        self._last[draw.role] = Content(image, stack, display), drawn
        if draw.role is Role.ORIGINAL and not (stack and display.keep):
            self._close(Role.ORIGINAL)
        described = Drawn(drawn.traits, drawn.timings, None)
        return Finished(described, seconds, self._kernel_count() != kernels, uploaded)

    def write_scope(self, scope: Scope, target: Memory) -> bool:
        if self._shown not in self._last:
            return False
        content, drawn = self._last[self._shown]
        if isinstance(drawn.kept, DeviceResult):
            vertices_on_cuda(scope, drawn.kept, content.display, target)
        elif isinstance(drawn.kept, HostResult):
            vertices = vertices_on_cpu(scope, drawn.kept.pixels, drawn.traits, content.display)
            target.host_array(np.float32)[:] = vertices.ravel()
        return drawn.kept is not None

    def read(self, wanted: Region) -> Reading | None:
        """None outside the result, and for a preview, whose values are not the true ones."""
        if self._shown is not Role.EXACT or Role.EXACT not in self._last:
            return None
        content, drawn = self._last[Role.EXACT]
        region = wanted.within(drawn.traits.size)
        if region is None or drawn.kept is None:
            return None
        x, y, width, height = region
        original, source = content.original(), None
        if not original.stack:
            source = with_channel_axis(content.image.pixels)[y : y + height, x : x + width].copy()
        elif (moved := self._last.get(Role.ORIGINAL)) and moved[0] == original and moved[1].kept:
            source = moved[1].kept.read(*region).copy()
        return Reading(region, drawn.kept.read(*region).copy(), source)

    def prepare(self, content: Content) -> None:
        self._used.add(Role.EXACT)
        self._renderers[Role.EXACT].prepare(content.image, content.stack, content.display)

    def wait_until_prepared(self) -> None:
        self._renderers[Role.EXACT].wait_until_prepared()

    def close(self) -> None:
        self._image, self._reduced = None, {}
        self._close(*Role)

    def _close(self, *roles: Role) -> None:
        for role in self._used.intersection(roles):
            self._used.remove(role)
            self._last.pop(role, None)
            self._renderers[role].close()

    def _kernel_count(self) -> int:
        return self.device.counts["kernels"] if self.device else 0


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
