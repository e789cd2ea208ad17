"""The one thread that renders for a window, and what it is given next."""

import bisect
import math
import queue
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import CancelledError
from operator import attrgetter

from culens.edit.step import Stack
from culens.engine.base import Output
from culens.filters.framework.strips import is_cancelled
from culens.model.image import Image
from culens.model.placement import Region
from culens.render.renderer import Pane, Probe, Renderer, Request, Result, Sinks, is_reducible

SLOW_SECONDS = 0.05
# A preview aims at this, which leaves time to show it within a fifteenth of a second.
_AIM_SECONDS = 0.03
_FIRST_PIXELS = {"cpu": 250_000, "cuda": 2_000_000}
_LEAST_PIXELS = 10_000
# Fewer pixels than these are shown only where they would take longer than this.
_LEGIBLE_PIXELS, _LONGEST_SECONDS = 100_000, 0.15
# Zoomed in, a reduced preview is a blur, so a region may take longer than any other frame.
REGION_SECONDS = 0.5
# A whole frame that takes less is better than a region with an earlier picture's analysis.
_QUICK_SECONDS = 0.003
_REGION_GRID = 64, 16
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
        self._slow_regions: dict[int, int] = {}  # in a row, by the first step that ran

    def scale(self, image: Image, stack: Stack, zoom: float) -> float:
        """1 where the exact frame is quick enough. A preview is no finer than the screen."""
        pixels = _pixel_count(image)
        is_slow = self._cost(image, stack) * pixels > SLOW_SECONDS
        if not is_slow or pixels < 4 * _LEAST_PIXELS or not is_reducible(image):
            return 1.0
        affordable = bisect.bisect_left(_DIVISORS, math.sqrt(pixels / self._pixels))
        sufficient = bisect.bisect_right(_DIVISORS, 1 / zoom) - 1
        return 1 / _DIVISORS[min(max(affordable, sufficient), len(_DIVISORS) - 1)]

    def is_slow(self, image: Image, stack: Stack) -> bool:
        """Whether a whole frame may be. On the CPU a step that has not been timed can be."""
        pixels = _pixel_count(image)
        may_be = not self._on_card and pixels > _FIRST_PIXELS["cpu"]
        return may_be or self._cost(image, stack) * pixels > SLOW_SECONDS

    def is_quick(self, image: Image, stack: Stack) -> bool:
        """Whether all the steps together are known to be."""
        cost = sum([self._samples.get(key, math.inf) for key in _keys(stack, range(len(stack)))])
        return cost * _pixel_count(image) < _QUICK_SECONDS

    def affords(self, image: Image, stack: Stack, region: Region) -> bool:
        """Whether a drag keeps up with it. As with any frame, a card's must be slow twice."""
        seconds = self._cost(image, stack) * region.width * region.height
        slow = self._slow_regions.get(self._first_changed(image, stack), 0)
        return seconds <= REGION_SECONDS and slow <= self._on_card

    def note_region(self, image: Image, stack: Stack, seconds: float) -> None:
        slow = self._slow_regions.pop(index := self._first_changed(image, stack), 0)
        if seconds > REGION_SECONDS:
            self._slow_regions[index] = slow + 1

    def note_exact(self, image: Image, stack: Stack, output: Output, upload_seconds: float) -> None:
        self._exact, self._least_cost = (image, stack), 0.0
        if output.has_compiled:
            return
        # Masks and mixing belong to no step, so they count with the rest.
        pixels, rest = _pixel_count(image), output.seconds + upload_seconds
        for indices, seconds in output.timings:
            rest -= seconds if indices else 0
            for key in (keys := _keys(stack, indices)):
                self._note(key, seconds / len(keys) / pixels)
        if not output.has_loaded:
            self._note(None, rest / pixels)

    def note_cancelled(self, image: Image, seconds: float) -> None:
        """On a card a long frame is most often one that compiles."""
        if not self._on_card:
            self._least_cost = max(self._least_cost, seconds / _pixel_count(image))

    def note_preview(self, image: Image, scale: float, output: Output) -> None:
        # The first at a size also ran the steps above the dragged one, which the next need not.
        if output.has_compiled or output.has_loaded:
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

    def _cost(self, image: Image, stack: Stack) -> float:
        """Of the steps that must run again."""
        keys = _keys(stack, range(self._first_changed(image, stack), len(stack)))
        return max(sum(filter(None, map(self._costs.get, (None, *keys)))), self._least_cost)

    def _note(self, key: Hashable, cost: float) -> None:
        """A card's frame must be slow twice running: once can be another thread's doing."""
        self._costs[key] = min(cost, self._samples.get(key, 0.0)) if self._on_card else cost
        self._samples[key] = cost

    def _first_changed(self, image: Image, stack: Stack) -> int:
        if self._exact is None or self._exact[0] is not image:
            return 0
        pairs = enumerate(zip(self._exact[1], stack, strict=False))
        return next((index for index, (old, new) in pairs if old != new), 0)


