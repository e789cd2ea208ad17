"""The one thread that renders for a window, and what it is given next."""

import bisect
import math
import queue
import threading
import time
import traceback
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError

from culens.edit.step import Stack
from culens.engine.base import Output
from culens.filters.framework.strips import is_cancelled
from culens.model.image import Image
from culens.render.renderer import Pane, Probe, Renderer, Request, Result, Sinks, is_reducible

SLOW_SECONDS = 0.05
# A preview aims at this, which leaves time to show it within a fifteenth of a second.
_AIM_SECONDS = 0.03
_FIRST_PIXELS = {"cpu": 250_000, "cuda": 2_000_000}
_LEAST_PIXELS = 10_000
# Fewer pixels than these are shown only where they would take longer than this.
_LEGIBLE_PIXELS, _LONGEST_SECONDS = 100_000, 0.15
# Few sizes, because each needs its own reduced image.
_DIVISORS = (1.5, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128, 256)


class PreviewPolicy:
    """Learns from every frame what each step costs for a pixel of the source."""

    def __init__(self, engine: str) -> None:
        self._on_card = engine == "cuda"
        self._pixels = float(_FIRST_PIXELS[engine])
        self._costs: dict[Hashable, float] = {}
        self._samples: dict[Hashable, float] = {}
        self._least_cost = 0.0
        self._exact: tuple[Image, Stack] | None = None

    def scale(self, image: Image, stack: Stack, zoom: float) -> float:
        """1 where the exact frame is quick enough. A preview is no finer than the screen."""
        pixels = _pixel_count(image)
        steps = range(self._first_changed(image, stack), len(stack))
        keys = [None, *(_key(stack, i) for i in steps if stack[i].enabled)]
        cost = max(sum(self._costs.get(key, 0.0) for key in keys), self._least_cost)
        if cost * pixels <= SLOW_SECONDS or pixels < 4 * _LEAST_PIXELS or not is_reducible(image):
            return 1.0
        affordable = bisect.bisect_left(_DIVISORS, math.sqrt(pixels / self._pixels))
        sufficient = bisect.bisect_right(_DIVISORS, 1 / zoom) - 1
        return 1 / _DIVISORS[min(max(affordable, sufficient), len(_DIVISORS) - 1)]

    def note_exact(self, image: Image, stack: Stack, output: Output, upload_seconds: float) -> None:
        self._exact, self._least_cost = (image, stack), 0.0
        if output.has_compiled:
            return
        pixels, timings = _pixel_count(image), output.timings
        for timing in timings:
            running = [index for index in timing.indices if stack[index].enabled]
            for index in running:
                self._note(_key(stack, index), timing.seconds / len(running) / pixels)
        if not output.has_loaded:
            # Masks and mixing belong to no step, so they count with the rest.
            own = sum(timing.seconds for timing in timings if timing.indices)
            rest = output.seconds - own + upload_seconds
            self._note(None, rest / pixels)

    def note_cancelled(self, image: Image, seconds: float) -> None:
        """On a card a long frame is most often one that compiles."""
        if not self._on_card:
            self._least_cost = max(self._least_cost, seconds / _pixel_count(image))

    def note_preview(self, image: Image, scale: float, output: Output) -> None:
        if output.has_compiled:
            return
        if output.seconds / scale**2 < SLOW_SECONDS / 2:
            # The drag has reached values at which the exact frame is worth another try.
            self._costs, self._least_cost = {}, 0.0
        pixels = _pixel_count(image) * scale**2
        rate = pixels / output.seconds
        # A busy machine slows even the smallest preview, so speed alone would shrink it to a blur.
        legible = min(_LEGIBLE_PIXELS, rate * _LONGEST_SECONDS)
        fitting = max(rate * _AIM_SECONDS, legible, _LEAST_PIXELS)
        # Small swings would hop between two sizes, and each hop reruns the whole stack.
        if output.seconds > 1.4 * _AIM_SECONDS or output.seconds < 0.5 * _AIM_SECONDS:
            self._pixels = fitting

    def _note(self, key: Hashable, cost: float) -> None:
        """A card's frame must be slow twice running: once can be another thread's doing."""
        self._costs[key] = min(cost, self._samples.get(key, 0.0)) if self._on_card else cost
        self._samples[key] = cost

    def _first_changed(self, image: Image, stack: Stack) -> int:
        if self._exact is None or self._exact[0] is not image:
            return 0
        pairs = enumerate(zip(self._exact[1], stack, strict=False))
        return next((index for index, (old, new) in pairs if old != new), 0)


