"""The CPU engine."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby, product

import cv2
import numpy as np

from culens.encoding import SRGB
from culens.engine import native
from culens.engine.base import Engine, Evaluator, FullResult, Output, Timing, host_output, image_of
from culens.engine.cache import BUDGET_BYTES, Cache, full_key
from culens.engine.light import filter_on_cpu
from culens.engine.plan import Apply, Node, Plan, Points, pending
from culens.engine.scopes import Scope, vertices_on_cpu
from culens.engine.sinks import HostArray, Memory, Screen, Sink, is_shown_as_stored
from culens.errors import NotEnoughMemoryError
from culens.filters.framework import channels
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import points_on_cpu
from culens.filters.framework.strips import in_parallel, in_strips, stop_if_cancelled
from culens.filters.framework.traits import Traits
from culens.placement import Region
from culens.samples import FLOAT32, UINT8, Array, DType, ValueRange, from_unit, to_unit

_ALWAYS_FITS_BYTES = 256 * 2**20
_VECTOR_PIXELS = 64  # of one byte each
_TILE_MARGINS = 32  # a tile is this many margins wide


class CpuEngine(Engine):
    name = "cpu"

    def __init__(self, notice: str | None = None) -> None:
        self.notice = notice
        self.description = f"CPU, {cv2.getNumberOfCPUs()} cores"

    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        assert isinstance(sink, HostArray)
        return host_output(plan, sink, partial(_run_once, plan))

    def evaluator(self) -> Evaluator:
        return CpuEvaluator()


class HostResult(FullResult):
    def __init__(self, plan: Plan, pixels: Array) -> None:
        super().__init__(plan)
        self._pixels = pixels

    def write_scope(self, scope: Scope, traits: Traits, shown: ValueRange, target: Memory) -> None:
        vertices = vertices_on_cpu(scope, self._pixels, traits, shown)
        target.host_array(np.float32)[:] = vertices.ravel()

    def _read(self, region: Region) -> Array:
        x, y, width, height = region
        return self._pixels[y : y + height, x : x + width].copy()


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

    def full_result(self, plan: Plan) -> FullResult:
        if (key := full_key(plan[-1])) not in self._cache.values:
            self._compute(plan, (0, 1))
        return HostResult(plan, self._cache.values[key])

    def close(self) -> None:
        self._cache.clear()

    def _compute(self, plan: Plan, shown: ValueRange) -> list[Timing]:
        """Leaves the full result in the cache, since here keeping it costs no time."""
        cache, source, timings = self._cache, plan[0], []
        if source.key not in cache.values:
            cache.put(source.key, native.native_pixels(image_of(source)))
        # An 8-bit export takes the same way, so the screen shows its very pixels.
        is_rounded = source.traits.depth == UINT8 and is_shown_as_stored(source.traits, shown)
        order = cache.pending(plan)
        for position, node in enumerate(order):
            start, inputs = time.perf_counter(), [cache.values[each.key] for each in node.inputs]
            if node is order[-1]:
                cache.put(full_key(node), _run(node, inputs, UINT8 if is_rounded else None))
            else:
                cache.make_room(_float_bytes(node.traits), order[position:])
                pixels = _run(node, inputs, None)
                cache.put(node.key, pixels, pixels.nbytes)
            timings.append(Timing(node.indices, time.perf_counter() - start))
        return timings


def _run_once(plan: Plan, dtype: DType) -> Array:
    """Without a cache every Mix is fused, which leaves a chain."""
    pixels, order = native.native_pixels(image_of(plan[0])), pending(plan)
    for fits_tiles, group in groupby(order, lambda node: _tile_reach(node) is not None):
        run = list(group)
        if fits_tiles and len(run) > 1:
            pixels = _run_in_tiles(run, pixels, dtype if run[-1] is order[-1] else FLOAT32)
        else:
            for node in run:
                pixels = _run(node, [pixels], dtype if node is order[-1] else None)
    return pixels


def _tile_reach(node: Node) -> int | None:
    """Only of a filter that gives a tile the very bits that it gives the whole."""
    operation = node.operation
    return operation.filter.cpu_reach(node.traits) if isinstance(operation, Apply) else None


def _run_in_tiles(nodes: list[Node], pixels: Array, dtype: DType) -> Array:
    """The floats between the nodes then stay in the processor's cache, and need little memory."""
    reaches = [node.reach or 0 for node in nodes]
    # Tiles span whole vectors, so that OpenCV rounds each column as it would in one piece.
    aside = (2 * sum(reaches) // _VECTOR_PIXELS + 1) * _VECTOR_PIXELS // 2
    columns, rows = _TILE_MARGINS * aside, _TILE_MARGINS * aside // 2
    lefts = range(0, max(1, pixels.shape[1] - 2 * aside), columns)

    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        tile, start = pixels[:, left : left + columns + 2 * aside], 0
        for index, node in enumerate(nodes):
            margin = sum(reaches[index:])
            first = max(0, top - margin)
            tile, start = tile[first - start : top + rows + margin - start], first
            traits = node.traits._replace(width=tile.shape[1], height=len(tile))
            assert isinstance(node.operation, Apply)
            tile = _apply(node.operation, tile, traits, traits, None)
        own = slice(aside if left else 0, None if left == lefts[-1] else -aside)
        finished = channels.converted_at_once(tile[top - start :][:rows, own], dtype)
        result[top : top + rows, left : left + tile.shape[1]][:, own] = finished

    with _memory_for(pixels.size * dtype.itemsize):
        result = np.empty(pixels.shape, dtype)
        in_parallel(fill, list(product(range(0, len(pixels), rows), lefts)))
    return result


def _run(node: Node, inputs: list[Array], dtype: DType | None) -> Array:
    """Without a `dtype` the result is unrounded, in whichever native type holds it."""
    pixels, operation, traits = inputs[0], node.operation, node.traits
    if isinstance(operation, Apply):
        return _apply(operation, pixels, node.inputs[0].traits, traits, dtype)
    if node.is_copy:
        return channels.converted(pixels, dtype or pixels.dtype)
    dtype = dtype or FLOAT32
    with _memory_for(_float_bytes(traits) // FLOAT32.itemsize * dtype.itemsize):
        if isinstance(operation, Points):
            return points_on_cpu(pixels, operation.steps, traits, dtype)
        assert isinstance(operation, Mix)
        return channels.converted(operation.on_cpu(pixels, inputs[1], traits), dtype)


def _apply(step: Apply, pixels: Array, given: Traits, made: Traits, dtype: DType | None) -> Array:
    stop_if_cancelled()
    is_bytes = pixels.dtype == UINT8 and dtype is not None and dtype == UINT8
    size = max(_float_bytes(given), _float_bytes(made))
    with _memory_for(size * (step.filter.cpu_images - 1)), np.errstate(all="ignore"):
        rounded = is_bytes and not (step.mix or given.alpha)
        result = filter_on_cpu(step.filter, pixels, given, rounded)
        if step.mix:
            result = step.mix.on_cpu(pixels, result, made)
        return channels.converted(np.ascontiguousarray(result), dtype or result.dtype)


def _float_bytes(traits: Traits) -> int:
    return traits.width * traits.height * traits.channels * FLOAT32.itemsize


def _free_bytes() -> int:
    import psutil  # slow to load, and only large images need it

    return psutil.virtual_memory().available


@contextmanager
def _memory_for(byte_count: int) -> Iterator[None]:
    """Asks first, because Linux grants too much and then ends the process."""

    def refusal() -> NotEnoughMemoryError:
        needed, free = byte_count / 1e9, _free_bytes() / 1e9
        return NotEnoughMemoryError(
            f"this stack needs about {needed:.1f} GB of memory and {free:.1f} GB are free; "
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


def _present(pixels: Array, traits: Traits, shown: ValueRange, screen: Array) -> None:
    if pixels.shape[:2] != screen.shape[:2]:
        pixels = reduced(pixels, traits, (screen.shape[1], screen.shape[0]))

    def strip(rows: Array) -> Array:
        low, high = shown
        colour = (to_unit(rows[..., : traits.colours]) - low) * np.float32(1 / (high - low))
        if traits.emits_light:
            # The screen cannot add light, so it gets as much alpha as carries it.
            light = colour * np.where(rows[..., -1:] == 0, 1, rows[..., -1:])
            rows = np.fmax(rows[..., -1:], light.max(axis=2, keepdims=True).clip(None, 1))
            colour = light / np.fmax(rows, channels.LEAST_ALPHA)
        colour = SRGB.encode(colour) if traits.encoding.is_linear else colour
        return from_unit(channels.with_alpha_of(rows, colour, traits), UINT8)

    plain = is_shown_as_stored(traits, shown)
    pixels = channels.converted(pixels, UINT8) if plain else in_strips(strip, pixels)
    if traits.alpha:
        screen[:] = channels.as_rgb(pixels)
    else:
        code = cv2.COLOR_RGB2RGBA if traits.colours == 3 else cv2.COLOR_GRAY2RGBA
        cv2.cvtColor(pixels, code, dst=screen)


def reduced(pixels: Array, traits: Traits, size: tuple[int, int]) -> Array:
    """Area means of native pixels, in their own type."""
    plain = not traits.alpha and pixels.dtype != FLOAT32
    values = pixels if plain else channels.weighted(channels.finite(pixels), traits)
    small = channels.with_channel_axis(cv2.resize(values, size, interpolation=cv2.INTER_AREA))
    return channels.converted(channels.unweighted(small, traits), pixels.dtype)