def _keys(stack: Stack, indices: Iterable[int]) -> list[Hashable]:
    """Of those steps that are on."""
    return [(index, stack[index].filter.name) for index in indices if stack[index].enabled]


def _pixel_count(image: Image) -> int:
    return int(image.pixels.shape[0] * image.pixels.shape[1])


class Schedule:
    """Compares what is wanted with what has been tried. What has failed is not tried again."""

    def __init__(self, engine: str) -> None:
        self.previews = PreviewPolicy(engine)
        self._panes: dict[int, tuple[Pane, int]] = {}  # by slot, with the time
        self._regions: dict[int, Region] = {}  # of those that are drawn only in part
        self._probes: dict[Probe, Hashable] = {}  # with what each read
        self._has_region_failed = False

    @property
    def is_unfinished(self) -> bool:
        """Whether a preview or only a region is shown."""
        return bool(self._regions) or (0 in self._panes and self._panes[0][0].scale < 1)

    def shows_region(self, wanted: Request) -> bool:
        return 0 in self._regions and self._panes[0] == (wanted.panes[0], wanted.time)

    def region_of(self, wanted: Request) -> Region | None:
        """What to draw first for the visible region. None where whole frames are needed."""
        panes, time, probes, visible, _ = wanted
        if not visible or self._has_region_failed or any(pane.painting for pane in panes):
            return None
        live = (probe for probe in probes if not probe.is_lazy)
        follow = all(probe.inputs_in_region(panes, time) is not None for probe in live)
        return visible.aligned(*_REGION_GRID) if follow else None

    def next(
        self, wanted: Request, is_dragging: bool, preview_zoom: float, is_moving: bool = False
    ) -> tuple[Request, list[int]]:
        """The request with only the probes that are due, and the indices of the panes to draw.

        Unless `preview_zoom` is 0, a slow first pane is reduced, to no finer than that zoom.
        The wanted region is all that is visible. The rest waits while something `is_moving`.
        """
        panes, time, probes, visible, _ = wanted
        first, last, region = panes[0], self._panes.get(0), self.region_of(wanted)
        image = first.source.frame(time)
        if preview_zoom and last and self._shows(0, first.at(last[0].scale), time, visible):
            first = last[0]
        elif preview_zoom and not (region and self.previews.affords(image, first.stack, region)):
            first = first.at(self.previews.scale(image, first.stack, preview_zoom))
        others = panes[1:]
        if first.scale < 1:  # what lies over the preview follows it, and other panes wait
            over = (pane for pane in others if pane.mask is not None or pane.painting)
            others, region = tuple(pane.at(first.scale) for pane in over), None
        panes = (first, *others)
        slots = [*map(Request(panes).slot, range(len(panes)))]
        for slot in self._regions.keys() - slots:
            self.forget(slot)

        def lacking(part: Region | None) -> list[int]:
            return [i for i, at in enumerate(slots) if not self._shows(at, panes[i], time, part)]

        drawn = lacking(visible) if region else []
        is_first = drawn and (is_moving or self.previews.is_slow(image, first.stack))
        if not (region and (is_first or (is_moving and self._regions))):
            region, drawn = None, lacking(None)
        for index in drawn:
            self._panes[slots[index]] = panes[index], time
            self._regions.pop(slots[index], None)
        is_quick = bool(region) and self.previews.is_quick(image, first.stack)
        request = Request(panes, time, (), region, is_quick)

        tried, self._probes = self._probes, {}
        due: list[Probe] = []
        for probe in sorted(probes, key=attrgetter("is_lazy")):
            subject = before = tried.get(probe)
            waits = probe.is_lazy and (is_dragging or drawn or due)
            if not (waits or (region and probe.inputs_in_region(panes, time) is None)):
                inputs = request.inputs_of(probe)
                # An answer from a region may be missing or sampled, so the whole frame asks again.
                subject = inputs and (inputs, time, bool(region) and panes[0] in inputs)
            if self._probes.setdefault(probe, subject) != before and probe not in due:
                due.append(probe)
        return request._replace(probes=tuple(due)) if due else request, drawn

    def note(self, result: Result, drawn: list[int], upload_seconds: float) -> None:
        """Call it for each request that `next` gave."""
        pane, is_cancelled = result.request.panes[0], isinstance(result.error, CancelledError)
        image, region = pane.source.frame(result.request.time), result.request.region
        for index, each in result.outputs.items():
            if region and each.tile:
                self._regions[result.request.slot(index)] = region
        # A whole frame then follows, which may fit the card in tiles, or else reports the error.
        self._has_region_failed = bool(region and result.error and not is_cancelled)
        output = result.outputs.get(0)
        # One that is cancelled early says nothing.
        is_timed = not output.has_compiled if output else result.seconds > REGION_SECONDS
        if region and 0 in drawn and is_timed:
            self.previews.note_region(image, pane.stack, result.seconds)
        if output and pane.scale < 1:
            self.previews.note_preview(image, pane.scale, output)
        elif output and not output.tile:
            self.previews.note_exact(image, pane.stack, output, upload_seconds)
        elif is_cancelled and 0 in drawn and pane.scale == 1 and not output:
            self.previews.note_cancelled(image, result.seconds)
        is_cancelled |= self._has_region_failed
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
            self._regions.pop(tried, None)
        else:
            self._probes.pop(tried, None)

    def forget_all(self) -> None:
        self._panes, self._regions, self._probes = {}, {}, {}

    def _shows(self, slot: int, pane: Pane, time: int, part: Region | None) -> bool:
        """That part of it, or else all."""
        drawn = self._regions.get(slot)
        is_covered = not drawn or bool(part and drawn.covers(part))
        return is_covered and self._panes.get(slot) == (pane, time)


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
        self,
        renderer: Renderer,
        request: Request,
        sinks: Sinks,
        deliver: Callable[[Result], None],
        patience: float = math.inf,
    ) -> None:
        """`deliver` is called on the worker's thread, whatever happens.

        The request is cancelled after so many seconds of `patience`.
        """
        self._is_superseded = False
        self.call(lambda: deliver(self._render(renderer, request, sinks, patience)))

    def supersede(self) -> None:
        """Cancels the request under way if it is slow. Under a held key, quick ones keep coming."""
        self._is_superseded = True

    def wait(self, interrupting: bool = False, most_seconds: float | None = None) -> None:
        """Returns once all that it was given has ended, and so no lent memory is in use.

        With `most_seconds` it may return sooner.
        """
        reached, self._is_interrupted = threading.Event(), interrupting
        self.call(reached.set)
        reached.wait(most_seconds)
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

    def _render(
        self, renderer: Renderer, request: Request, sinks: Sinks, patience: float
    ) -> Result:
        result, start = Result(request), time.perf_counter()
        is_cancelled.set(
            lambda: (
                self._is_interrupted
                or time.perf_counter() - start > (SLOW_SECONDS if self._is_superseded else patience)
            )
        )
        try:
            renderer.render(result, sinks)
        except Exception as error:
            result.error = error
        result.seconds = time.perf_counter() - start
        return result