def _key(stack: Stack, index: int) -> Hashable:
    return index, stack[index].filter.name


def _pixel_count(image: Image) -> int:
    return int(image.pixels.shape[0] * image.pixels.shape[1])


class Schedule:
    """Compares what is wanted with what has been tried. What has failed is not tried again."""

    def __init__(self, engine: str) -> None:
        self.previews = PreviewPolicy(engine)
        self._panes: dict[int, tuple[Pane, int]] = {}  # by slot, with the time
        self._probes: dict[Probe, Hashable] = {}  # with what each read

    @property
    def shows_preview(self) -> bool:
        return 0 in self._panes and self._panes[0][0].scale < 1

    def next(
        self, wanted: Request, is_dragging: bool, preview_zoom: float
    ) -> tuple[Request, list[int]]:
        """The request with only the probes that are due, and the indices of the panes to draw.

        Unless `preview_zoom` is 0, a slow first pane is reduced, to no finer than that zoom.
        """
        panes, time, probes = wanted
        first, last = panes[0], self._panes.get(0)
        if preview_zoom and last and last == (first._replace(scale=last[0].scale), time):
            first = last[0]
        elif preview_zoom:
            scale = self.previews.scale(first.source.frame(time), first.stack, preview_zoom)
            first = first._replace(scale=scale)
        others = panes[1:]
        if first.scale < 1:  # what lies over the preview follows it, and other panes wait
            over = (pane for pane in others if pane.mask is not None or pane.painting)
            others = tuple(pane._replace(scale=first.scale) for pane in over)
        panes = (first, *others)
        slots = [Request(panes).slot(index) for index in range(len(panes))]
        drawn = [i for i, slot in enumerate(slots) if self._panes.get(slot) != (panes[i], time)]
        self._panes |= {slots[index]: (panes[index], time) for index in drawn}

        self._probes = {probe: self._probes[probe] for probe in probes if probe in self._probes}
        due: list[Probe] = []
        for probe in sorted(dict.fromkeys(probes), key=lambda probe: probe.is_lazy):
            if probe.is_lazy and (is_dragging or drawn or due):
                break
            inputs = probe.inputs(panes, time)
            if self._probes.get(probe) != (subject := inputs and (inputs, time)):
                self._probes[probe] = subject
                due.append(probe)
        return Request(panes, time, tuple(due)), drawn

    def note(self, result: Result, drawn: list[int], upload_seconds: float) -> None:
        """Call it for each request that `next` gave."""
        pane, is_cancelled = result.request.panes[0], isinstance(result.error, CancelledError)
        image = pane.source.frame(result.request.time)
        if (output := result.outputs.get(0)) and pane.scale < 1:
            self.previews.note_preview(image, pane.scale, output)
        elif output:
            self.previews.note_exact(image, pane.stack, output, upload_seconds)
        elif is_cancelled and 0 in drawn and pane.scale == 1:
            self.previews.note_cancelled(image, result.seconds)
        # After an error only the pane that raised it has been tried.
        for index in [i for i in drawn if i not in result.outputs][0 if is_cancelled else 1 :]:
            self.forget(result.request.slot(index))
        for probe in result.request.probes:
            # One that reads no pane has only missed its turn.
            missed = drawn and probe not in result.answers and not self._probes.get(probe)
            if is_cancelled or missed:
                self.forget(probe)

    def forget(self, tried: int | Probe) -> None:
        """A pane's slot or a probe, which is then due again."""
        if isinstance(tried, int):
            self._panes.pop(tried, None)
        else:
            self._probes.pop(tried, None)

    def forget_all(self) -> None:
        self._panes, self._probes = {}, {}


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
