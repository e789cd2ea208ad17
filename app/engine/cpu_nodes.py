"""Runs nodes on the CPU."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import prod

import cv2
import numpy as np

from culens.engine import native
from culens.engine.base import image_of
from culens.engine.data_channel import apart_on_cpu
from culens.engine.light import filter_on_cpu
from culens.engine.masks.stage import Stage
from culens.engine.node import Apply, Node, Plan, Points, pending
from culens.engine.tiles import extents, tile_of
from culens.filters.framework import channels
from culens.filters.framework.inputs import MultiInputFilter
from culens.filters.framework.missing import around_missing_on_cpu
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import points_on_cpu
from culens.filters.framework.strips import in_parallel, stop_if_cancelled
from culens.filters.framework.traits import Traits
from culens.model.errors import NotEnoughMemoryError
from culens.model.placement import Region, grid_of
from culens.model.samples import FLOAT32, UINT8, Array, DType

_ALWAYS_FITS_BYTES = 256 * 2**20
_TILE = 2048, 256
_MOST_OVERLAP = 1.25  # a tile with its margins, over the tile


def run_once(plan: Plan, dtype: DType) -> Array:
    """Without a cache. In tiles, the floats between steps stay in the processor's own."""
    if not _gains_by_tiles(plan):
        return _run_whole(plan, dtype)
    traits = plan[-1].traits

    def fill(place: Region) -> None:
        tile = tile_of(plan, place)
        result[place.slices] = _run_whole(tile.plan, dtype)[tile.kept.slices]

    with _memory_for(float_bytes(traits) // FLOAT32.itemsize * dtype.itemsize):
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
        values[node.key] = run_node(node, inputs, dtype if node is order[-1] else None)
    return values[order[-1].key]


def run_node(node: Node, inputs: list[Array], dtype: DType | None) -> Array:
    """Without a `dtype` the result is unrounded, in whichever native type holds it."""
    operation, traits = node.operation, node.traits
    if isinstance(operation, Stage):
        stop_if_cancelled()
        with _memory_for(float_bytes(traits)):
            return channels.converted(operation.on_cpu(inputs), dtype or operation.depth)
    if traits.data_channel:
        return apart_on_cpu(run_node, node, inputs, dtype)
    pixels, mask = inputs[0], inputs[1] if node.inputs[1:] and node.inputs[1].is_mask else None
    if isinstance(operation, Apply):
        given = node.inputs[0].traits
        if node.inputs[0].is_load and native.is_searched(image_of(node.inputs[0])):
            given = given._replace(is_searched=True)
        if operation.region:
            return _apply_in_region(operation, pixels, mask, given, traits, dtype)
        return _apply(operation, pixels, mask, given, traits, dtype, inputs)
    if node.is_copy:
        return channels.converted(pixels, dtype or pixels.dtype)
    dtype = dtype or FLOAT32
    with _memory_for(float_bytes(traits) // FLOAT32.itemsize * dtype.itemsize):
        if isinstance(operation, Mix):
            return operation.on_cpu(pixels, inputs[-1], traits, mask, dtype)
        assert isinstance(operation, Points)
        if not operation.mix:
            return points_on_cpu(pixels, operation.steps, traits, dtype)
        with _memory_for(float_bytes(traits)):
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
    with _memory_for(needed), np.errstate(all="ignore"):
        rounded = is_bytes and not (step.mix or given.alpha)
        if step.context and isinstance(step.filter, MultiInputFilter):
            run = partial(step.filter._cpu, inputs=step.named(inputs), context=step.context)
            result = around_missing_on_cpu(run, step.filter, pixels, given)
        else:
            result = filter_on_cpu(step.filter, pixels, given, rounded)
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
    with _memory_for(float_bytes(made)):
        result = channels.converted(channels.as_rgb(pixels) if made.colours == 3 else pixels, dtype)
        result = pixels.copy() if result is pixels else np.ascontiguousarray(result)
    result[window] = part
    return result


def float_bytes(traits: Traits) -> int:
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
