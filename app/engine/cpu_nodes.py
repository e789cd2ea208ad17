"""Runs nodes on the CPU."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby, product

import cv2
import numpy as np

from culens.engine import native
from culens.engine.base import image_of
from culens.engine.data_channel import apart_on_cpu
from culens.engine.light import filter_on_cpu
from culens.engine.masks.stage import Stage
from culens.engine.node import Apply, Node, Plan, Points, pending
from culens.filters.framework import channels
from culens.filters.framework.inputs import MultiInputFilter
from culens.filters.framework.missing import around_missing_on_cpu
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import points_on_cpu
from culens.filters.framework.strips import in_parallel, stop_if_cancelled
from culens.filters.framework.traits import Traits
from culens.model.errors import NotEnoughMemoryError
from culens.model.placement import Region
from culens.model.samples import FLOAT32, UINT8, Array, DType

_ALWAYS_FITS_BYTES = 256 * 2**20
_VECTOR_PIXELS = 64  # of one byte each
_TILE_MARGINS = 32  # a tile is this many margins wide


def run_once(plan: Plan, dtype: DType) -> Array:
    """Without a cache, so each result goes once its last reader has run."""
    order = pending(plan)
    values = {node.key: native.native_pixels(image_of(node)) for node in plan if node.is_load}
    last_readers = {each.key: node for node in order for each in node.inputs}
    for fits_tiles, group in groupby(order, lambda node: _tile_reach(node) is not None):
        nodes = list(group)
        for run in [nodes] if fits_tiles else [[node] for node in nodes]:
            wanted = dtype if run[-1] is order[-1] else None
            inputs = [values[each.key] for each in run[0].inputs]
            values = {key: values[key] for key in values if last_readers.get(key) not in run}
            if len(run) > 1:
                values[run[-1].key] = _run_in_tiles(run, inputs[0], wanted or FLOAT32)
            else:
                values[run[-1].key] = run_node(run[0], inputs, wanted)
    return values[order[-1].key]


def _tile_reach(node: Node) -> int | None:
    """Only of a filter without a mask that gives a tile the very bits that it gives the whole."""
    if isinstance(node.operation, Apply) and len(node.inputs) == 1:
        needs = node.operation.filter._input_region(Region(0, 0, 1, 1), node.traits)
        if (
            needs
            and needs.grid == 1
            and node.operation.filter.name in ("gaussian_blur", "unsharp_mask")
        ):
            return node.reach
    return None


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
            tile = _apply(node.operation, tile, None, traits, traits, None)
        own = slice(aside if left else 0, None if left == lefts[-1] else -aside)
        finished = channels.converted_at_once(tile[top - start :][:rows, own], dtype)
        result[top : top + rows, left : left + tile.shape[1]][:, own] = finished

    with _memory_for(pixels.size * dtype.itemsize):
        result = np.empty(pixels.shape, dtype)
        in_parallel(fill, list(product(range(0, len(pixels), rows), lefts)))
    return result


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
    (x, y, width, height), dtype = step.region, dtype or FLOAT32
    window = np.s_[y : y + height, x : x + width]
    sized = (traits._replace(width=width, height=height) for traits in (given, made))
    part = _apply(
        step, np.ascontiguousarray(pixels[window]), mask[window], next(sized), next(sized), dtype
    )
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
