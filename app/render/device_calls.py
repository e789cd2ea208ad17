"""Runs a stack from a caller's device array into another."""

import functools
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from culens.edit.step import Stack
from culens.engine import native
from culens.engine.cuda import graph
from culens.engine.cuda.arrays import (
    ArrayView,
    DeviceArray,
    borrowed_image,
    check_out,
    device_of,
    packed_strides,
    view_of,
)
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import SharedEngine, shared_runner
from culens.engine.cuda.layout import has_missing
from culens.engine.cuda.runner import Runner
from culens.engine.plan import result_traits
from culens.model.errors import NotEnoughMemoryError, UsageError
from culens.model.image import Layout, Library
from culens.render.arrays import metadata_for
from culens.render.renderer import needs_no_search, render_once
from culens.render.sources import Still

_ALIGNMENT = 16  # decides whether kernels read an array where it lies
_MOST_UNSEARCHED = 2**18  # samples; up to here more launches take less time than a read-back


class Call(NamedTuple):
    stack: Stack
    layout: Layout
    bgr: bool
    library: Library
    allows_missing: bool = False


def render_on_device(array: Any, call: Call, out: Any) -> Any:
    """Returns `out`, or else a new array. The work is finished by then."""
    with shared_runner(device := device_of(array)) as runner:
        given = view_of(array, queue := runner.queue)
        if given.dtype.kind == "f":
            allows = math.prod(given.shape) <= _MOST_UNSEARCHED or needs_no_search(call.stack)
            allows = allows or has_missing(queue, given.items(call.layout, call.bgr))
            call = call._replace(allows_missing=allows)
        is_plain = graph.is_plain(call.stack)
        source = ArrayView(graph.SOURCE + given.address % _ALIGNMENT, *given[1:4], None)
        shape = (_known_shape if is_plain else _shape_of)(device, source, call)
        if out is None:
            out, overlaps = DeviceArray(queue, shape, given.dtype), False
            wanted = ArrayView(out._address, shape, packed_strides(shape), given.dtype, None)
        else:
            wanted = view_of(out, queue)
            check_out(wanted.shape, wanted.dtype, shape, given.dtype)
            overlaps = wanted.overlaps(given)
        is_same = (wanted.address, wanted.strides[0]) == (given.address, given.strides[0])
        if overlaps and call.layout.startswith("n") and not is_same:
            raise UsageError(
                "out may be the batch itself or lie apart from it, but not overlap it otherwise"
            )
        target = ArrayView(graph.TARGET + wanted.address % _ALIGNMENT, *wanted[1:4], None)
        if is_plain and not (made := _recording(device, source, target, overlaps, call)).is_paced:
            with suppress(NotEnoughMemoryError):
                made.run(queue, given.address & -_ALIGNMENT, wanted.address & -_ALIGNMENT)
                return out
        _render(runner, given, wanted, overlaps, call)
    return out


def _shape_of(device: Device, given: ArrayView, call: Call) -> tuple[int, ...]:
    first = borrowed_image(device, given.items(call.layout, call.bgr)[0])
    result = result_traits(call.stack, native.traits_of(first))
    count, shape = given.shape[: call.layout.startswith("n")], result.size[::-1]
    if len(given.shape) - len(count) == 2 and result.channels == 1:
        return *count, *shape
    if "chw" in call.layout:
        return *count, result.channels, *shape
    return *count, *shape, result.channels


_known_shape = functools.lru_cache(maxsize=64)(_shape_of)


@functools.lru_cache(maxsize=64)
def _recording(
    device: Device, source: ArrayView, target: ArrayView, overlaps: bool, call: Call
) -> graph.Recording:
    _render(Runner(recording := graph.Recording(device)), source, target, overlaps, call)
    return recording


def _render(
    runner: Runner, given: ArrayView, wanted: ArrayView, overlaps: bool, call: Call
) -> None:
    engine, metadata = SharedEngine(runner), metadata_for(call.library)
    metadata = replace(metadata, no_data=math.nan) if call.allows_missing else metadata
    for source, sink in zip(
        *(each.items(call.layout, call.bgr) for each in (given, wanted)), strict=True
    ):
        image = borrowed_image(engine.device, source, given, metadata)
        render_once(engine, Still(image), call.stack, sink._replace(overlaps_source=overlaps))
