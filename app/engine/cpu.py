"""The CPU engine."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import prod

import cv2
import numpy as np

from culens.engine import native
from culens.engine.analyses import Analyses
from culens.engine.base import (
    Engine,
    Evaluator,
    FullResult,
    Output,
    Timing,
    Value,
    host_output,
)
from culens.engine.cache import BUDGET_BYTES, Cache, full_key
from culens.engine.data_channel import apart_on_cpu
from culens.engine.light import filter_on_cpu
from culens.engine.masks.stage import Stage
from culens.engine.measuring import on_cpu
from culens.engine.measuring.questions import Differences, Map, Painting, Pair, Survey
from culens.engine.node import Apply, Cut, Key, Node, Plan, Points, image_of, pending
from culens.engine.scopes import Scope, vertices_on_cpu
from culens.engine.screen import is_shown_as_stored, present
from culens.engine.sinks import HostArray, Memory, Screen, Sink
from culens.engine.tiles import extents, tile_of
from culens.filters.framework import channels
from culens.filters.framework.inputs import MaskFilter, MultiInputFilter
from culens.filters.framework.missing import around_missing_on_cpu
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import points_on_cpu
from culens.filters.framework.strips import in_parallel, stop_if_cancelled
from culens.filters.framework.traits import Traits
from culens.model.errors import NotEnoughMemoryError
from culens.model.placement import Region, grid_of
from culens.model.samples import FLOAT32, UINT8, Array, DType, ValueRange

_ALWAYS_FITS_BYTES = 256 * 2**20
_TILE = 2048, 256
_MOST_OVERLAP = 1.25  # a tile with its margins, over the tile


class CpuEngine(Engine):
    name = "cpu"

    def __init__(self, notice: str | None = None) -> None:
        self.notice = notice
        self.description = f"CPU, {cv2.getNumberOfCPUs()} cores"

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        assert isinstance(sink, HostArray)
        return host_output(plan, sink, partial(_run_once, plan))

    def ask(self, plans: Sequence[Plan], question: Callable[[list[FullResult]], Value]) -> Value:
        return question(
            [HostResult(each, _run_once(each, each[-1].traits.depth)) for each in plans]
        )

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

    def write_map(
        self, reference: FullResult, name: Map, target: Memory, channel: int = -1
    ) -> None:
        errors = on_cpu.error_map(*self._beside(reference, channel), name)
        target.host_array(np.float32)[:] = errors.ravel()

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
        self._analyses = Analyses()

    def evaluate(self, plan: Plan, sink: Sink, keep: bool = False) -> Output:
        assert isinstance(sink, Screen)
        is_new, traits = plan[0].key not in self._cache.values, plan[-1].traits
        timings = self._compute(plan, sink.display_range)
        pixels = self._cache.values[full_key(plan[-1])]
        present(pixels, traits, sink.display_range, sink.host_array())
        return Output(plan, tuple(timings), has_loaded=is_new)

    def full_results(self, plans: Sequence[Plan]) -> list[FullResult]:
        for plan in plans:
            if full_key(plan[-1]) not in self._cache.values:
                self._compute(plan, (0, 1))
        return [HostResult(plan, self._cache.values[full_key(plan[-1])]) for plan in plans]

    def close(self) -> None:
        self._cache.clear()
        self._analyses.retain([])

    def _compute(self, plan: Plan, shown: ValueRange) -> list[Timing]:
        """Leaves the full result in the cache, since here keeping it costs no time."""
        cache, source, timings = self._cache, plan[0], []
        for node in plan:
            if node.is_load and node.key not in cache.values:
                cache.put(node.key, native.native_pixels(image_of(node)))
        # An 8-bit export takes the same way, so the screen shows its very pixels.
        is_rounded = source.traits.depth == UINT8 and is_shown_as_stored(source.traits, shown)
        last = plan[-1]
        if isinstance(last.operation, Apply) and isinstance(last.operation.filter, MaskFilter):
            # It takes seconds, so its floats are kept for a step that may be added.
            plan = [*plan, Node(Points(()), (last,), last.traits, Key())]
        order = cache.pending(plan)
        for position, node in enumerate(order):
            start, inputs = time.perf_counter(), [cache.values[each.key] for each in node.inputs]
            if node is order[-1]:
                dtype = UINT8 if is_rounded or node.is_mask else None
                with self._analyses.around(node):
                    cache.put(full_key(last), _run_node(node, inputs, dtype))
            else:
                cache.make_room(_byte_count(node.traits), order[position:])
                with self._analyses.around(node):
                    pixels = _run_node(node, inputs, None)
                cache.put(node.key, pixels, pixels.nbytes, node.is_mask)
            timings.append(Timing(node.indices, time.perf_counter() - start))
        return timings


def _run_once(plan: Plan, dtype: DType) -> Array:
    """Without a cache. In tiles, the floats between steps stay in the processor's own."""
    if not _gains_by_tiles(plan):
        return _run_whole(plan, dtype)
    traits = plan[-1].traits

    def fill(place: Region) -> None:
        tile = tile_of(plan, place)
        result[place.slices] = _run_whole(tile.plan, dtype)[tile.kept.slices]

    with memory_for(_byte_count(traits, dtype)):
        result = np.empty((traits.height, traits.width, traits.channels), dtype)
    in_parallel(fill, grid_of(traits.size, _TILE))
    return result


