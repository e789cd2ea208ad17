"""The CPU engine."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from culens.engine import native
from culens.engine.base import (
    Engine,
    Evaluator,
    FullResult,
    Output,
    Timing,
    Value,
    host_output,
    image_of,
)
from culens.engine.cache import BUDGET_BYTES, Cache, full_key
from culens.engine.cpu_nodes import float_bytes, run_node, run_once
from culens.engine.measuring import on_cpu
from culens.engine.measuring.questions import Differences, Map, Painting, Pair, Survey
from culens.engine.node import Plan
from culens.engine.scopes import Scope, vertices_on_cpu
from culens.engine.sinks import HostArray, Memory, Screen, Sink, is_shown_as_stored
from culens.filters.framework import channels
from culens.filters.framework.strips import in_strips
from culens.filters.framework.traits import Traits
from culens.model.display import displayed, screen_curve
from culens.model.placement import Region
from culens.model.samples import FLOAT32, UINT8, Array, ValueRange, from_unit, to_unit


class CpuEngine(Engine):
    name = "cpu"

    def __init__(self, notice: str | None = None) -> None:
        self.notice = notice
        self.description = f"CPU, {cv2.getNumberOfCPUs()} cores"

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        assert isinstance(sink, HostArray)
        return host_output(plan, sink, partial(run_once, plan))

    def ask(self, plans: Sequence[Plan], question: Callable[[list[FullResult]], Value]) -> Value:
        return question([HostResult(each, run_once(each, each[-1].traits.depth)) for each in plans])

    def evaluator(self) -> Evaluator:
        return CpuEvaluator()


class HostResult(FullResult):
    def __init__(self, plan: Plan, pixels: Array) -> None:
        super().__init__(plan)
        self._pixels = pixels

    def write_scope(self, scope: Scope, traits: Traits, shown: ValueRange, target: Memory) -> None:
        vertices = vertices_on_cpu(scope, self._pixels, traits, shown)
        target.host_array(np.float32)[:] = vertices.ravel()

    def read_native(self, region: Region) -> Array:
        x, y, width, height = region
        return self._pixels[y : y + height, x : x + width].copy()

    def differences(self, reference: FullResult) -> Differences:
        return on_cpu.differences(*self._beside(reference))

    def score(self, reference: FullResult, name: Map) -> float:
        return on_cpu.score(on_cpu.error_map(*self._beside(reference), name), name)

    def write_map(self, reference: FullResult, name: Map, target: Memory) -> None:
        target.host_array(np.float32)[:] = on_cpu.error_map(*self._beside(reference), name).ravel()

    def survey(self) -> Survey:
        return on_cpu.survey(on_cpu.values(self._pixels, self.traits))

    def paint(self, reference: FullResult | None, painting: Painting, sink: Screen) -> ValueRange:
        if reference and painting.error:
            plane = on_cpu.error_map(*self._beside(reference, painting.channel), painting.error)
        else:
            plane = on_cpu.values(self._pixels, self.traits)
        ends = painting.ends or on_cpu.survey(plane).ends
        on_cpu.paint(plane, painting._replace(ends=ends), sink.host_array())
        return ends

    def _beside(self, reference: FullResult, channel: int = -1) -> tuple[Pair, Array, Array]:
        assert isinstance(reference, HostResult)
        return self.pair_with(reference, channel), reference._pixels, self._pixels


class CpuEvaluator(Evaluator):
    def __init__(self) -> None:
        self._cache: Cache[Array] = Cache(lambda _: None, BUDGET_BYTES)

    def retain(self, plans: Sequence[Plan]) -> None:
        self._cache.retain(plans)

    def evaluate(self, plan: Plan, sink: Sink, keep: bool = False) -> Output:
        assert isinstance(sink, Screen)
        is_new, traits = plan[0].key not in self._cache.values, plan[-1].traits
        timings = self._compute(plan, sink.display_range)
        pixels = self._cache.values[full_key(plan[-1])]
        _present(pixels, traits, sink.display_range, sink.host_array())
        return Output(plan, tuple(timings), has_loaded=is_new)

    def full_results(self, plans: Sequence[Plan]) -> list[FullResult]:
        for plan in plans:
            if full_key(plan[-1]) not in self._cache.values:
                self._compute(plan, (0, 1))
        return [HostResult(plan, self._cache.values[full_key(plan[-1])]) for plan in plans]

    def close(self) -> None:
        self._cache.clear()

    def _compute(self, plan: Plan, shown: ValueRange) -> list[Timing]:
        """Leaves the full result in the cache, since here keeping it costs no time."""
        cache, source, timings = self._cache, plan[0], []
        for node in plan:
            if node.is_load and node.key not in cache.values:
                cache.put(node.key, native.native_pixels(image_of(node)))
        # An 8-bit export takes the same way, so the screen shows its very pixels.
        is_rounded = source.traits.depth == UINT8 and is_shown_as_stored(source.traits, shown)
        order = cache.pending(plan)
        for position, node in enumerate(order):
            start, inputs = time.perf_counter(), [cache.values[each.key] for each in node.inputs]
            if node is order[-1]:
                dtype = UINT8 if is_rounded or node.is_mask else None
                cache.put(full_key(node), run_node(node, inputs, dtype))
            else:
                cache.make_room(float_bytes(node.traits), order[position:])
                pixels = run_node(node, inputs, None)
                cache.put(node.key, pixels, pixels.nbytes, node.is_mask)
            timings.append(Timing(node.indices, time.perf_counter() - start))
        return timings


def _present(pixels: Array, traits: Traits, shown: ValueRange, screen: Array) -> None:
    if traits.data_channel:
        pixels, traits = channels.colour_of(pixels, traits), traits._replace(data_channel=False)
    if pixels.shape[:2] != screen.shape[:2]:
        pixels = reduced(pixels, traits, (screen.shape[1], screen.shape[0]))

    def strip(rows: Array) -> Array:
        colour = displayed(to_unit(rows[..., : traits.colours]), traits.encoding, shown)
        if traits.emits_light:
            # The screen cannot add light, so it gets as much alpha as carries it.
            alpha = rows[..., -1:]
            weight = np.where(alpha == 0, 1, alpha)
            light = colour * weight
            rows = np.fmax(alpha, light.max(axis=2, keepdims=True).clip(None, 1))
            colour = light / np.fmax(rows, channels.LEAST_ALPHA)
        colour = screen_curve(traits.encoding).encode(colour)
        return from_unit(channels.with_alpha_of(rows, colour, traits), UINT8)

    plain = is_shown_as_stored(traits, shown)
    pixels = channels.converted(pixels, UINT8) if plain else in_strips(strip, pixels)
    if traits.alpha:
        screen[:] = channels.as_rgb(pixels)
    else:
        code = cv2.COLOR_RGB2RGBA if traits.colours == 3 else cv2.COLOR_GRAY2RGBA
        cv2.cvtColor(pixels, code, dst=screen)


def reduced(pixels: Array, traits: Traits, size: tuple[int, int]) -> Array:
    """Area means of native pixels, in their own type. Missing is what is mostly missing."""
    if traits.missing and not (is_valid := np.isfinite(pixels)).all():
        whole = traits._replace(missing="")
        share = reduced(is_valid.astype(FLOAT32), whole._replace(alpha=False), size)
        sums = reduced(np.where(is_valid, pixels, 0), whole, size)
        weights = share.copy()
        if traits.alpha:  # which has weighted the colour's sums
            marks = np.dstack([is_valid[..., :-1], np.where(is_valid, pixels, 0)[..., -1:]])
            weights[..., :-1] = reduced(marks, whole, size)[..., :-1]
        means = sums / np.maximum(weights, np.float32(channels.LEAST_ALPHA))
        return np.where(share < 0.5, np.float32(traits.missing), means)
    plain = not traits.alpha and pixels.dtype != FLOAT32
    values = pixels if plain else channels.weighted(channels.finite(pixels), traits)
    small = channels.with_channel_axis(cv2.resize(values, size, interpolation=cv2.INTER_AREA))
    return channels.converted(channels.unweighted(small, traits), pixels.dtype)
