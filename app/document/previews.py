"""Decides whether a drag shows reduced previews, and how small they are."""

import bisect
import math
from collections.abc import Hashable

from culens.document.jobs import Content, Finished
from culens.stack import Stack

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
        self._exact: Content | None = None

    def factor(self, content: Content, zoom: float) -> float:
        """1 where the exact frame is quick enough. A preview is no finer than the screen."""
        pixels = _pixel_count(content)
        steps = range(self._first_changed(content), len(content.stack))
        keys = [None, *(_key(content.stack, i) for i in steps if content.stack[i].enabled)]
        cost = max(sum(self._costs.get(key, 0.0) for key in keys), self._least_cost)
        if cost * pixels <= SLOW_SECONDS or pixels < 4 * _LEAST_PIXELS or not content.is_on_host:
            return 1.0
        affordable = bisect.bisect_left(_DIVISORS, math.sqrt(pixels / self._pixels))
        sufficient = bisect.bisect_right(_DIVISORS, 1 / zoom) - 1
        return 1 / _DIVISORS[min(max(affordable, sufficient), len(_DIVISORS) - 1)]

    def note_exact(self, content: Content, finished: Finished, upload_seconds: float) -> None:
        self._exact, self._least_cost = content, 0.0
        if finished.compiled:
            return
        pixels, timings = _pixel_count(content), finished.drawn.timings
        for timing in timings:
            running = [index for index in timing.indices if content.stack[index].enabled]
            for index in running:
                self._note(_key(content.stack, index), timing.seconds / len(running) / pixels)
        if not finished.uploaded:
            rest = finished.seconds - sum(timing.seconds for timing in timings) + upload_seconds
            self._note(None, rest / pixels)

    def note_cancelled(self, content: Content, seconds: float) -> None:
        """On a card a long frame is most often one that compiles."""
        if not self._on_card:
            self._least_cost = max(self._least_cost, seconds / _pixel_count(content))

    def note_preview(self, content: Content, factor: float, finished: Finished) -> None:
        if finished.compiled:
            return
        if finished.seconds / factor**2 < SLOW_SECONDS / 2:
            # The drag has reached values at which the exact frame is worth another try.
            self._costs, self._least_cost = {}, 0.0
        pixels = _pixel_count(content) * factor**2
        rate = pixels / finished.seconds
        # A busy machine slows even the smallest preview, so speed alone would shrink it to a blur.
        legible = min(_LEGIBLE_PIXELS, rate * _LONGEST_SECONDS)
        fitting = max(rate * _AIM_SECONDS, legible, _LEAST_PIXELS)
        # Small swings would hop between two sizes, and each hop reruns the whole stack.
        if finished.seconds > 1.4 * _AIM_SECONDS or finished.seconds < 0.5 * _AIM_SECONDS:
            self._pixels = fitting

    def _note(self, key: Hashable, cost: float) -> None:
        """A card's frame must be slow twice running: once can be another thread's doing."""
        self._costs[key] = min(cost, self._samples.get(key, 0.0)) if self._on_card else cost
        self._samples[key] = cost

    def _first_changed(self, content: Content) -> int:
        if self._exact is None or self._exact.image is not content.image:
            return 0
        pairs = enumerate(zip(self._exact.stack, content.stack, strict=False))
        return next((index for index, (old, new) in pairs if old != new), 0)


def _key(stack: Stack, index: int) -> Hashable:
    return index, stack[index].filter.name


def _pixel_count(content: Content) -> int:
    return int(content.image.pixels.shape[0] * content.image.pixels.shape[1])