def _gains_by_tiles(plan: Plan) -> bool:
    """Where two filters of neighbours need little margin, and each core gets a few tiles."""
    places = grid_of(plan[-1].traits.size, _TILE)
    if sum(node.can_run_in_region for node in plan) < 2 or len(places) < cv2.getNumberOfCPUs():
        return False
    found = extents(plan, places[len(places) // 2])
    return max(each.width * each.height for each in found.values()) <= _MOST_OVERLAP * prod(_TILE)


def _run_whole(plan: Plan, dtype: DType) -> Array:
    """Each result goes once its last reader has run."""
    order = pending(plan)
    values = {node.key: native.native_pixels(image_of(node)) for node in plan if node.is_load}
    last_readers = {each.key: node for node in order for each in node.inputs}
    for node in order:
        inputs = [values[each.key] for each in node.inputs]
        values = {key: values[key] for key in values if last_readers.get(key) is not node}
        values[node.key] = _run_node(node, inputs, dtype if node is order[-1] else None)
    return values[order[-1].key]


def _run_node(node: Node, inputs: list[Array], dtype: DType | None) -> Array:
    """Without a `dtype` the result is unrounded, in whichever native type holds it."""
    operation, traits = node.operation, node.traits
    if isinstance(operation, Cut):
        return np.ascontiguousarray(inputs[0][operation.region.slices])
    if isinstance(operation, Stage):
        stop_if_cancelled()
        with memory_for(_byte_count(traits)):
            return channels.converted(operation.on_cpu(inputs), dtype or operation.depth)
    if traits.data_channel:
        return apart_on_cpu(_run_node, node, inputs, dtype)
    pixels, mask = inputs[0], inputs[1] if node.inputs[1:] and node.inputs[1].is_mask else None
    if isinstance(operation, Apply):
        given = node.given
        if node.inputs[0].is_load and native.is_searched(image_of(node.inputs[0])):
            given = given._replace(is_searched=True)
        if operation.region:
            return _apply_in_region(operation, pixels, mask, given, traits, dtype)
        return _apply(operation, pixels, mask, given, traits, dtype, inputs)
    if node.is_copy:
        return channels.converted(pixels, dtype or pixels.dtype)
    dtype = dtype or FLOAT32
    with memory_for(_byte_count(traits, dtype)):
        if isinstance(operation, Mix):
            return operation.on_cpu(pixels, inputs[-1], traits, mask, dtype)
        assert isinstance(operation, Points)
        if not operation.mix:
            return points_on_cpu(pixels, operation.steps, traits, dtype)
        with memory_for(_byte_count(traits)):
            above = points_on_cpu(pixels, operation.steps, traits, FLOAT32)
        return operation.mix.on_cpu(pixels, above, traits, mask, dtype)


def _apply(
    step: Apply,
    pixels: Array,
    mask: Array | None,
    given: Traits,
    made: Traits,
    dtype: DType | None,
    inputs: Sequence[Array] = (),
) -> Array:
    stop_if_cancelled()
    is_bytes = pixels.dtype == UINT8 and dtype is not None and dtype == UINT8
    needed = step.filter._cpu_pixels(given, made) * made.channels * FLOAT32.itemsize
    with memory_for(needed), np.errstate(all="ignore"):
        rounded = is_bytes and not (step.mix or given.alpha)
        if step.context and isinstance(step.filter, MultiInputFilter):
            run = partial(step.filter._cpu, inputs=step.named(inputs), context=step.context)
            result = around_missing_on_cpu(run, step.filter, pixels, given)
        else:
            within = mask if step.is_confined else None
            result = filter_on_cpu(step.filter, pixels, given, rounded, within)
        if step.mix:
            return step.mix.on_cpu(pixels, result, made, mask, dtype or FLOAT32)
        return channels.converted(np.ascontiguousarray(result), dtype or result.dtype)


def _apply_in_region(
    step: Apply, pixels: Array, mask: Array | None, given: Traits, made: Traits, dtype: DType | None
) -> Array:
    assert step.region
    assert mask is not None
    window, dtype = step.region.slices, dtype or FLOAT32
    given, own = given.in_tile(step.region), made.in_tile(step.region)
    part = _apply(step, np.ascontiguousarray(pixels[window]), mask[window], given, own, dtype)
    with memory_for(_byte_count(made)):
        result = channels.converted(channels.as_rgb(pixels) if made.colours == 3 else pixels, dtype)
        result = pixels.copy() if result is pixels else np.ascontiguousarray(result)
    result[window] = part
    return result


def _byte_count(traits: Traits, dtype: DType = FLOAT32) -> int:
    return traits.width * traits.height * traits.channels * dtype.itemsize


def _free_bytes() -> int:
    import psutil  # slow to load, and only large images need it

    return psutil.virtual_memory().available


@contextmanager
def memory_for(byte_count: int, work: str = "stack") -> Iterator[None]:
    """Asks first, because Linux grants too much and then ends the process."""

    def refusal() -> NotEnoughMemoryError:
        needed, free = byte_count / 1e9, _free_bytes() / 1e9
        return NotEnoughMemoryError(
            f"this {work} needs about {needed:.1f} GB of memory and {free:.1f} GB are free; "
            "crop or resize first, or close other programs"
        )

    if byte_count > _ALWAYS_FITS_BYTES and byte_count > _free_bytes():
        raise refusal()
    try:
        yield
    except MemoryError:
        raise refusal() from None
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise refusal() from None
        raise
